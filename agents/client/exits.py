"""The exit codes of the client commands, and the errors that end a command with one."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1  # A request was refused, a followed task did not complete, or a review objects.
    USAGE = 2
    NO_SERVER = 3  # It is down, it is not Daedalus, or it refuses the token.
    NO_VERDICT = 4  # For `review`, whose 1 must only ever mean that the branch is at fault.
    UNTESTED = 5  # A review has no objection, but its checks do not vouch for the branch.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Failure(Exception):
    """Ends a command. The message is one sentence: cause, then fix."""

    def __init__(self, sentence: str, code: Exit = Exit.FAILED) -> None:
        super().__init__(sentence)
        self.code = code


class Refused(Failure):
    """Daedalus understood the request, and did not carry it out."""

    def __init__(self, sentence: str, status: int) -> None:
        super().__init__(sentence)
        self.status = status


class Unreachable(Failure):
    """No reply came from Daedalus. Unless the request `may_have_arrived`, it had no effect."""

    def __init__(self, sentence: str, *, may_have_arrived: bool) -> None:
        super().__init__(sentence, Exit.NO_SERVER)
        self.may_have_arrived = may_have_arrived
