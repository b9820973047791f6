"""/api/v1/memories/, and lessons.md of a task or a repository."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import re_path
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from agents.api.documents import RETURNS_MARKDOWN, Download
from agents.api.listing import CreatedFilters, IdFilter, Resource
from agents.api.requests import ID_PATTERN, LARGEST_ID, caller, optional_text, parsed
from agents.features.memories.actions import EDITABLE, add_memory, decide_memories, edit_memory
from agents.features.memories.documents import repository_lessons_markdown, task_lessons_markdown
from agents.features.memories.models import Memory
from agents.features.memories.queries import memories_for
from agents.features.memories.wording import Kind
from agents.queries.access import get_repository, get_task
from agents.web.views.documents import markdown_file


class MemoryEdit(serializers.Serializer):
    kind = optional_text()
    text = optional_text()
    mistake = optional_text()
    enforcement = optional_text()
    paths = optional_text()

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not fields:
            raise serializers.ValidationError(
                f"Send any of {', '.join(self.fields)}. For the state, use accept/ or reject/."
            )
        return fields


class NewMemory(MemoryEdit):
    repository = serializers.IntegerField(min_value=0, max_value=LARGEST_ID)


class MemorySerializer(serializers.ModelSerializer):
    task_id = serializers.IntegerField(allow_null=True)
    repo = serializers.CharField(source="repository.name")
    decided_by = serializers.CharField(source="decided_by.username", allow_null=True)

    class Meta:
        model = Memory
        fields = [
            *("id", "repository", "repo", *EDITABLE, "source", "task_id", "created"),
            *("state", "decided_by", "decided_at"),
        ]


class MemoryFilters(CreatedFilters):
    repository = IdFilter("repository_id")
    task = IdFilter("task_id")
    state = filters.ChoiceFilter(choices=Memory.State.choices)
    kind = filters.ChoiceFilter(choices=[(kind.value, kind.value) for kind in Kind])


class Memories(Resource):
    """What tasks have learnt about a repository. Its maintainers add, edit and decide on it."""

    queryset = Memory.objects.none()
    serializer_class = MemorySerializer
    filterset_class = MemoryFilters
    search_fields = ["text", "mistake", "enforcement", "paths"]
    ordering_fields = ["id", "created"]

    def get_queryset(self) -> QuerySet[Memory]:
        return memories_for(caller(self.request))

    @extend_schema(request=NewMemory)
    def create(self, request: Request) -> Response:
        fields = parsed(NewMemory, request.data)
        repository = get_repository(caller(request), fields.pop("repository"))
        memory = add_memory(caller(request), repository, fields)
        return Response(MemorySerializer(memory).data, status=201)

    @extend_schema(request=MemoryEdit)
    def partial_update(self, request: Request, pk: str) -> Response:
        memory = edit_memory(caller(request), int(pk), parsed(MemoryEdit, request.data))
        return Response(MemorySerializer(memory).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, pk: str) -> Response:
        [memory] = decide_memories(caller(request), [int(pk)], accepted=True)
        return Response(MemorySerializer(memory).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: str) -> Response:
        [memory] = decide_memories(caller(request), [int(pk)], accepted=False)
        return Response(MemorySerializer(memory).data)


class TaskLessons(Download):
    @RETURNS_MARKDOWN
    def get(self, request: Request, pk: str) -> HttpResponse:
        task = get_task(caller(request), int(pk))
        return markdown_file("lessons.md", task_lessons_markdown(task))


class RepositoryLessons(Download):
    @RETURNS_MARKDOWN
    def get(self, request: Request, pk: str) -> HttpResponse:
        repository = get_repository(caller(request), int(pk))
        return markdown_file("lessons.md", repository_lessons_markdown(repository))


_router = SimpleRouter()
_router.register("memories", Memories, basename="memory")
_LESSONS = rf"(?P<pk>{ID_PATTERN})/lessons\.md/?$"
urlpatterns = [
    *_router.urls,
    re_path(f"^tasks/{_LESSONS}", TaskLessons.as_view(), name="task-lessons"),
    re_path(f"^repositories/{_LESSONS}", RepositoryLessons.as_view(), name="repository-lessons"),
]
