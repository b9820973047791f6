from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from agents.admin.records import RecordAdmin
from agents.known_secrets import without_secrets
from agents.web.refused import person
from research.evaluations.queries import runs_for
from research.models import Evaluation, Result


@admin.register(Evaluation)
class EvaluationAdmin(RecordAdmin):
    when_empty = "Maintainers start a run under Evaluations → Suites."
    list_display = ["__str__", "suite", "patches", "state", "resolved", "created", "page"]
    list_filter = ["state", "patches"]
    search_fields = ["suite", "name"]
    fields = [
        *("page", "suite", "name", "patches", "state", "pause_reason", "resolved", "role_models"),
        "route",
        *("role_agents", "switched_off", "max_iterations", "limits", "instance_max_tokens"),
        *("instance_max_cost_usd", "parallel", "created"),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Evaluation]:
        return runs_for(person(request)).annotate(
            resolved_count=Count("results", filter=Q(results__status=Result.Status.RESOLVED)),
            scored_count=Count("results", filter=Q(results__status__in=Result.SCORED)),
        )

    def resolved(self, run: Evaluation) -> str:
        return f"{vars(run)['resolved_count']} of {vars(run)['scored_count']} scored"

    @admin.display(description="budget")
    def limits(self, run: Evaluation) -> str:
        return str(run.budget)

    def page(self, run: Evaluation) -> str:
        return format_html('<a href="{}">Results</a>', run.get_absolute_url())


@admin.register(Result)
class ResultAdmin(RecordAdmin):
    when_empty = "Maintainers start a run under Evaluations → Suites."
    list_display = ["__str__", "title", "run", "status", "finished", "timeline"]
    list_filter = ["status", ("run", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["instance_id", "title"]
    fields = [
        *("instance_id", "title", "run", "row", "status", "reason", "cut_short", "finished"),
        *("timeline", "diff"),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Result]:
        results = Result.objects.filter(run__in=runs_for(person(request)))
        return results.select_related("run").defer("instance", "patch")

    def timeline(self, result: Result) -> str:
        if not result.task_id:
            return "None"
        return format_html(
            '<a href="{}">#{}</a>', reverse("task", args=[result.task_id]), result.task_id
        )

    @admin.display(description="patch")
    def diff(self, result: Result) -> str:
        return format_html("<pre>{}</pre>", without_secrets(result.patch))
