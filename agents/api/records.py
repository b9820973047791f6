"""Read-only resources: a task's events and plans, model calls and the audit trail."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api import replies
from agents.api.listing import CreatedFilters, IdFilter, Resource, TimeFilter
from agents.api.requests import caller
from agents.models import AuditRecord, Event, ModelCall, Plan, TodoItem
from agents.queries.access import audit_trail_for, get_task
from agents.queries.usage import calls_for

_GROUPS = {"by_user": "task__submitter__username", "by_role": "role", "by_model": "model"}


class EventFilters(filters.FilterSet):
    after = IdFilter("seq", "gt")
    kind = filters.MultipleChoiceFilter(choices=Event.Kind.choices, distinct=False)
    level = filters.MultipleChoiceFilter(choices=Event.Level.choices, distinct=False)
    actor = filters.CharFilter()


class Events(ListAPIView):
    """A task's timeline, oldest first."""

    queryset = Event.objects.none()
    serializer_class = replies.LogLine
    filter_backends = Resource.filter_backends
    filterset_class = EventFilters
    search_fields = ["message"]
    ordering_fields = ["seq"]

    def get_queryset(self) -> QuerySet[Event]:
        return get_task(caller(self.request), int(self.kwargs["pk"])).events.all()


class TodoItemSerializer(serializers.ModelSerializer):
    class Meta:
        model = TodoItem
        fields = ["index", "description", "acceptance", "verify", "status", "commit"]


class PlanVersionSerializer(serializers.ModelSerializer):
    items = TodoItemSerializer(many=True)

    class Meta:
        model = Plan
        fields = ["id", "version", "created", "edited_from", "approval", "items"]


class Plans(ListAPIView):
    """Every version of a task's plan, newest first."""

    queryset = Plan.objects.none()
    serializer_class = PlanVersionSerializer

    def get_queryset(self) -> QuerySet[Plan]:
        task = get_task(caller(self.request), int(self.kwargs["pk"]))
        return task.plans.prefetch_related("items")


class ModelCallSerializer(serializers.ModelSerializer):
    task_id = serializers.IntegerField()
    user = serializers.CharField(source="task.submitter.username")

    class Meta:
        model = ModelCall
        fields = [
            *("id", "created", "task_id", "user", "role", "purpose", "model"),
            *("prompt_tokens", "cached_tokens", "completion_tokens", "cost_usd", "unfinished"),
        ]


class UsageFilters(CreatedFilters):
    task = IdFilter("task_id")
    repository = IdFilter("task__repository_id")
    user = filters.CharFilter("task__submitter__username")
    role = filters.CharFilter()
    purpose = filters.CharFilter()
    model = filters.CharFilter()


class Usage(Resource):
    """Calls to models, newest first. Each counts for its task's submitter."""

    queryset = ModelCall.objects.none()
    serializer_class = ModelCallSerializer
    filterset_class = UsageFilters
    ordering_fields = ["id", "created", "cost_usd", "prompt_tokens", "completion_tokens"]

    def get_queryset(self) -> QuerySet[ModelCall]:
        calls = calls_for(caller(self.request))
        return calls.select_related("task__submitter").defer("task__context")

    @extend_schema(responses=replies.GroupedTotals, filters=True)
    @action(detail=False)
    def totals(self, request: Request) -> Response:
        """The sums of the calls that the same filters would list."""
        calls: Any = self.filter_queryset(self.get_queryset())
        whole, groups = calls.totals_by_each(_GROUPS)
        parts = {
            name: {value: asdict(totals) for value, totals in group.items()}
            for name, group in groups.items()
        }
        return Response(asdict(whole) | parts)


class AuditRecordSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="username")
    detail = serializers.CharField(source="details")
    repo = serializers.CharField(source="repository_name")
    task_id = serializers.IntegerField(allow_null=True)

    class Meta:
        model = AuditRecord
        fields = [
            *("id", "time", "user", "action", "subject", "detail"),
            *("repository", "repo", "task_id"),
        ]


class AuditFilters(filters.FilterSet):
    repository = IdFilter("repository_id")
    task = IdFilter("task_id")
    user = filters.CharFilter("username")
    action = filters.CharFilter(lookup_expr="iexact")
    time_after = TimeFilter("time", "gte")
    time_before = TimeFilter("time", "lt")


class AuditTrail(Resource):
    """Who decided or changed what, newest first."""

    queryset = AuditRecord.objects.none()
    serializer_class = AuditRecordSerializer
    filterset_class = AuditFilters
    search_fields = ["subject", "detail"]
    ordering_fields = ["id", "time"]

    def get_queryset(self) -> QuerySet[AuditRecord]:
        return audit_trail_for(caller(self.request))
