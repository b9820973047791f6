"""A person's decision at a gate."""

from collections.abc import Mapping, Sequence

from django.contrib.auth.models import User

from agents import hooks
from agents.actions.attachments import Files, store_files, words_with_files
from agents.actions.validation import validated_text
from agents.engine.history.audit import record_audit
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import advance, proceed, stop_rejected, void_approvals
from agents.engine.history.people import audit_decision, pass_on_remarks
from agents.engine.locks import locked_task
from agents.flow.commits.messages import edited_message
from agents.flow.outcomes import (
    SENT_BACK,
    Approved,
    Outcome,
    PlanApproved,
    PlanReturned,
    Redirected,
)
from agents.flow.stack import approval_ids
from agents.models import Approval, Event, Task
from agents.queries.access import require_control
from agents.queries.deciding import approval_meant, why_not_decide
from agents.queries.reviews import drafts_on, get_any_approval
from agents.queries.second_person import words_reach_agents
from agents.queries.status import waiting_changes
from agents.refusals import Conflict, Forbidden, Refusal


def decide_approval(
    user: User,
    approval_id: int | None,
    *,
    approved: bool,
    rework: bool = False,
    comment: str = "",
    message: str | None = None,
    all_repositories: bool = False,
    attachments: Files = (),
) -> Approval:
    """Approve, request changes (`rework`) or reject. With no id, the one that awaits the user.

    `message` replaces the commit message, and is then what is approved: both or neither.
    """
    if approved and rework:
        raise Refusal("A change cannot be both approved and sent back: choose one.")
    if message is not None and not approved:
        raise Refusal("A commit message counts only with an approval: approve, or leave it out.")
    if attachments and not rework:
        raise Refusal("Files go to the agent only with a request for changes: remove them.")
    comment = validated_text(comment, what="comment")
    approval = get_any_approval(user, approval_meant(user) if approval_id is None else approval_id)
    if all_repositories and not (approved and approval.kind):
        raise Refusal("Only a fabrication is approved for all repositories: leave that out.")
    if kind := approval.kind:
        if rework or message is not None:
            raise Refusal(
                "No agent waits for this approval, and it makes no commit: approve or reject it."
            )
        reach = {"approved": approved, "all_repositories": all_repositories}
        kind.decide(user, approval.subject, comment=comment, **reach)
        return get_any_approval(user, approval.pk)
    if approved:
        state = Approval.State.APPROVED
    else:
        state = Approval.State.CHANGES_REQUESTED if rework else Approval.State.REJECTED
    if attachments:
        require_open(user, approval, approving=False)
        store_files(attachments)
    with locked_task(approval.gated_task.pk) as task:
        if message is not None:
            _replace_message(task, user, approval, message)
        record_decision(task, user, approval, state, words_with_files(task, comment, attachments))
    approval.refresh_from_db()
    return approval


def approve_changes(
    user: User,
    task_id: int,
    trees: Sequence[str],
    *,
    comment: str = "",
    messages: Mapping[int, str] | None = None,
) -> list[Approval]:
    """Approve the lowest waiting changes, if these are their trees, in order: all or none.

    `messages` holds edited commit messages, by the id of their approval.
    """
    require_control(user, task_id)
    comment = validated_text(comment, what="comment")
    if not trees:
        raise Refusal("No tree is named: list those of the lowest changes, as `stack` gives them.")
    with locked_task(task_id) as task:
        approvals = waiting_changes(task)[: len(trees)]
        if [approval.tree for approval in approvals] != list(trees):
            raise Conflict(
                f"Those are not the lowest changes that wait in task #{task.pk}, so nothing was "
                "approved: look at its stack again."
            )
        for approval in approvals:
            if messages and approval.pk in messages:
                _replace_message(task, user, approval, messages[approval.pk])
            record_decision(task, user, approval, Approval.State.APPROVED, comment)
    return approvals


def require_open(user: User, approval: Approval, *, approving: bool) -> None:
    """Raise unless this user may decide on the approval, and it is still pending."""
    if reason := why_not_decide(user, approval, approving=approving):
        raise Forbidden(reason)
    if not approval.is_undecided:
        raise Conflict(_why_closed(approval))


def record_decision(
    task: Task, user: User, approval: Approval, state: Approval.State, comment: str
) -> None:
    """Close the approval, audit the decision and move the task on. `task` must be locked."""
    _close(task, user, approval, state, comment)
    if state == Approval.State.REJECTED or (
        state == Approval.State.APPROVED and words_reach_agents(user, approval)
    ):
        pass_on_remarks(task, approval)
    stacked = approval_ids(task.cursor)
    if approval.pk in stacked:
        if state != Approval.State.APPROVED:
            void_approvals(task.approvals.filter(pk__in=stacked[stacked.index(approval.pk) + 1 :]))
        proceed(task)
        return
    if state == Approval.State.REJECTED:
        stop_rejected(task)  # The cursor stays at the gate, which a resume reopens.
        return
    if state == Approval.State.CHANGES_REQUESTED:
        task.notes.create(author=user, text=approval.decision_text)
    if approval.type == Approval.Type.SETUP:
        proceed(task)  # The step that asked runs on, and finds the decision.
    elif task.cursor.shelved_tree or task.is_running:
        raise Conflict(f"Task #{task.pk} is committing an earlier change: decide after that.")
    else:
        advance(task, _outcome_of(approval, approved=state == Approval.State.APPROVED))


def _close(task: Task, user: User, approval: Approval, state: Approval.State, comment: str) -> None:
    approval.refresh_from_db()  # The gate may have made it the lowest of its stack just now.
    require_open(user, approval, approving=state == Approval.State.APPROVED)
    if state == Approval.State.APPROVED and approval.state == Approval.State.STACKED:
        if (lowest := waiting_changes(task)[0]) != approval:
            raise Conflict(
                f"Approval {approval.pk} builds on a change that still waits: "
                f"approve approval {lowest.pk} first, or both together."
            )
        state = Approval.State.APPROVED_AHEAD
    approval.close(user, state, comment)
    drafts_on(user, approval).update(approval=approval, is_draft=False)
    approval.refresh_from_db()
    said = approval.decision_text
    if state == Approval.State.CHANGES_REQUESTED and not said:
        raise Refusal("The comment is empty: say what the agent should change.")
    record_event(
        task, Event.Kind.PERSON, f"{state.label}: {approval.title}\n{said}", actor=user.username
    )
    audit_decision(task, approval)
    if state == Approval.State.REJECTED:
        for listener in hooks.after_rejection:
            listener(task, approval, comment)


def _replace_message(task: Task, user: User, approval: Approval, written: str) -> None:
    approval.refresh_from_db()
    require_open(user, approval, approving=True)
    if approval.type != Approval.Type.COMMIT:
        raise Refusal(f"Approval {approval.pk} makes no commit: leave out the commit message.")
    message = edited_message(validated_text(written, what="commit message"))
    if message == approval.message.strip():
        return
    detail = f"Before (digest {approval.digest}):\n{approval.message}\n\nAfter:\n{message}"
    subject = f"Approval {approval.pk}: {approval.title}"
    record_audit(user, "Edited a commit message", subject, task=task, detail=detail)
    told = f"Edited the commit message. It was:\n{approval.message}"
    record_event(task, Event.Kind.PERSON, told, actor=user.username)
    approval.message = message
    approval.digest = approval.expected_digest()
    approval.save(update_fields=["message", "digest"])


def _outcome_of(approval: Approval, *, approved: bool) -> Outcome:
    if approval.type == Approval.Type.PLAN:
        if approved:
            return PlanApproved()
        return PlanReturned("A person read your plan and wants it changed.")
    if approved:
        return Approved(approval.pk, approval.message)
    return Redirected(SENT_BACK)


def _why_closed(approval: Approval) -> str:
    if approval.type == Approval.Type.REVIEW:
        return f"Approval {approval.pk} is a review's report: there is nothing to decide or commit."
    if approval.state == Approval.State.STALE:
        return (
            f"Approval {approval.pk} is stale, because its task was stopped or rewound, "
            "or a change below it was sent back: "
            f"open task #{approval.task_id} to see where it stands."
        )
    return (
        f"Approval {approval.pk} was already decided by {approval.decider_name} "
        f"({approval.get_state_display().lower()})."
    )
