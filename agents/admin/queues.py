"""What the review queues share: a live list, and going on to the next item."""

from copy import copy
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.http import urlencode
from django.utils.timesince import timesince
from rest_framework.generics import get_object_or_404

from agents import hooks
from agents.admin.records import RecordAdmin
from agents.models import Task
from agents.models.queues import CommitReview, PlanReview, Question
from agents.web.refused import form_target, person

LOG_LINES = 100
_FILTERS = "_changelist_filters"  # The admin's own way to carry a list's query to its pages.
_TABS = {"Commits": CommitReview, "Plans": PlanReview, "Questions": Question}


class QueueAdmin(RecordAdmin):
    change_list_template = "admin/queue.html"
    show_facets = admin.ShowFacets.NEVER

    def visible(self, user: User) -> QuerySet[Any]:
        """Return the items, decided or not, annotated with `since` and `in_repository`."""
        raise NotImplementedError

    def listed(self, user: User) -> QuerySet[Any]:
        return self.visible(user)

    def decidable(self, user: User) -> QuerySet[Any]:
        raise NotImplementedError

    def decide(self, request: HttpRequest, pk: int) -> str:
        """Call the action that the form asks for, and say what was done."""
        raise NotImplementedError

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.listed(person(request))

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: str | None = None
    ) -> Any:
        """An item that has left the list keeps its page."""
        return get_object_or_404(self.visible(person(request)), pk=object_id)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(form_target(self._decide_and_go_on))
        name = f"agents_{self.opts.model_name}_decide"
        return [path("<int:pk>/decide/", view, name=name), *super().get_urls()]

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        queues = _TABS | {kind.queue_name: kind.model for kind in hooks.approval_kinds}
        tabs = [
            {
                "name": name,
                "url": reverse(f"admin:agents_{model._meta.model_name}_changelist"),
                "count": self.admin_site.get_model_admin(model).get_queryset(request).count(),
            }
            for name, model in queues.items()
        ]
        return super().changelist_view(request, {"tabs": tabs, **(extra_context or {})})

    def item_context(self, request: HttpRequest, pk: int, task: Task) -> dict[str, Any]:
        log = task.events.filter(seq__gt=task.last_seq - LOG_LINES, seq__lte=task.last_seq)
        return {"task": task, "log": log, **self.queue_context(request, pk)}

    def queue_context(self, request: HttpRequest, pk: int) -> dict[str, Any]:
        return {
            "in_admin": True,
            "decide_url": self._url("decide", pk),
            "queue_query": _carried(request),
        }

    @admin.display(ordering="since")
    def waiting(self, item: Any) -> str:
        return timesince(item.since, depth=1)

    def _decide_and_go_on(self, request: HttpRequest, pk: int) -> HttpResponse:
        self.get_object(request, str(pk))
        order = self.in_order(request)  # Deciding removes the item from the list.
        messages.success(request, self.decide(request, pk))
        return self.go_on(request, pk, order)

    def go_on(self, request: HttpRequest, pk: int, order: list[int]) -> HttpResponse:
        """Redirect to the item after `pk` that needs the user, in the list as it was before."""
        place = order.index(pk) if pk in order else 0
        decidable = set(self.decidable(person(request)).values_list("pk", flat=True)) - {pk}
        following = next((each for each in order[place:] + order[:place] if each in decidable), pk)
        if following == pk:
            messages.info(request, "Nothing else in this queue needs you.")
        return redirect(self.item_url(request, following))

    def item_url(self, request: HttpRequest, pk: int) -> str:
        return self._url("change", pk) + _carried(request)

    def in_order(self, request: HttpRequest) -> list[int]:
        """Return the ids of all pages of the list that the user came from, in its order."""
        asking = copy(request)
        query = QueryDict(request.GET.get(_FILTERS, ""), mutable=True)
        query.pop(PAGE_VAR, None)
        asking.GET = query  # type: ignore[assignment]
        try:
            return list(self.get_changelist_instance(asking).queryset.values_list("pk", flat=True))
        except IncorrectLookupParameters:
            return []

    def _url(self, page: str, pk: int) -> str:
        return reverse(f"admin:agents_{self.opts.model_name}_{page}", args=[pk])


def _carried(request: HttpRequest) -> str:
    filters = request.GET.get(_FILTERS)
    return f"?{urlencode({_FILTERS: filters})}" if filters else ""
