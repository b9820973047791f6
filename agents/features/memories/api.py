"""/api/v1/memories/."""

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.listing import CreatedFilters, IdFilter, Resource
from agents.api.requests import MemoryEdit, NewMemory, caller, parsed
from agents.features.memories.actions import EDITABLE, add_memory, decide_memories, edit_memory
from agents.features.memories.models import Memory
from agents.features.memories.queries import memories_for
from agents.features.memories.wording import Kind
from agents.queries.access import get_repository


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
