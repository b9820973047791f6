"""Approving a plan with edits."""

from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.actions.plans import approve_edited_plan
from agents.api.idempotency import idempotent
from agents.api.requests import PlanRequest, caller, parsed
from agents.models import TodoItem
from agents.queries.status import task_status


@api_view(["POST"])
@idempotent
def approve_plan(request: Request, pk: str) -> Response:
    fields = parsed(PlanRequest, request.data)
    # So that `todo_items` can be sent back as it came, with changes.
    items = [item for item in fields.pop("items") if item.get("status") != TodoItem.Status.DONE]
    approval = approve_edited_plan(caller(request), int(pk), items, **fields)
    return Response(
        {
            "approval_id": approval.pk,
            "state": approval.state,
            "task_id": approval.task_id,
            "phase": approval.task.phase,
            "todo_items": task_status(approval.task)["todo_items"],
        }
    )
