class DdlError(Exception):
    """An error that the user can put right. The message gives the cause and the fix."""

    exit_code = 1


class CommandHeld(DdlError):
    """A command may destroy something that no checkpoint can bring back."""


class CannotStart(DdlError):
    exit_code = 127  # As in a shell.


def why_not_run(error: BaseException) -> str:
    return (
        "it could not be undone"
        if isinstance(error, CommandHeld)
        else "no checkpoint could be taken"
    )
