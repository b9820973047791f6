"""The two ways in which work on an outside system ends early."""


class Fault(Exception):
    """Something outside Daedalus is wrong. The message is one sentence: cause, then fix."""


class Cancelled(Exception):
    """The caller no longer wants the result."""


class GivesWay(Cancelled):
    """A step ends early, so that a decision on a waiting change is acted on. It goes on later."""
