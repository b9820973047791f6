"""/api/v1/approvals/."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.viewsets import ReadOnlyModelViewSet

from agents.api.requests import ID_PATTERN, caller
from agents.models import Approval, Check
from agents.queries.access import approvals_for


class CheckSerializer(serializers.ModelSerializer):
    class Meta:
        model = Check
        fields = [
            *("kind", "outcome", "finding", "comparison"),
            *("command", "exit_code", "model", "output"),
        ]


class ApprovalSerializer(serializers.ModelSerializer):
    task_id = serializers.IntegerField()
    checks = CheckSerializer(many=True)

    class Meta:
        model = Approval
        fields = [
            *("id", "task_id", "type", "state", "title", "summary", "acceptance", "files"),
            *("triggers", "checks", "branch", "parent", "tree", "message", "digest", "push_url"),
            *("destination", "created", "decider_name", "decided_at", "comment", "commit"),
            *("pushed_to", "changes", "effort"),
        ]


class Approvals(ReadOnlyModelViewSet):
    serializer_class = ApprovalSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Approval]:
        approvals = approvals_for(caller(self.request))
        return approvals.defer("diff", "task__context").prefetch_related("checks")

    @action(detail=True)
    def diff(self, request: Request, pk: str) -> HttpResponse:
        return HttpResponse(self.get_object().diff, content_type="text/plain; charset=utf-8")

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client that wants the diff may well accept nothing but text.
        return super().perform_content_negotiation(request, force=True)
