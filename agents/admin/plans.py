from functools import partial
from typing import Any, cast

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from agents.actions.control import correct_verify_command
from agents.admin.queues import QueueAdmin
from agents.admin.records import ReadOnly, RecordAdmin
from agents.models import Approval, Plan, TodoItem
from agents.models.queues import PlanReview
from agents.queries.access import may_control, repositories_for
from agents.queries.status import correctable_item
from agents.refusals import Refusal
from agents.web.refused import page, person
from agents.web.views.plans import edit_plan


class ItemInline(ReadOnly, admin.TabularInline):
    model = TodoItem
    fields = ["description", "acceptance", "verify", "status", "commit"]
    show_change_link = True


@admin.register(Plan)
class PlanAdmin(RecordAdmin):
    list_display = ["__str__", "task", "edited_by", "created"]
    fields = ["task", "version", "created", "edited_by", "edited_from", "approval"]
    inlines = [ItemInline]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(page(self._editor))
        return [path("at/<int:approval_id>/", view, name="agents_plan_edit"), *super().get_urls()]

    def _editor(self, request: HttpRequest, approval_id: int) -> HttpResponse:
        """The editor keeps the user's place in the list that they came from."""
        listed = PlanReview if request.GET.get("queue") == "planreview" else Approval
        queue = cast(QueueAdmin, self.admin_site.get_model_admin(listed))
        back = queue.item_url(request, approval_id)
        context = self.admin_site.each_context(request) | {"title": "Edit the plan", "back": back}
        order = queue.in_order(request) if request.POST.get("do") == "approve" else []
        go_on = partial(queue.go_on, request, approval_id, order)
        return edit_plan(request, approval_id, "admin/plan_editor.html", context, go_on)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Plan]:
        visible = Plan.objects.filter(task__repository__in=repositories_for(person(request)))
        return visible.select_related("task", "approval").defer("task__context", "approval__diff")

    @admin.display(description="edited by")
    def edited_by(self, plan: Plan) -> str | None:
        return plan.approval.decider_name if plan.approval else None


@admin.register(TodoItem)
class TodoItemAdmin(RecordAdmin):
    list_display = ["__str__", "plan", "status", "commit"]
    list_filter = ["status"]
    search_fields = ["description"]
    fields = ["plan", "description", "acceptance", "verify", "status", "commit"]
    readonly_fields = ["plan", "description", "acceptance", "status", "commit"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[TodoItem]:
        repositories = repositories_for(person(request))
        visible = TodoItem.objects.filter(plan__task__repository__in=repositories)
        return visible.select_related("plan")

    def has_change_permission(self, request: HttpRequest, obj: TodoItem | None = None) -> bool:
        if obj is None or not may_control(person(request), obj.plan.task):
            return False
        try:
            return correctable_item(obj.plan.task, obj.index) == obj
        except Refusal:
            return False

    def save_model(self, request: HttpRequest, obj: TodoItem, form: Any, change: bool) -> None:
        if form.has_changed():
            correct_verify_command(person(request), obj.plan.task_id, obj.index, obj.verify)
