"""The tools that run a command in the sandbox."""

from agents.adapters.sandbox import CommandResult
from agents.adapters.shell.command_policy import command_refusal
from agents.adapters.shell.git_policy import ALLOWED, git_refusal
from agents.harness.tools.tool import Tool, ToolContext, ToolProblem, text

START_SECONDS = 30  # How long a background command is given to open a port.


def ending(result: CommandResult) -> str:
    if result.runs_on:
        return "running in the background"
    if result.wrote_too_much:
        return f"ended for writing too much to the disk, exit code {result.exit_code}"
    if result.timed_out:
        return (
            f"killed at its time limit after {result.seconds:.0f} s, exit code {result.exit_code}"
        )
    return f"exit code {result.exit_code}"


def _report(result: CommandResult) -> str:
    return f"[{ending(result)}]\n{result.output or '(no output)'}"


def _run_command(
    context: ToolContext,
    command: str,
    timeout: float | None = None,
    background: bool = False,
    stop: bool = False,
) -> str:
    if stop:
        if not context.stop_in_background(command):
            raise ToolProblem("No such command runs in the background: give it as you started it.")
        return "[stopped]"
    if refusal := command_refusal(command):
        raise ToolProblem(refusal)
    return _report((context.start_in_background if background else context.run)(command, timeout))


def _git(context: ToolContext, args: list[str]) -> str:
    arguments = args[1:] if args[:1] == ["git"] else args
    if refusal := git_refusal(arguments):
        raise ToolProblem(refusal)
    return _report(context.run(["git", *arguments], None))


RUN_COMMAND = Tool(
    "run_command",
    "Run a shell command in the repository's root, with no input. Each call gets a new shell, "
    "and whatever it leaves running is ended.",
    {"command": text("The command line.", minLength=1)},
    {
        "timeout": {"type": "number", "description": "A time limit in seconds.", "minimum": 0.1},
        "background": {
            "type": "boolean",
            "description": "Leave it running until your turn ends, as for a server; add no `&`. "
            f"Waits until it opens a port, or for `timeout` ({START_SECONDS} s). It runs while "
            "your other commands do, and its new output follows theirs. Giving it again restarts "
            "it.",
        },
        "stop": {"type": "boolean", "description": "End the background command with this line."},
    },
    use=_run_command,
    changes_files=True,
    runs_code=True,
    is_logged_as_command=True,
)

GIT = Tool(
    "git",
    f"Run git on a disposable copy of the history. Allowed: {', '.join(ALLOWED)}. "
    "Only the files count: you never need to stage or commit.",
    {
        "args": {
            "type": "array",
            "items": {"type": "string"},
            "description": 'For example ["log", "--oneline", "-5"].',
        }
    },
    use=_git,
    changes_files=True,
    is_logged_as_command=True,
)
