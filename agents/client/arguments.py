"""The command lines of the client commands."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from agents.client import CLIENT_COMMANDS

_EXIT_CODES = (
    "Exit codes: 0 done; 1 refused, a followed task failed or was stopped, or a review objects; "
    "2 wrong usage or settings; 3 no server, or a wrong token; 4 a review without a verdict; "
    "5 a review of a branch that is not fully tested; 130 interrupted. "
    "With DAEDALUS_SERVER and DAEDALUS_TOKEN, it talks to that server."
)
_NUMBER = re.compile(r"#?([0-9]{1,9})")


def parse(name: str, arguments: Sequence[str]) -> Namespace:
    parser = parser_of(name)
    if name != "answer":
        return parser.parse_args(arguments)
    options = parser.parse_intermixed_args(arguments)
    # A number alone is the answer, unless a choice is.
    words, options.task = options.words, None
    if len(words) + bool(options.choice) > 1 and _NUMBER.fullmatch(words[0]):
        options.task = _number(words.pop(0))
    if len(words) > 1 or not (words or options.choice):
        parser.error("give the text as one argument, in quotes, or give --choice")
    options.text = words[0] if words else None
    return options


def parser_of(name: str) -> ArgumentParser:
    purpose = CLIENT_COMMANDS[name]
    parser = ArgumentParser(
        f"daedalus {name}", description=f"{purpose[0].upper()}{purpose[1:]}.", epilog=_EXIT_CODES
    )
    add = parser.add_argument
    if name == "task":
        add("text", help="what to do or explain, or 'status', or 'continue'")
        add("--agent", help="which agent codes, such as builtin, claude or codex")
        add("--route", choices=("full", "quick"), help="quick is one coder and one review")
        add("--approve-plan", action="store_true", default=None, help="wait at the plan too")
        add("--max-tokens", type=int, metavar="N", help="the task's budget in tokens")
        add("--max-cost-usd", type=float, metavar="USD", help="the task's budget in money")
    if name == "review":
        add("branch", type=_branch, help="a branch, or a pull request's number or URL")
        add("-m", "--message", metavar="TEXT", help="what the reviewer should look at")
        add("--wait-for-marks", action="store_true", help="also wait until each hunk is marked")
    if name in ("task", "review"):
        add("--repo", help="a repository's name or URL, or its folder on the server")
        add("--base", help="a branch, tag or commit to start from, or to compare with")
        add("--key", type=_key, help="run again with the same key, it submits nothing new")
    if name in ("status", "logs", "stop"):
        add("task", nargs="?", type=_number, help="default: your latest")
    if name == "logs":
        add("--after", type=_number, default=0, metavar="SEQ", help="skip the lines up to this one")
    if name == "answer":
        add("words", nargs="*", metavar="[TASK] TEXT", help="the default task is your latest")
        add("--choice", metavar="ID", help="pick one of the question's choices")
    if name in ("task", "answer"):
        add("--attach", action="append", default=[], metavar="FILE", help="may be repeated")
    if name == "diff":
        add("approval", nargs="?", type=_number, help="default: what waits in your latest task")
        add("--raw", action="store_true", help="keep control characters, unless to a terminal")
    if name in ("approve", "reject"):
        add("approval", type=_number)
        add("-m", "--message", metavar="TEXT", help="your comment")
    if name == "approve":
        add("--commit-message", metavar="TEXT", help="replace the commit message")
    if name == "reject":
        add("--rework", action="store_true", help="send it back, and do not stop the task")
    if name in ("task", "logs", "answer", "approve", "reject"):
        add("-f", "--follow", action="store_true", help="print the timeline as it grows")
    if name not in ("status", "stop", "diff"):
        add("--no-input", action="store_true", help="ask nothing, even in a terminal")
    add("--json", action="store_true", help="print JSON, one object on each line")
    add("--user", help="on the server: whom to act as (default: the first admin)")
    return parser


def _number(text: str) -> int:
    if not (found := _NUMBER.fullmatch(text)):
        raise ArgumentTypeError(f"{text!r} is no number")
    return int(found[1])


def _branch(text: str) -> str:
    """Given no branch, as from an unset variable, the API would take `-m` for a task to code."""
    if not text.strip():
        raise ArgumentTypeError("it is empty: name a branch or a pull request")
    return text


def _key(text: str) -> str:
    if not re.fullmatch(r"[!-~]{1,255}", text):
        raise ArgumentTypeError("give up to 255 ASCII characters, with no space")
    return text
