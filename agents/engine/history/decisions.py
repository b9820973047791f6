"""What the decisions on a task's stack call for.

A decision only changes its approval's row, since a running step may hold the cursor. The task
acts on it when that step ends, or gives way before its next model call, tool call or command.
"""

from agents.flow import stack
from agents.flow.outcomes import Approved, Outcome, Revisit
from agents.models import Approval, Task

State = Approval.State


def due_outcome(task: Task) -> Outcome | None:
    """What must happen to the lowest waiting change that needs anything but a person's decision."""
    cursor = task.cursor
    if not cursor.below:
        return None
    approvals = _approvals(task)
    for position, item in enumerate(cursor.below):
        if item.is_unchanged:
            continue
        approval = approvals.get(item.change.approval or 0)
        if approval is None or approval.state == State.STALE:
            return Revisit(position)
        if approval.state == State.APPROVED:
            return Approved(approval.pk, approval.message)
        if approval.state == State.CHANGES_REQUESTED:
            return Revisit(position, is_sent_back=True)
        # It has become the lowest, so the gate can now name its real parent.
        if position == 0 and approval.state in (State.STACKED, State.APPROVED_AHEAD):
            return Revisit(position)
    return None


def is_rejected(task: Task) -> bool:
    """Whether a change is rejected, and all that was approved below it is committed and pushed."""
    if not task.cursor.has_stack:
        return False
    states = {approval.state for approval in _approvals(task).values()}
    return State.REJECTED in states and states.isdisjoint({State.APPROVED, State.APPROVED_AHEAD})


def _approvals(task: Task) -> dict[int, Approval]:
    return task.approvals.only("task", "state", "message").in_bulk(stack.approval_ids(task.cursor))
