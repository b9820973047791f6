"""What was decided about a task's work, and by whom: a person, a model, a command, or nobody."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from django.db.models import Prefetch

from agents.models import Approval, Check
from agents.models.comments import LineComment

_REVIEWS = (
    *(Check.Kind.PEER_REVIEW, Check.Kind.PLANNER_REVIEW),
    *(Check.Kind.TESTER_REVIEW, Check.Kind.BRANCH_REVIEW),
)
_UNDECIDED = (
    *Approval.UNDECIDED,
    *(Approval.State.APPROVED_AHEAD, Approval.State.STALE, Approval.State.REPORTED),
)


class By(StrEnum):
    PERSON = "person"
    MODEL = "model"
    COMMAND = "command"
    AUTOMATIC = "automatic"  # The gate of an evaluation, which asks nobody.


@dataclass(frozen=True)
class Decision:
    task_id: int
    time: datetime
    by: By
    name: str  # The person's or the model's, or the command itself.
    kind: str  # An approval's type, or a check's kind.
    verdict: str
    comment: str
    tree: str
    subject: str = ""  # An approval's item or merged commit, as in a conversation's key.

    @property
    def is_at_gate(self) -> bool:
        """Whether this decides on the work itself, unlike a set-up approval."""
        return self.kind in (Approval.Type.COMMIT, Approval.Type.PLAN)

    @property
    def sends_back(self) -> bool:
        refusals = (Approval.State.CHANGES_REQUESTED, Approval.State.REJECTED, Check.Outcome.FAILED)
        return self.verdict in refusals and self.kind != Approval.Type.SETUP


def decisions_in(task_ids: set[int]) -> list[Decision]:
    """A task's decisions, oldest first, including those that a rewind left behind."""
    return sorted([*_at_gates(task_ids), *_of_checks(task_ids)], key=lambda each: each.time)


def _at_gates(task_ids: set[int]) -> Iterator[Decision]:
    decided = Approval.objects.filter(task__in=task_ids).exclude(state__in=_UNDECIDED)
    published = Prefetch("line_comments", LineComment.objects.filter(is_draft=False))
    rows = decided.select_related("task__repository").defer("diff", "task__context")
    for approval in rows.prefetch_related(published):
        task = approval.gated_task
        is_person = (
            approval.decided_by_id is not None and not task.repository.policy.approves_automatically
        )
        said = [approval.comment, *(each.in_context for each in approval.line_comments.all())]
        yield Decision(
            task_id=task.pk,
            time=approval.decided_at or approval.created,
            by=By.PERSON if is_person else By.AUTOMATIC,
            name=approval.decider_name if is_person else "",
            kind=approval.type,
            verdict=approval.state,
            comment="\n\n".join(filter(None, said)),
            tree=approval.tree,
            subject=approval.merged or ("" if approval.item is None else str(approval.item)),
        )


def _of_checks(task_ids: set[int]) -> Iterator[Decision]:
    for check in Check.objects.filter(task__in=task_ids).iterator(chunk_size=50):
        if check.kind in _REVIEWS:
            passed = check.outcome == Check.Outcome.PASSED
            verdict = Approval.State.APPROVED if passed else Approval.State.CHANGES_REQUESTED
            said = (By.MODEL, check.model, check.kind, verdict.value, check.output)
        else:
            said = (By.COMMAND, check.command, check.kind, check.outcome, check.finding)
        yield Decision(check.task_id, check.created, *said, check.tree)
