"""A plan that awaits approval, and what the history says about a task's plan."""

from django.contrib.auth.models import User

from agents.flow.cursor import Cursor
from agents.models import Approval, Entry, Task, TodoItem
from agents.queries.access import approvals_for
from agents.queries.history import Link
from agents.queries.status import todo_items
from agents.refusals import NotFound, Refusal


def get_plan_approval(user: User, approval_id: int) -> Approval:
    approval = approvals_for(user).filter(pk=approval_id).first()
    if approval is None:
        raise NotFound(f"There is no approval {approval_id}.")
    if approval.type != Approval.Type.PLAN:
        raise Refusal(f"Approval {approval_id} is not about a plan, so it has no items to edit.")
    return approval


def open_items(task: Task) -> list[TodoItem]:
    return todo_items(task)[task.cursor.item :]


def was_edited(path: list[Link], cursor: Cursor) -> bool:
    """Whether a person edited the present plan. It asks the history, since a fork copies plans."""
    checkpoints = [link.id for link in path if link.kind == Entry.Kind.CHECKPOINT]
    return Entry.objects.filter(pk__in=checkpoints, details__edited_plan=cursor.plans_made).exists()
