class DdlError(Exception):
    """Something that the user can put right. The message gives the cause and the fix."""

    exit_code = 1


class Held(DdlError):
    """A command may destroy something that no checkpoint can bring back."""


class CannotStart(DdlError):
    exit_code = 127  # As in a shell.


def why_not_run(error: BaseException) -> str:
    return "it could not be undone" if isinstance(error, Held) else "no checkpoint could be taken"
