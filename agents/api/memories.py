"""/api/v1/memories/."""

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from agents.actions.memories import EDITABLE, add_memory, decide_memories, edit_memory
from agents.api.requests import ID_PATTERN, MemoryEdit, MemoryQuery, NewMemory, caller, parsed
from agents.models import Memory
from agents.queries.memories import get_repository, memories_for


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


class Memories(ReadOnlyModelViewSet):
    serializer_class = MemorySerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Memory]:
        filters = parsed(MemoryQuery, self.request.query_params)
        return memories_for(caller(self.request)).filter(**filters)

    def create(self, request: Request) -> Response:
        fields = parsed(NewMemory, request.data)
        repository = get_repository(caller(request), fields.pop("repository"))
        memory = add_memory(caller(request), repository, fields)
        return Response(MemorySerializer(memory).data, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        memory = edit_memory(caller(request), int(pk), parsed(MemoryEdit, request.data))
        return Response(MemorySerializer(memory).data)

    @action(detail=True, methods=["post"])
    def accept(self, request: Request, pk: str) -> Response:
        [memory] = decide_memories(caller(request), [int(pk)], accepted=True)
        return Response(MemorySerializer(memory).data)

    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: str) -> Response:
        [memory] = decide_memories(caller(request), [int(pk)], accepted=False)
        return Response(MemorySerializer(memory).data)
