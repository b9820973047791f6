"""What can be run as a command, and what comes of it."""

from dataclasses import dataclass

TIMED_OUT = 124  # As timeout(1) reports it.
CANNOT_EXECUTE = 126
KILLED = 137
_LONGEST_ARGUMENT = 131_071  # Linux's limit.
_LONGEST_COMMAND = 900_000  # macOS allows a megabyte, with the environment.


@dataclass(frozen=True)
class CommandResult:
    command: str
    directory: str
    exit_code: int
    output: str
    timed_out: bool
    seconds: float
    wrote_too_much: bool = False  # Then it was ended, and every file that it wrote is removed.
    runs_on: bool = False  # In the background. Then the exit code says nothing.


def objection_to(argv: list[str]) -> str | None:
    """Why these arguments cannot start a process, if so. A model wrote them, so it is told."""
    if not argv or not argv[0]:
        return "The command is empty: name a program to run."
    try:
        arguments = [argument.encode() for argument in argv]
    except UnicodeEncodeError:
        return "The command is not valid Unicode: write such bytes as escapes instead."
    if any(b"\0" in argument for argument in arguments):
        return "The command holds a NUL character: write it as an escape instead."
    lengths = [len(argument) for argument in arguments]
    if max(lengths) > _LONGEST_ARGUMENT or sum(lengths) + 9 * len(argv) > _LONGEST_COMMAND:
        return "The command is too long: put it in a file and run that."
    return None
