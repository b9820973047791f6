from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from agents.actions.control import resume_task, stop_task
from agents.admin.records import RecordAdmin
from agents.flow.table import Phase
from agents.models import Task
from agents.models.budgets import dollars
from agents.queries.access import may_control, tasks_for
from agents.queries.activity import work_in
from agents.refusals import Refusal
from agents.web.refused import person
from agents.web.remedies import fixes_for


@admin.register(Task)
class TaskAdmin(RecordAdmin):
    list_display = ["__str__", "state", "repository", "submitter", "cost", "created"]
    list_filter = ["phase", "intent", ("repository", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["text", "issue_title", "branch"]
    actions = ["stop", "resume"]
    change_form_template = "admin/task.html"
    fieldsets = [
        (None, {"fields": ["text", "state", "repository", "user", "intent", "route", "created"]}),
        (
            "Work",
            {"fields": ["now", "plan", "branch", "base_commit", "question", "answer", "error"]},
        ),
        (
            "Usage",
            {
                "fields": [
                    "call_list",
                    "prompt_tokens",
                    "cached_tokens",
                    "completion_tokens",
                    "cost",
                ]
            },
        ),
        (
            "Origin and limits",
            {
                "classes": ["collapse"],
                "fields": [
                    "follow_up_of",
                    "base",
                    "forked_from",
                    "model",
                    "is_demo",
                    "max_tokens",
                    "max_cost_usd",
                ],
            },
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Task]:
        return tasks_for(person(request))

    def page_context(self, request: HttpRequest, record: Task) -> dict[str, Any]:
        user = person(request)
        return {
            "task": record,
            "may_control": may_control(user, record),
            "fixes": fixes_for(user, record) if record.phase == Phase.FAILED else None,
        }

    @admin.display(description="phase", ordering="phase")
    def state(self, task: Task) -> str:
        badge = '<span class="ui"><span class="badge {}">{}</span></span>'
        return format_html(badge, task.tone, task.phase_label)

    @admin.display(description="submitter")
    def user(self, task: Task) -> str:
        return task.submitter.username  # The field would link to a page that only admins may open.

    @admin.display
    def now(self, task: Task) -> str:
        return str(work_in(task) or "No agent is working.")

    @admin.display
    def cost(self, task: Task) -> str:
        return dollars(task.cost_usd)

    @admin.display(description="model calls")
    def call_list(self, task: Task) -> str:
        url = reverse("admin:agents_modelcall_changelist")
        return format_html('<a href="{}?task={}">{}</a>', url, task.pk, task.model_calls)

    @admin.action(description="Stop the selected tasks")
    def stop(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        _apply(stop_task, request, tasks)

    @admin.action(description="Resume the selected tasks")
    def resume(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        # The task list shows no question, so resuming from it must not answer one.
        _apply(partial(resume_task, seen=""), request, tasks)


def _apply(
    action: Callable[[User, int], Task], request: HttpRequest, tasks: QuerySet[Task]
) -> None:
    for task_id in list(tasks.values_list("pk", flat=True)):
        try:
            task = action(person(request), task_id)
        except Refusal as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, f"Task #{task.pk}: {task.phase_label}.")
