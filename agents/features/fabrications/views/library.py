"""The library of fabrications, and the page of one."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString

from agents.features.fabrications.actions.decisions import (
    reinstate_fabrication,
    retire_fabrication,
    share_version,
)
from agents.features.fabrications.actions.jobs import dismiss_notice, try_version
from agents.features.fabrications.definitions import Definition, patch_between
from agents.features.fabrications.models import FabricationVersion
from agents.features.fabrications.notices import open_jobs
from agents.features.fabrications.queries import (
    FabricationOverview,
    approved_definitions,
    fabrications_for,
    get_overview,
    may_add_tools,
    overview_of,
    versions_for,
    why_not_decide,
)
from agents.features.fabrications.tool_files import exported
from agents.models import Role
from agents.queries.access import repositories_for
from agents.refusals import NothingToExport
from agents.web.refused import form_target, go_back, page, person
from agents.web.rendering.diffs import show_diff
from agents.web.rendering.syntax import Highlighter

_PER_PAGE = 50
_TRIALS_SHOWN = 3


@page
def library(request: HttpRequest) -> HttpResponse:
    user, search = person(request), request.GET.get("q", "").replace("\0", "")[:200]
    tools = fabrications_for(user)
    for word in search.split()[:10]:
        described = versions_for(user).filter(description__icontains=word)
        tools = tools.filter(Q(name__icontains=word) | Q(pk__in=described.values("fabrication")))
    listed = Paginator(tools, _PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": listed,
        "tools": [overview_of(each) for each in listed],
        "search": search,
        "has_approved": versions_for(user)
        .filter(status=FabricationVersion.Status.APPROVED)
        .exists(),
        "jobs": open_jobs(user),
        "may_add": may_add_tools(user),
    }
    return render(request, "fabrications/library.html", context)


@page
def tool_page(request: HttpRequest, fabrication_id: int, number: int | None = None) -> HttpResponse:
    overview = get_overview(person(request), fabrication_id)
    context = review_of_version(request, overview, overview.version(number))
    return render(request, "fabrications/tool.html", context | {"back": request.path})


def review_of_version(
    request: HttpRequest, overview: FabricationOverview, version: FabricationVersion
) -> dict[str, Any]:
    """The context of a version's review, which the site and the admin both show."""
    user, highlighter = person(request), Highlighter()
    listings = {
        path: [SafeString(line) for line in highlighter.lines(path, text[:-1].split("\n"))]
        for path, text in version.definition.files.items()
        if path != "description.txt"
    }
    before = overview.compared_with(version)
    return {
        "overview": overview,
        "version": version,
        "listings": listings,
        "before": before,
        "diff": before and show_diff(patch_between(before.definition, version.definition)),
        "maintained": repositories_for(user, Role.MAINTAINER),
        "usable_versions": [each for each in overview.versions if not each.is_withdrawn],
        "may_decide": not why_not_decide(user, version, approving=False),
        "cannot_approve": why_not_decide(user, version, approving=True),
        "may_share": not why_not_decide(user, version, approving=True, all_repositories=True),
        "trials": version.trials.select_related("task__submitter")[:_TRIALS_SHOWN],
    }


@page
def export(request: HttpRequest, fabrication_id: int = 0, number: int = 0) -> HttpResponse:
    if fabrication_id:
        version = get_overview(person(request), fabrication_id).version(number)
        return download([version.definition])
    return download(approved_definitions(fabrications_for(person(request))))


def download(definitions: list[Definition]) -> HttpResponse:
    if not definitions:
        raise NothingToExport(
            "none of these tools is approved. A maintainer must approve one first."
        )
    name, content = exported(definitions)
    kind = "application/zip" if name.endswith(".zip") else "application/yaml; charset=utf-8"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, kind, headers=headers)


@form_target
def try_it(request: HttpRequest, fabrication_id: int, number: int) -> HttpResponse:
    try_version(person(request), fabrication_id, number, request.POST.get("text", ""))
    return go_back(request)


@form_target
def share(request: HttpRequest, fabrication_id: int, number: int) -> HttpResponse:
    share_version(person(request), fabrication_id, number)
    messages.success(request, "Approved for all repositories.")
    return go_back(request)


@form_target
def retire(request: HttpRequest, fabrication_id: int, number: int | None = None) -> HttpResponse:
    retire_fabrication(person(request), fabrication_id, number)
    what = f"Version {number}" if number else "Every version"
    messages.success(request, f"{what} is retired: no task can call it any more.")
    return go_back(request)


@form_target
def reinstate(
    request: HttpRequest, fabrication_id: int, suspension_id: int | None = None
) -> HttpResponse:
    reinstate_fabrication(person(request), fabrication_id, suspension_id)
    messages.success(request, "Reinstated: coders have it again there.")
    return go_back(request)


@form_target
def dismiss(request: HttpRequest, **notice: int) -> HttpResponse:
    dismiss_notice(person(request), **notice)
    return go_back(request)
