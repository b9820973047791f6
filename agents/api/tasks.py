"""/api/v1/tasks/."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.utils.decorators import method_decorator
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.actions.approvals import approve_changes
from agents.actions.branch_reviews import address_findings
from agents.actions.control import correct_verify_command, resume_task, send_message, stop_task
from agents.actions.questions import answer_question
from agents.actions.submit import start_demo
from agents.actions.time_travel import fork_task, restore_files, rewind_task
from agents.api import replies
from agents.api.idempotency import IDEMPOTENCY_KEY, idempotent
from agents.api.listing import CreatedFilters, IdFilter, Resource
from agents.api.requests import (
    ID_PATTERN,
    ApproveRequest,
    CheckpointQuery,
    FixRequest,
    ForkRequest,
    MessageRequest,
    MessageUpload,
    ResumeRequest,
    RewindRequest,
    VerifyRequest,
    caller,
    json_or_multipart,
    parsed,
    parsed_query,
    parsed_with_files,
)
from agents.api.sharing import UpdatesFromBase
from agents.api.short_routes import SUBMITTING, submit
from agents.flow.table import ROUTE_CHOICES, Intent, Phase
from agents.models import Task
from agents.queries.access import get_task, readable_tasks, tasks_for
from agents.queries.checkpoints import (
    checkpoint_diff,
    conversation_at,
    current_checkpoint_ids,
    get_checkpoint,
    previous_checkpoint,
)
from agents.queries.forks import sides_of
from agents.queries.history import checkpoints_of
from agents.queries.status import still_waits, task_status


class TaskSerializer(serializers.ModelSerializer):
    task_id = serializers.IntegerField(source="pk")
    task = serializers.CharField(source="text")
    repo = serializers.CharField(source="repository.name")
    submitter = serializers.CharField(source="submitter.username")
    route = serializers.ChoiceField(ROUTE_CHOICES)

    class Meta:
        model = Task
        fields = [
            *("id", "task_id", "task", "repository", "repo", "submitter", "intent", "phase"),
            *("agent", "route"),
            *("issue_title", "branch", "forked_from", "follow_up_of", "created", "updated"),
        ]


class TaskFilters(CreatedFilters):
    repository = IdFilter("repository_id")
    repo = filters.CharFilter("repository__name", "iexact")
    submitter = filters.CharFilter("submitter__username")
    phase = filters.MultipleChoiceFilter(
        choices=[(p.value, p.value) for p in Phase], distinct=False
    )
    intent = filters.ChoiceFilter(choices=[(intent.value, intent.value) for intent in Intent])
    forked_from = IdFilter("forked_from_id")
    follow_up_of = IdFilter("follow_up_of_id")


def _command(shape: Any, reply: type[replies.TaskState] = replies.TaskState) -> Any:
    """A POST that directs a task, and replies with its phase."""

    def decorate(method: Callable[..., Response]) -> Any:
        described = extend_schema(request=shape, responses=reply, parameters=[IDEMPOTENCY_KEY])
        once = method_decorator(idempotent)(method)
        return described(action(detail=True, methods=["post"])(once))

    return decorate


class Tasks(UpdatesFromBase, Resource):
    """The tasks of every repository that you may see, newest first."""

    queryset = Task.objects.none()
    serializer_class = TaskSerializer
    filterset_class = TaskFilters
    search_fields = ["text", "issue_title", "branch"]
    ordering_fields = ["id", "created", "updated", "phase"]

    def get_queryset(self) -> QuerySet[Task]:
        return (readable_tasks if self.detail else tasks_for)(caller(self.request))

    @extend_schema(**SUBMITTING)
    def create(self, request: Request) -> Response:
        return submit(request)

    @extend_schema(responses=replies.TaskDetail)
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """A task with its whole status."""
        task = self.get_object()
        return Response({**TaskSerializer(task).data, **task_status(task)})

    @extend_schema(request=None, responses={201: replies.TaskState})
    @action(detail=False, methods=["post"])
    def demo(self, request: Request) -> Response:
        """Start the demo: a task on a sample repository, with the model's replies replayed."""
        return _state(start_demo(caller(request)), status=201)

    @_command(None)
    def stop(self, request: Request, pk: str) -> Response:
        """Stop a task. It can be resumed."""
        return _state(stop_task(caller(request), int(pk)))

    @_command(ResumeRequest)
    def resume(self, request: Request, pk: str) -> Response:
        """Go on with a task that is stopped, has failed or asks a question."""
        return _state(resume_task(caller(request), int(pk), **parsed(ResumeRequest, request.data)))

    @_command(json_or_multipart(MessageRequest, MessageUpload), replies.Heard)
    def message(self, request: Request, pk: str) -> Response:
        """Answer a task's question, steer it, at a gate request changes, or follow it up.

        `task_id` is the task that gets the message: for a complete code task, its follow-up.
        """
        user, fields = caller(request), parsed_with_files(MessageUpload, request)
        text, choice = fields.get("text", ""), fields.get("choice", "")
        if (key := fields.get("question_key") or None) or choice:
            task = answer_question(user, int(pk), key, text, choice, fields["attachments"])
        else:
            task = send_message(user, int(pk), text, attachments=fields["attachments"])
        reply = _state(task)
        if task.phase == Phase.WAITING_FOR_INPUT:
            reply.data["detail"] = still_waits(task)
        return reply

    @_command(ApproveRequest)
    def approve(self, request: Request, pk: str) -> Response:
        """Approve the lowest changes of the stack. 409 unless these are their trees, in order."""
        user = caller(request)
        approve_changes(user, int(pk), **parsed(ApproveRequest, request.data))
        return _state(get_task(user, int(pk)))

    @extend_schema(request=FixRequest, responses={201: replies.TaskState})
    @action(detail=True, methods=["post"])
    def fix(self, request: Request, pk: str) -> Response:
        """Start a task from a reviewed branch, to address findings. `task_id` is the new one's."""
        fields = parsed(FixRequest, request.data)
        ids, note = fields["findings"], fields.get("note", "")
        return _state(address_findings(caller(request), int(pk), ids, note), status=201)

    @_command(RewindRequest)
    def rewind(self, request: Request, pk: str) -> Response:
        """Take files, conversation and plan back to a checkpoint, and run on from there."""
        fields = parsed(RewindRequest, request.data)
        return _state(rewind_task(caller(request), int(pk), fields.pop("checkpoint"), **fields))

    @_command(RewindRequest)
    def restore(self, request: Request, pk: str) -> Response:
        """Take only the files back to a checkpoint."""
        fields = parsed(RewindRequest, request.data)
        return _state(restore_files(caller(request), int(pk), fields.pop("checkpoint"), **fields))

    @_command(ForkRequest)
    def fork(self, request: Request, pk: str) -> Response:
        """Start a task of your own from a checkpoint. `task_id` is the new one's."""
        fields = parsed(ForkRequest, request.data)
        return _state(fork_task(caller(request), int(pk), fields.pop("checkpoint"), **fields))

    @extend_schema(request=VerifyRequest, responses=replies.Item)
    @action(detail=True, methods=["put"], url_path=f"items/(?P<index>{ID_PATTERN})/verify")
    def verify(self, request: Request, pk: str, index: str) -> Response:
        """Change the verify command of an open item. Items count from 0."""
        user, fields = caller(request), parsed(VerifyRequest, request.data)
        correct_verify_command(user, int(pk), int(index), fields["verify"])
        return Response(task_status(get_task(user, int(pk)))["todo_items"][int(index)])

    @extend_schema(operation_id="tasks_checkpoints_list", responses=replies.Checkpoints)
    @action(detail=True)
    def checkpoints(self, request: Request, pk: str) -> Response:
        """All of a task's checkpoints, oldest first."""
        task = get_task(caller(request), int(pk))
        current = current_checkpoint_ids(task)
        rows = checkpoints_of(task).values("id", "label", "tree", "created")
        return Response({"results": [{**row, "current": row["id"] in current} for row in rows]})

    @extend_schema(parameters=[CheckpointQuery], responses=replies.CheckpointDetail)
    @action(detail=True, url_path=f"checkpoints/(?P<number>{ID_PATTERN})")
    def checkpoint(self, request: Request, pk: str, number: str) -> Response:
        """A checkpoint's conversation, and its diff from `against` or else the one before."""
        task = get_task(caller(request), int(pk))
        checkpoint = get_checkpoint(task, int(number))
        against = parsed_query(CheckpointQuery, request.query_params).get("against")
        old = get_checkpoint(task, against) if against else previous_checkpoint(checkpoint)
        conversation = conversation_at(checkpoint)
        return Response(
            {
                "id": checkpoint.pk,
                "label": checkpoint.label,
                "against": old.pk if old else None,
                "diff": checkpoint_diff(task, old, checkpoint) if old else "",
                "role": conversation.role if conversation else None,
                "messages": conversation.messages if conversation else [],
            }
        )

    @extend_schema(responses=replies.Comparison)
    @action(detail=True)
    def compare(self, request: Request, pk: str) -> Response:
        """A fork beside the task that it was forked from."""
        original, fork = (
            {"task_id": s.task.pk, "models": s.models, "agents": s.agents}
            | {"diff": s.patch, "problem": s.problem}
            for s in sides_of(get_task(caller(request), int(pk)))
        )
        return Response({"original": original, "fork": fork})


def _state(task: Task, status: int = 200) -> Response:
    return Response({"task_id": task.pk, "phase": task.phase}, status=status)
