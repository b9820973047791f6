"""A person's decision at a gate."""

from django.contrib.auth.models import User
from django.utils import timezone

from agents.actions.learning import learn_from_rejection
from agents.actions.words import checked_words
from agents.journal.audit import record_audit
from agents.journal.entries import append_transition
from agents.journal.events import record_event
from agents.journal.lifecycle import proceed, set_phase
from agents.journal.locks import locked_task
from agents.models import Approval, Event, Task
from agents.queries.access import approvals_awaiting, approvals_for, require_control
from agents.refusals import Conflict, NotFound, Refusal
from agents.rules.cursor import Cursor
from agents.rules.flow import Phase, StepName


def decide_approval(
    user: User, approval_id: int | None, *, approved: bool, rework: bool = False, comment: str = ""
) -> Approval:
    """Approve, request changes (`rework`) or reject. With no id, the one that awaits the user."""
    if approved and rework:
        raise Refusal("A change cannot be both approved and sent back: choose one.")
    comment = checked_words(
        comment, what="comment", if_empty="say what the agent should change" if rework else ""
    )
    approval = _find(user, approval_id)
    require_control(user, approval.task_id)
    if approved:
        state = Approval.State.APPROVED
    else:
        state = Approval.State.CHANGES_REQUESTED if rework else Approval.State.REJECTED
    with locked_task(approval.task_id) as task:
        record_decision(task, user, approval, state, comment)
    approval.refresh_from_db()
    return approval


def record_decision(
    task: Task, user: User, approval: Approval, state: Approval.State, comment: str
) -> None:
    """`task` must be locked. Of two decisions at once, the second finds nothing to update."""
    decided = Approval.objects.filter(pk=approval.pk, state=Approval.State.PENDING).update(
        state=state,
        decided_by=user,
        decider_name=user.username,
        decided_at=timezone.now(),
        comment=comment,
    )
    if not decided:
        approval.refresh_from_db()
        raise Conflict(_why_closed(approval))
    record_event(
        task, Event.Kind.PERSON, f"{state.label}: {approval.title}\n{comment}", actor=user.username
    )
    subject = f"Approval {approval.pk} ({approval.type}): {approval.title}"
    named = {"Comment": comment, "Tree": approval.tree, "Digest": approval.digest}
    detail = "\n".join(f"{name}: {value}" for name, value in named.items() if value)
    record_audit(user, state.label, subject, task=task, detail=detail)
    if state == Approval.State.REJECTED:
        learn_from_rejection(task, approval, comment)
        set_phase(task, Phase.STOPPED)  # The cursor stays at the gate, which a resume reopens.
        return
    if state == Approval.State.CHANGES_REQUESTED:
        task.notes.create(author=user, text=comment)
    if approval.type != Approval.Type.SETUP:  # That step runs on, and finds the decision.
        append_transition(task, _cursor_after(task, approval, state == Approval.State.APPROVED))
    proceed(task)


def _cursor_after(task: Task, approval: Approval, approved: bool) -> Cursor:
    cursor = task.cursor
    if approval.type == Approval.Type.PLAN:
        if approved:
            return cursor.begin_item()
        return cursor.at(StepName.PLAN, feedback="A person read your plan and wants it changed.")
    if approved:
        return cursor.with_change(approval=approval.pk).at(StepName.COMMIT)
    return cursor.sent_back("A person read your diff and wants it changed.", iterations=0)


def _find(user: User, approval_id: int | None) -> Approval:
    if approval_id is not None:
        if approval := approvals_for(user).filter(pk=approval_id).first():
            return approval
        raise NotFound(f"There is no approval {approval_id}.")
    awaiting = list(approvals_awaiting(user)[:2])
    if not awaiting:
        raise Conflict("No approval is waiting for you.")
    if len(awaiting) > 1:
        raise Conflict("Several approvals are waiting for you: name one with approval_id.")
    return awaiting[0]


def _why_closed(approval: Approval) -> str:
    if approval.state == Approval.State.STALE:
        return (
            f"Approval {approval.pk} is stale, because its task was stopped or rewound: "
            f"open task #{approval.task_id} to see where it stands."
        )
    return (
        f"Approval {approval.pk} was already decided by {approval.decider_name} "
        f"({approval.get_state_display().lower()})."
    )
