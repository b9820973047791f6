"""What a step reports when it ends, and what a person decides. No outcome names a step."""

from dataclasses import dataclass, field

from agents.flow.questions import ChoiceId

SENT_BACK = "A person read your diff and wants it changed."
WROTE_MEANWHILE = "A person has written since you handed this in."


@dataclass(frozen=True)
class Outcome:
    """Something that moves a task's cursor. `next_step` says where to."""

    checkpoint: str = field(default="", kw_only=True)  # The label of one to take after the move.


class Done(Outcome):
    """The step did its work, and found nothing wrong."""


class NothingToDo(Outcome):
    """The item needs no change, or the evaluation's instance needs no agents."""


class Outdated(Outcome):
    """What the step relies on no longer holds: the checks, the approval or the branch."""


@dataclass(frozen=True)
class Rework(Outcome):
    """A command or a reviewer objects to the change. That uses up one of its author's tries."""

    reason: str
    max_tries: int


@dataclass(frozen=True)
class Redirected(Outcome):
    """A person asked for changes, wrote a message or restored files. The tries start afresh."""

    reason: str


@dataclass(frozen=True)
class Approved(Outcome):
    """The lowest change may be committed, with this message."""

    approval: int
    message: str


class Stacked(Outcome):
    """The change waits for a person, and agents go on with the next item."""


@dataclass(frozen=True)
class Revisit(Outcome):
    """The waiting change at this position of the stack must pass the gate again, or be reworked."""

    position: int
    is_sent_back: bool = False


@dataclass(frozen=True)
class Restack(Outcome):
    """People have committed to the branch, and its tip is the new `parent` of all uncommitted work.

    Each change is merged onto it, checked again, and needs a new approval if its tree changes.
    """

    parent: str


class UpdateWanted(Outcome):
    """A person asked for the base's new commits."""


class Conflicted(Outcome):
    """Git could not merge the base by itself."""


@dataclass(frozen=True)
class HandedOver(Outcome):
    """The quick route's coder finds the work too large, and says why to the planner."""

    reason: str


class PlanApproved(Outcome):
    """Coding may begin."""


@dataclass(frozen=True)
class PlanReturned(Outcome):
    """A person wants another plan."""

    reason: str


@dataclass(frozen=True)
class Answered(Outcome):
    """A person picked a choice of a question that a step asked."""

    choice: ChoiceId
    question: str


@dataclass(frozen=True)
class Crashed(Outcome):
    """An unexpected error ended the work on an item."""

    reason: str


class CutShort(Outcome):
    """An evaluation's task asks a question, which nobody will answer."""


class ScoreAgain(Outcome):
    """An evaluation's task has its patch, but scoring it failed."""


# The two endings below leave the cursor where it is.


@dataclass(frozen=True)
class Completed:
    """The task is complete, with this answer to its request."""

    answer: str
    verdict: str = ""  # A Verdict of agents.models, unless the task simply did what was asked.


class RunAgain:
    """The same step has more to do, such as a follow-up question to answer."""
