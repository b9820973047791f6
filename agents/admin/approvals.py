"""Every approval, and the queues of those that wait."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Case, Count, F, OuterRef, Q, QuerySet, Subquery, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.admin.queue_filters import ByAge, ByRepository, ByTrigger
from agents.admin.queues import QueueAdmin
from agents.models import Approval
from agents.models.queues import CommitReview, PlanReview
from agents.queries.access import (
    approvals_awaiting,
    approvals_for,
    approvals_to_decide,
)
from agents.queries.reviews import without_large_fields
from agents.web.refused import person
from agents.web.stacks import stack_context
from agents.web.tags import risks
from agents.web.views.approvals import decide_as_posted


@admin.register(Approval)
class ApprovalAdmin(QueueAdmin):
    list_title = "Review queue"
    list_display = ["title", "state", "type", "task_number", "repository", "risk", "created"]
    list_filter = ["state", "type", ByRepository, ByTrigger, ByAge]
    search_fields = ["title", "task__text", "commit"]
    fields = ["title"]
    change_form_template = "admin/review.html"
    of_type = Q()

    def visible(self, user: User) -> QuerySet[Approval]:
        return (
            without_large_fields(approvals_for(user))
            .filter(self.of_type)
            .select_related("task__submitter")
            .annotate(since=F("created"))
        )

    def decidable(self, user: User) -> QuerySet[Approval]:
        return approvals_awaiting(user)

    def decide(self, request: HttpRequest, pk: int) -> str:
        return decide_as_posted(request, pk)

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        """What has waited longest comes first, and what is decided follows, newest first."""
        # Select only primary keys, so that sorting reads an index and not every diff.
        pending = Approval.objects.filter(state=Approval.State.PENDING).values("pk")
        waiting_since = Case(When(pk__in=pending, then=F("id")))
        return [waiting_since.asc(nulls_last=True), "-id"]

    def change_view(
        self, request: HttpRequest, object_id: str, *more: Any, **named: Any
    ) -> HttpResponse:
        approval = self.get_object(request, object_id)
        if kind := approval.kind:
            page = f"admin:agents_{kind.model._meta.model_name}_change"
            return redirect(page, approval.subject.pk)
        return super().change_view(request, object_id, *more, **named)

    def page_context(self, request: HttpRequest, record: Approval) -> dict[str, Any]:
        task = record.gated_task
        stack = stack_context(person(request), task, record)
        return self.item_context(request, record.pk, task) | stack | {"approval": record}

    @admin.display(description="task", ordering="task")
    def task_number(self, approval: Approval) -> str:
        return f"#{task.pk}" if (task := approval.source_task) else ""

    @admin.display(description="task", ordering="task")
    def task_title(self, approval: Approval) -> str:
        return str(approval.task)

    @admin.display(ordering="repository_name")
    def repository(self, approval: Approval) -> str:
        return approval.repository.name

    @admin.display(ordering="task__submitter__username")
    def submitter(self, approval: Approval) -> str:
        return approval.gated_task.submitter.username

    @admin.display(description="risks")
    def risk(self, approval: Approval) -> str:
        return ", ".join(risk["name"] for risk in risks(approval.triggers))

    @admin.display
    def size(self, approval: Approval) -> str:
        added, removed = (sum(c[side] for c in approval.changes) for side in ("added", "removed"))
        return f"+{added:,}\N{NO-BREAK SPACE}\N{MINUS SIGN}{removed:,}"


class _Pending(ApprovalAdmin):
    list_title = ""

    def listed(self, user: User) -> QuerySet[Approval]:
        pending = self.visible(user).filter(state=Approval.State.PENDING)
        return pending.filter(pk__in=approvals_to_decide(user))


@admin.register(CommitReview)
class CommitQueue(_Pending):
    of_type = Q(type__in=[Approval.Type.COMMIT, Approval.Type.SETUP])
    list_display = [
        *("title", "type", "task_number", "repository", "submitter"),
        *("size", "risk", "above_it", "waiting"),
    ]
    list_filter = [ByRepository, ByTrigger, ByAge]

    def listed(self, user: User) -> QuerySet[Approval]:
        stacked = Approval.objects.filter(task=OuterRef("task"), state=Approval.State.STACKED)
        count = stacked.order_by().values("task").annotate(count=Count("pk")).values("count")
        return super().listed(user).annotate(stacked=Subquery(count))

    @admin.display
    def above_it(self, approval: Approval) -> str:
        """The queue lists only the lowest change of a stack."""
        count = vars(approval)["stacked"]
        return f"{count} more" if count else ""


@admin.register(PlanReview)
class PlanQueue(_Pending):
    of_type = Q(type=Approval.Type.PLAN)
    list_display = ["task_title", "repository", "submitter", "waiting"]
    list_filter = [ByRepository, ByAge]
