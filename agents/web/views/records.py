"""The pages of usage and of the audit trail, which every role may read."""

from datetime import timedelta

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.queries.access import audit_trail_for, repositories_for
from agents.queries.overview import MOST_SEARCH_WORDS
from agents.queries.paging import KeysFirstPaginator
from agents.queries.usage import calls_for
from agents.web.forms import AuditFilter, UsageFilter
from agents.web.refused import page, person

_RECORDS_PER_PAGE = 50
_GROUPS = {
    "User": "task__submitter__username",
    "Repository": "task__repository__name",
    "Role": "role",
    "Model": "model",
}


@page
def usage(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form = UsageFilter(request.GET, repositories_for(user))
    calls = calls_for(user)
    if days := form.chosen.get("days"):
        calls = calls.filter(created__gte=timezone.now() - timedelta(days=days))
    if repo := form.chosen.get("repo"):
        calls = calls.filter(task__repository__name=repo)
    if form.chosen.get("mine"):
        calls = calls.filter(task__submitter=user)
    whole, groups = calls.totals_by_each(_GROUPS)
    # As pairs, since in a template a user named "items" would hide the dictionary's method.
    tables = {kind: list(group.items()) for kind, group in groups.items()}
    return render(request, "records/usage.html", {"form": form, "whole": whole, "groups": tables})


@page
def audit_trail(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form = AuditFilter(request.GET, repositories_for(user))
    records = audit_trail_for(user)
    if repo := form.chosen.get("repo"):
        records = records.filter(repository__name=repo)
    for word in form.chosen.get("search", "").split()[:MOST_SEARCH_WORDS]:
        in_text = Q(subject__icontains=word) | Q(detail__icontains=word)
        records = records.filter(in_text | Q(action__icontains=word) | Q(username__iexact=word))
    shown = KeysFirstPaginator(records, _RECORDS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "records/audit.html", {"form": form, "page": shown})
