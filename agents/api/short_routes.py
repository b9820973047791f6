"""/api/task, /api/status, /api/approve and /api/logs."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.actions.approvals import decide_approval
from agents.actions.submit import submit_task
from agents.api import replies
from agents.api.idempotency import IDEMPOTENCY_KEY, idempotent
from agents.api.requests import (
    DecisionRequest,
    StatusQuery,
    TaskQuery,
    TaskRequest,
    TaskUpload,
    caller,
    json_or_multipart,
    parsed,
    parsed_query,
    parsed_with_files,
)
from agents.models import Approval
from agents.queries.status import events_after, named_or_latest_task, task_status

SUBMITTING: dict[str, Any] = {
    "description": "Start a task (201), or get the answer to a status or resume request (200).",
    "request": json_or_multipart(TaskRequest, TaskUpload),
    "responses": {200: replies.Submitted, 201: replies.Submitted},
    "parameters": [IDEMPOTENCY_KEY],
}
_TAGS = ["short routes"]


def submit(request: Request) -> Response:
    fields = parsed_with_files(TaskUpload, request)
    submission = submit_task(
        caller(request),
        fields.pop("task", ""),
        idempotency_key=request.headers.get("Idempotency-Key", ""),
        **fields,
    )
    reply = {
        "task_id": submission.task.pk if submission.task else None,
        "intent": submission.intent,
        "answer": submission.answer or None,
    }
    if submission.task and submission.task.base:
        reply["base"] = submission.task.base
    return Response(reply, status=201 if submission.created else 200)


def decided(approval: Approval) -> dict[str, Any]:
    task = approval.source_task
    return {
        "approval_id": approval.pk,
        "state": approval.state,
        "task_id": task.pk if task else None,
        "phase": task.phase if task else None,
    }


@extend_schema(operation_id="task", tags=_TAGS, **SUBMITTING)
@api_view(["POST"])
def task(request: Request) -> Response:
    return submit(request)


@extend_schema(
    operation_id="status", tags=_TAGS, parameters=[StatusQuery], responses=replies.Status
)
@api_view(["GET"])
def status(request: Request) -> Response:
    """Where a task stands. Without `task`, your latest."""
    query = parsed_query(StatusQuery, request.query_params)
    return Response(task_status(named_or_latest_task(caller(request), query.get("task"))))


@extend_schema(
    operation_id="approve",
    tags=_TAGS,
    parameters=[IDEMPOTENCY_KEY],
    request=DecisionRequest,
    responses=replies.Decided,
)
@api_view(["POST"])
@idempotent
def approve(request: Request) -> Response:
    """Approve, send back or reject. Without `approval_id`, exactly one must be yours to decide."""
    user, fields = caller(request), parsed(DecisionRequest, request.data)
    approval_id = fields.pop("approval_id", None)
    return Response(decided(decide_approval(user, approval_id, **fields)))


@extend_schema(operation_id="logs", tags=_TAGS, parameters=[TaskQuery], responses=replies.Logs)
@api_view(["GET"])
def logs(request: Request) -> Response:
    """A task's timeline after a sequence number, oldest first. Without `task`, your latest."""
    query = parsed_query(TaskQuery, request.query_params)
    found = named_or_latest_task(caller(request), query.get("task"))
    events = events_after(found.pk, query.get("after", 0))
    more = bool(events) and events[-1]["seq"] < found.last_seq
    return Response({"task_id": found.pk, "logs": events, "more": more})
