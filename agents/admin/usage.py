from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse

from agents.actions.installation import remove_model_profile, save_model_profile
from agents.adapters.providers.traits import ToolCalls, Traits
from agents.admin.records import LockedForms, RecordAdmin
from agents.models import ModelCall
from agents.models.budgets import dollars
from agents.models.model_profiles import ModelProfile
from agents.queries.usage import calls_for
from agents.web.refused import person

_GROUPS = {"User": "task__submitter__username", "Role": "role", "Model": "model"}


@admin.register(ModelCall)
class ModelCallAdmin(RecordAdmin):
    change_list_template = "admin/model_calls.html"
    list_display = ["created", "task", "user", "role", "model", "tokens", "cost"]
    fields = [
        "created",
        "task",
        "user",
        "role",
        "model",
        "cost",
        "purpose",
        "prompt_tokens",
        "cached_tokens",
        "completion_tokens",
        "unfinished",
    ]
    list_filter = [
        "created",
        ("task__submitter", admin.RelatedOnlyFieldListFilter),
        ("task__repository", admin.RelatedOnlyFieldListFilter),
        "role",
        "purpose",
        "model",
        "unfinished",
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelCall]:
        return calls_for(person(request)).select_related("task__submitter").defer("task__context")

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        context = getattr(response, "context_data", {})
        if "cl" in context:  # An invalid filter gives a redirect or an error page instead.
            whole, groups = context["cl"].queryset.totals_by_each(_GROUPS)
            context["totals"] = {"": {"All": whole}} | groups
        return response

    @admin.display(ordering="task__submitter__username")
    def user(self, call: ModelCall) -> str:
        return call.task.submitter.username

    @admin.display(ordering=F("prompt_tokens") + F("completion_tokens"))
    def tokens(self, call: ModelCall) -> str:
        return f"{call.prompt_tokens + call.completion_tokens:,}"

    @admin.display(ordering=F("cost_usd").asc(nulls_first=True))
    def cost(self, call: ModelCall) -> str:
        return dollars(call.cost_usd)


@admin.register(ModelProfile)
class ModelProfileAdmin(LockedForms, admin.ModelAdmin):
    actions = None
    list_display = ["name", "writes_calls_as_text", "context", "prompt_price", "completion_price"]
    search_fields = ["name"]

    def save_model(self, request: HttpRequest, obj: ModelProfile, form: Any, change: bool) -> None:
        save_model_profile(person(request), obj, form.cleaned_data)

    def delete_model(self, request: HttpRequest, obj: ModelProfile) -> None:
        remove_model_profile(person(request), obj)

    @admin.display(boolean=True)
    def writes_calls_as_text(self, profile: ModelProfile) -> bool:
        return profile.applied_to(Traits()).tool_calls == ToolCalls.TEXT

    @admin.display(description="context tokens")
    def context(self, profile: ModelProfile) -> int | None:
        return profile.applied_to(Traits()).window
