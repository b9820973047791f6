"""The paged resources under /api/v1/."""

from typing import Any

from django.db.models import QuerySet
from django.utils.decorators import method_decorator
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.repositories import add_repository
from agents.actions.time_travel import fork_task, restore_files, rewind_task
from agents.api.idempotency import idempotent
from agents.api.requests import (
    ID_PATTERN,
    CheckpointQuery,
    ForkRequest,
    MessageRequest,
    RepositoryRequest,
    RewindRequest,
    caller,
    parsed,
)
from agents.models import Repository, Task
from agents.queries.access import get_task, repositories_for, tasks_for
from agents.queries.checkpoints import (
    checkpoint_diff,
    conversation_at,
    current_checkpoint_ids,
    get_checkpoint,
    previous_checkpoint,
)
from agents.queries.history import checkpoints_of
from agents.queries.status import task_status


class RepositorySerializer(serializers.ModelSerializer):
    class Meta:
        model = Repository
        fields = ["id", "name", "path", "push", "approve_plans", "accept_memories"]


class Repositories(ReadOnlyModelViewSet):
    serializer_class = RepositorySerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Repository]:
        return repositories_for(caller(self.request))

    def create(self, request: Request) -> Response:
        repository = add_repository(caller(request), **parsed(RepositoryRequest, request.data))
        return Response(RepositorySerializer(repository).data, status=201)


class TaskSerializer(serializers.ModelSerializer):
    task_id = serializers.IntegerField(source="pk")
    task = serializers.CharField(source="text")
    repo = serializers.CharField(source="repository.name")
    submitter = serializers.CharField(source="submitter.username")

    class Meta:
        model = Task
        fields = [
            *("id", "task_id", "task", "repo", "submitter", "intent", "phase", "branch"),
            *("forked_from", "created", "updated"),
        ]


class Tasks(ReadOnlyModelViewSet):
    serializer_class = TaskSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Task]:
        return tasks_for(caller(self.request))

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        task = self.get_object()
        return Response({**TaskSerializer(task).data, **task_status(task)})

    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def stop(self, request: Request, pk: str) -> Response:
        return _state(stop_task(caller(request), int(pk)))

    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def resume(self, request: Request, pk: str) -> Response:
        return _state(resume_task(caller(request), int(pk)))

    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def message(self, request: Request, pk: str) -> Response:
        fields = parsed(MessageRequest, request.data)
        return _state(send_message(caller(request), int(pk), fields["text"]))

    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def rewind(self, request: Request, pk: str) -> Response:
        fields = parsed(RewindRequest, request.data)
        return _state(rewind_task(caller(request), int(pk), fields.pop("checkpoint"), **fields))

    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def restore(self, request: Request, pk: str) -> Response:
        fields = parsed(RewindRequest, request.data)
        return _state(restore_files(caller(request), int(pk), fields.pop("checkpoint"), **fields))

    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def fork(self, request: Request, pk: str) -> Response:
        fields = parsed(ForkRequest, request.data)
        return _state(fork_task(caller(request), int(pk), fields.pop("checkpoint"), **fields))

    @action(detail=True)
    def checkpoints(self, request: Request, pk: str) -> Response:
        task = get_task(caller(request), int(pk))
        current = current_checkpoint_ids(task)
        rows = checkpoints_of(task).values("id", "label", "tree", "created")
        return Response({"results": [{**row, "current": row["id"] in current} for row in rows]})

    @action(detail=True, url_path=f"checkpoints/(?P<number>{ID_PATTERN})")
    def checkpoint(self, request: Request, pk: str, number: str) -> Response:
        task = get_task(caller(request), int(pk))
        checkpoint = get_checkpoint(task, int(number))
        against = parsed(CheckpointQuery, request.query_params).get("against")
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


def _state(task: Task) -> Response:
    return Response({"task_id": task.pk, "phase": task.phase})
