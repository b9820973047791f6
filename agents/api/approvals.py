"""/api/v1/approvals/."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.utils.decorators import method_decorator
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents import hooks
from agents.actions.approvals import decide_approval
from agents.api import replies
from agents.api.attachments import ProofImage, download_url
from agents.api.idempotency import IDEMPOTENCY_KEY, idempotent
from agents.api.listing import CreatedFilters, IdFilter, Resource
from agents.api.negotiation import ServesFiles
from agents.api.requests import Decision, caller, parsed
from agents.api.sharing import EditsByHand
from agents.api.short_routes import decided
from agents.flow.second_person import TRIGGERS
from agents.models import Approval, Check
from agents.models.markings import HunkVerdict
from agents.queries.access import (
    approvals_awaiting,
    approvals_for,
    readable_approvals,
)
from agents.queries.reviews import without_large_fields
from agents.queries.second_person import second_person_reason
from agents.queries.status import with_trigger


class CheckSerializer(serializers.ModelSerializer):
    class Meta:
        model = Check
        fields = [
            *("kind", "outcome", "finding", "comparison"),
            *("command", "exit_code", "model", "output"),
        ]


class HunkSerializer(serializers.Serializer):
    path = serializers.CharField()
    start = serializers.IntegerField(help_text="A line of the new file. 0 if that is deleted.")
    end = serializers.IntegerField()
    verdict = serializers.ChoiceField(HunkVerdict.values)
    tests = serializers.ListField(child=serializers.CharField(), help_text="Some that check it.")
    reason = serializers.CharField(allow_blank=True)
    old_start = serializers.IntegerField(help_text="A line of the old file. 0 if none is removed.")
    old_end = serializers.IntegerField()
    is_removal = serializers.BooleanField(help_text="It adds no line, and lies beside `start`.")


class ApprovalSerializer(serializers.ModelSerializer):
    task_id = serializers.IntegerField(source="source_task.pk", allow_null=True)
    repo = serializers.CharField(source="repository.name")
    checks = CheckSerializer(many=True, source="evidence")
    hunks = HunkSerializer(many=True)
    hunk_summary = serializers.CharField(allow_blank=True)
    left_out = replies.roles_left_out()
    left_out_note = serializers.CharField(allow_blank=True)
    triggers = replies.Trigger(many=True)
    proof_images = serializers.SerializerMethodField()
    needs_second_person = serializers.SerializerMethodField()

    class Meta:
        model = Approval
        fields = [
            *("id", "task_id", "type", "state", "title", "summary", "acceptance", "files"),
            "proof_images",
            *("triggers", "checks", "branch", "parent", "tree", "message", "digest", "push_url"),
            *("destination", "created", "decider_name", "decided_at", "comment", "commit"),
            *("pushed_to", "item", "changes", "effort", "repo", "needs_second_person", "merged"),
            *("hunks", "hunk_summary", "left_out", "left_out_note"),
        ]

    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {
            name: serializers.IntegerField(source=f"{kind.subject}.{attribute}", allow_null=True)
            for kind in hooks.approval_kinds
            for name, attribute in kind.api_ids.items()
        }

    @extend_schema_field(ProofImage(many=True))
    def get_proof_images(self, approval: Approval) -> Any:
        images = [
            image | {"url": download_url(approval.task_id, image["key"])}
            for image in approval.proof_images
        ]
        return ProofImage(images, many=True).data

    def get_needs_second_person(self, approval: Approval) -> bool:
        """False once it is decided."""
        if not approval.is_undecided:
            return False
        if kind := approval.kind:
            return bool(kind.second_person_reason(approval.subject))
        return bool(second_person_reason(approval))


class ApprovalFilters(CreatedFilters):
    task = IdFilter("task", method="from_task")
    repository = IdFilter("in_repository")
    repo = filters.CharFilter("repository_name", "iexact")
    state = filters.MultipleChoiceFilter(choices=Approval.State.choices, distinct=False)
    type = filters.MultipleChoiceFilter(choices=Approval.Type.choices, distinct=False)
    trigger = filters.ChoiceFilter(
        choices=[("commit", "Commit"), *TRIGGERS.items()], method="with_trigger"
    )
    awaiting_me = filters.BooleanFilter(method="awaiting", help_text="You may approve it now.")

    def from_task(self, approvals: QuerySet, name: str, task: int) -> QuerySet:
        of_task = Q(task=task)
        for kind in hooks.approval_kinds:
            proposed = Approval.objects.filter(**{f"{kind.subject}__task": task})
            of_task |= Q(pk__in=list(proposed.values_list("pk", flat=True)))
        return approvals.filter(of_task)

    def with_trigger(self, approvals: QuerySet, name: str, trigger: str) -> QuerySet:
        return with_trigger(approvals, trigger)

    def awaiting(self, approvals: QuerySet, name: str, wanted: bool) -> QuerySet:
        user = caller(self.request)
        own = Q(pk__in=approvals_awaiting(user).values("pk"))
        for kind in hooks.approval_kinds:
            own |= Q(pk__in=kind.awaiting(user).values("pk"))
        own &= Q(state=Approval.State.PENDING)
        return approvals.filter(own if wanted else ~own)


class Approvals(EditsByHand, Resource):
    """What people were asked to allow, with its evidence, newest first."""

    queryset = Approval.objects.none()
    serializer_class = ApprovalSerializer
    content_negotiation_class = ServesFiles
    filterset_class = ApprovalFilters
    search_fields = ["title", "task__text", "commit"]
    ordering_fields = ["id", "created", "decided_at"]

    def get_queryset(self) -> QuerySet[Approval]:
        approvals = (readable_approvals if self.detail else approvals_for)(caller(self.request))
        return without_large_fields(approvals).prefetch_related("checks", "marking")

    @extend_schema(responses={(200, "text/plain"): str})
    @action(detail=True)
    def diff(self, request: Request, pk: str) -> HttpResponse:
        """The whole diff."""
        return HttpResponse(self.get_object().diff, content_type="text/plain; charset=utf-8")

    @extend_schema(request=Decision, responses=replies.Decided, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    @method_decorator(idempotent)
    def decide(self, request: Request, pk: str) -> Response:
        """Approve, send back or reject."""
        fields = parsed(Decision, request.data)
        return Response(decided(decide_approval(caller(request), int(pk), **fields)))
