"""Parses the command line."""

import argparse

from checkpoints.ddl import runtimes
from checkpoints.ddl.commands import call

# For these, what follows `--` is not ours to parse.
TRAILING = {"run": "command", "shell": "command", "rewind": "extra", "diff": "paths"}


def main(arguments: list[str]) -> int:
    parser = _parser()
    trailing: list[str] = []
    name = TRAILING.get(arguments[0] if arguments else "")
    if name and "--" in arguments:
        at = arguments.index("--")
        arguments, trailing = arguments[:at], arguments[at + 1 :]
    if arguments[:1] in (["restore"], ["diff"]) and "--" not in arguments:
        # argparse would take no PATH that follows the flag in `restore ID --dry-run PATH`.
        arguments = sorted(arguments, key=lambda word: word in ("--dry-run", "--stat"))
    options = vars(parser.parse_args(arguments))
    if name:
        before = options.get(name)
        options[name] = [*before, "--", *trailing] if before and trailing else before or trailing
    if not (function := options.pop("function", None)):
        parser.print_help()
        return 0
    return call(function, options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ddl",
        description="Undo for a coding agent: checkpoints before each risky action.",
        epilog="Start with `ddl init`, then `ddl run -- claude`. An ID may be any unique prefix.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(name: str, function: str, text: str, usage: str = "") -> argparse.ArgumentParser:
        usage_line = f"ddl {name} {usage}" if usage else None
        command = commands.add_parser(name, help=text, description=text, usage=usage_line)
        command.set_defaults(function=function)
        return command

    command = add("init", "setup.init", "start protecting this repository or folder")
    command.add_argument("--here", action="store_true", help="this folder, not its repository")

    command = add("config", "setup.config", "show, locate or edit the rules")
    actions = ("show", "path", "edit", "hook", "unhook")
    command.add_argument("action", nargs="?", choices=actions, default="show")
    command.add_argument(
        "agent",
        nargs="?",
        help="with `hook`: print its hook settings; with `unhook`: remove what `ddl run` wrote",
    )

    add("status", "status.status", "show what is protected, what is not, and if the hook is live")
    add("where", "setup.where", "print the protected folder and where its state is kept")

    usage = "[--agent NAME] -- AGENT [ARGS ...]"
    command = add("run", "launch.run", "run an agent under protection", usage)
    command.add_argument("--agent", choices=runtimes.NAMES, help="for one under another name")
    command.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    command = add("shell", "launch.shell", "run a command through the rules", "-- COMMAND ...")
    command.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    command = add("hook", "", "the before-tool hook, which agents call with JSON on stdin")
    command.add_argument("agent", choices=runtimes.NAMES)

    command = add("save", "save.save", "take a checkpoint and print its id")
    command.add_argument("-m", "--message", default="", metavar="TEXT", help="its label")

    command = add("log", "checkpoints.log", "browse the checkpoints, newest first")
    command.add_argument("--json", dest="as_json", action="store_true", help="for programs")
    command.add_argument("--plain", action="store_true", help="lines, even in a terminal")
    command.add_argument("-n", dest="limit", type=_positive, metavar="N", help="only the newest N")

    command = add("diff", "checkpoints.diff", "show what changed", "[--stat] [A] [B] [-- PATH ...]")
    command.add_argument("--stat", action="store_true", help="only count the lines of each file")
    command.add_argument("a", nargs="?", metavar="A", help="default: the latest checkpoint")
    command.add_argument("b", nargs="?", metavar="B", help="default: the workspace")

    command = add("undo", "recover.undo", "go back to before the last action that changed files")
    command.add_argument("--dry-run", action="store_true", help="only list what would change")

    command = add("restore", "recover.restore", "checkpoint the present, then bring back files")
    command.add_argument("prefix", metavar="ID")
    command.add_argument("paths", nargs="*", default=[], metavar="PATH", help="default: all")
    command.add_argument("--dry-run", action="store_true", help="only list what would change")

    usage = "ID [--no-resume] [-- AGENT_ARGS ...]"
    command = add("rewind", "rewind.rewind", "bring back files and conversation, and resume", usage)
    command.add_argument("prefix", metavar="ID")
    command.add_argument(
        "--no-resume", dest="resume", action="store_false", help="only print how to resume"
    )

    command = add("gc", "checkpoints.gc", "remove expired checkpoints now")
    command.add_argument("--state", dest="state_directory", help=argparse.SUPPRESS)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
