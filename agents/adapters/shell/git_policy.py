"""What the `git` tool does. The sandbox is the guard; this keeps an agent from losing its work."""

from collections.abc import Iterator, Sequence

ALLOWED = (
    *("status", "diff", "log", "show", "blame", "grep", "ls-files"),
    *("add", "commit", "checkout", "branch", "stash", "tag"),
)
_UNDO = "To undo a change to one file, use: checkout -- PATH"
_REASONS = {
    **dict.fromkeys(
        ("fetch", "pull", "push", "clone", "remote"),
        "this copy is disposable. Daedalus itself commits and pushes, once a person has approved.",
    ),
    **dict.fromkeys(
        ("merge", "rebase", "cherry-pick"),
        "only the files are handed in, never this copy's history. Edit the files instead.",
    ),
    **dict.fromkeys(("reset", "restore"), f"it can throw away your work. {_UNDO}"),
    "clean": "it can throw away your work. To remove a file, use the delete_file tool.",
}
# For each command that can be forced: the short options that force, and those that take a value.
_FORCEABLE = {
    "add": ("f", ""),
    "checkout": ("fB", "b"),
    "branch": ("fDMC", "u"),
    "tag": ("f", "mFu"),
}
_LONG_WITH_VALUE = ("--message", "--file", "--format", "--sort", "--orphan")


def git_refusal(arguments: Sequence[str]) -> str | None:
    command = arguments[0] if arguments else ""
    if command in _REASONS:
        return f"git {command} is not allowed: {_REASONS[command]}"
    if command not in ALLOWED:
        return f"The first argument must be one of: {', '.join(ALLOWED)}."
    if command in _FORCEABLE:
        forcing, with_value = _FORCEABLE[command]
        for option in _options(arguments[1:], with_value):
            # Git takes the start of a long option for the whole.
            if option[1:] in forcing or "--force".startswith(option) or option[:7] == "--force":
                return f"Forcing ({option}) is not allowed. {_UNDO}"
    return None


def _options(arguments: Sequence[str], with_value: str) -> Iterator[str]:
    """Each option alone, as in `-q` and `-f` for `-qf`, and without the values."""
    remaining = iter(arguments)
    for argument in remaining:
        if argument in ("--", "--end-of-options"):
            return
        if argument.startswith("--"):
            yield argument
            if argument in _LONG_WITH_VALUE:
                next(remaining, None)
        elif argument.startswith("-"):
            for end, letter in enumerate(argument[1:], start=2):
                yield f"-{letter}"
                if letter in with_value:
                    if end == len(argument):
                        next(remaining, None)
                    break
