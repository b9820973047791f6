"""The two ways in which work on an outside system ends early."""

from enum import StrEnum


class Remedy(StrEnum):
    """Which setting can mend a fault. A failed task's page leads to that one alone."""

    NONE = ""
    MODEL = "model"
    CODER = "coder"
    SANDBOX = "sandbox"
    REPOSITORY = "repository"


class Fault(Exception):
    """Something outside Daedalus is wrong. The message is one sentence: cause, then fix."""

    remedy = Remedy.NONE


class CoderFault(Fault):
    """An outside agent cannot do the coding, or not with its model."""

    remedy = Remedy.CODER


class RepositoryFault(Fault):
    """The repository's place, default branch, pushing or commands do not work as they are set."""

    remedy = Remedy.REPOSITORY


class Cancelled(Exception):
    """The caller no longer wants the result."""


class GivesWay(Cancelled):
    """A step ends early, so that a decision on a waiting change is acted on. It goes on later."""
