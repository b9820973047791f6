"""Approving a plan with edits."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.actions.plans import approve_edited_plan
from agents.api import replies
from agents.api.idempotency import IDEMPOTENCY_KEY, idempotent
from agents.api.requests import PlanRequest, caller, parsed
from agents.api.short_routes import decided
from agents.models import TodoItem
from agents.queries.status import task_status


@extend_schema(request=PlanRequest, responses=replies.DecidedPlan, parameters=[IDEMPOTENCY_KEY])
@api_view(["POST"])
@idempotent
def approve_plan(request: Request, pk: str) -> Response:
    """Approve a plan with edits. `items` replace those that are not done."""
    fields = parsed(PlanRequest, request.data)
    # A client may send back the status's `todo_items`, edited, including the finished ones. At a
    # plan's gate, only those whose change waits for approval are in progress.
    finished = (TodoItem.Status.DONE, TodoItem.Status.IN_PROGRESS)
    items = [item for item in fields.pop("items") if item.get("status") not in finished]
    approval = approve_edited_plan(caller(request), int(pk), items, **fields)
    return Response(
        decided(approval) | {"todo_items": task_status(approval.gated_task)["todo_items"]}
    )
