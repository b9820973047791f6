"""The gate's work on a change that waits in the stack while agents go on."""

from agents.adapters.workspace.clone import COMMITTER
from agents.engine.history.people import audit_decision
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval, Check, Event, Task
from agents.models.comments import LineComment
from agents.queries.access import may_control

State = Approval.State
# What the gate knows better each time that the same tree passes it.
_RENEWED = (
    *("parent", "branch", "push_url", "triggers", "left_out"),
    *("changes", "diff", "effort", "marking"),
)


def provisional_commit(step: StepContext, env: TaskEnvironment) -> str:
    """A commit for later items to build on. The real one's id will depend on who approves it."""
    cursor, change = step.cursor, step.cursor.change
    return env.clone.commit(
        change.tree, cursor.parent, change.message, COMMITTER, step.task.created
    )


def put_in_stack(step: StepContext, task: Task, new: Approval, checks: list[Check]) -> int:
    """Store the change's approval, or renew the one that it has. Returns its id."""
    cursor = step.cursor
    former = task.approvals.filter(pk=cursor.change.approval or 0).first()
    if former and former.state in (State.CHANGES_REQUESTED, State.REJECTED):
        return former.pk  # Decided while this step ran. The task acts on that next.
    new.state = State.STACKED if cursor.below else State.PENDING
    if former and former.state in (*Approval.UNDECIDED, State.APPROVED_AHEAD):
        _renew(step, task, former, new)
        former.checks.set(checks)
        return former.pk
    new.save()
    new.checks.add(*checks)
    if former and former.state == State.STALE:
        LineComment.objects.filter(approval=former, is_draft=True).update(approval=new)
    # People are called to the first change, and again once all are ready. A reworked one is not
    # the first, if finished work lies above it.
    is_news = not cursor.below and (cursor.shelved_tree or not cursor.above)
    kind = Event.Kind.APPROVAL if is_news else Event.Kind.INFO
    step.log(kind, f"Approval needed: {new.title}\n{new.destination}")
    return new.pk


def _renew(step: StepContext, task: Task, approval: Approval, new: Approval) -> None:
    """An approval given ahead stands while its decider may decide, and saw all there is to know."""
    assert approval.tree == new.tree, "The restack step voids the approval of another tree."
    was_approved = approval.state == State.APPROVED_AHEAD
    stands = (
        was_approved
        and approval.decided_by is not None
        and may_control(approval.decided_by, task)
        and (approval.branch, approval.push_url) == (new.branch, new.push_url)
        and {each["type"] for each in new.triggers} <= {each["type"] for each in approval.triggers}
    )
    for name in _RENEWED:
        setattr(approval, name, getattr(new, name))
    approval.digest = approval.expected_digest()
    if not stands:
        approval.state = new.state
        approval.decided_by, approval.decided_at = None, None
        approval.decider_name = approval.comment = ""
    elif new.state == State.PENDING:
        assert approval.decided_by
        approval.state, approval.decider_name = State.APPROVED, approval.decided_by.username
        audit_decision(task, approval)
    approval.save()
    if was_approved and not stands:
        why = "its triggers, its branch or its approver's role changed"
        step.log(Event.Kind.APPROVAL, f"Approval needed again, since {why}: {approval.title}")
