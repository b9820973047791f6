"""The task list and its chat box."""

from contextlib import suppress
from hashlib import sha256
from typing import Any
from uuid import uuid4

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.actions.choosing import default_repository, usable_repositories
from agents.actions.submit import start_demo, submit_task
from agents.faults import Fault
from agents.flow.table import Intent
from agents.models import Role
from agents.queries.access import repositories_for, role_in
from agents.queries.allow_list import allow_list
from agents.queries.bases import offered_bases
from agents.queries.coders import offered_agents
from agents.queries.overview import note_waiting_changes, tasks_by_urgency
from agents.queries.paging import KeysFirstPaginator
from agents.queries.setup import what_is_lacking
from agents.queries.threads import note_latest
from agents.text.attachment_references import with_references
from agents.web.forms import TaskFilter
from agents.web.refused import form_target, page, person
from agents.web.uploads import uploaded_files

TASKS_PER_PAGE = 25


@page
def home(request: HttpRequest) -> HttpResponse:
    user = person(request)
    default, allowed = default_repository(user), allow_list()
    repositories = usable_repositories(user, allowed)
    context = {
        "default_repository": default if default in repositories else None,
        "repositories": repositories,
        "agents": offered_agents(repositories),
        "allow_list": allowed,
        "lacking": what_is_lacking(user) if user.is_superuser else "",
        "may_try_demo": role_in(user, None) >= Role.DEVELOPER,
        "idempotency_key": uuid4().hex,
        "answer": request.session.pop("answer", None),
    }
    return render(request, "tasks/home.html", context | _listing(request))


@page
def live_list(request: HttpRequest) -> HttpResponse:
    return render(request, "tasks/list.html", _listing(request))


@page
def base_options(request: HttpRequest) -> HttpResponse:
    """The picker's branches and tags. They load on demand, since a server may be slow to list."""
    user, name = person(request), request.GET.get("repo", "")
    default, usable = default_repository(user), usable_repositories(user, allow_list())
    chosen = [each for each in usable if (each.name == name if name else each == default)]
    bases = []
    with suppress(Fault):  # Sending the task says what is wrong with the repository.
        bases = offered_bases(chosen[0]) if chosen else []
    return render(request, "tasks/bases.html", {"bases": bases})


def _listing(request: HttpRequest) -> dict[str, Any]:
    user = person(request)
    form = TaskFilter(request.GET, repositories_for(user))
    tasks = KeysFirstPaginator(tasks_by_urgency(user, **form.chosen), TASKS_PER_PAGE)
    shown = tasks.get_page(request.GET.get("page"))
    note_latest(shown)
    note_waiting_changes(shown)
    return {
        "form": form,
        "tasks": shown,
        "may_submit": repositories_for(user, Role.DEVELOPER).exists(),
        "has_no_role": not (shown or role_in(user, None) or repositories_for(user).exists()),
    }


@form_target
def submit(request: HttpRequest) -> HttpResponse:
    text, repo = request.POST.get("text", ""), request.POST.get("repo", "")
    key, base = request.POST.get("idempotency_key", ""), request.POST.get("base", "")
    agent, files = request.POST.get("agent", ""), uploaded_files(request)
    review = request.POST.get("review", "").strip()
    route = request.POST.get("route", "")
    sent = repr((key, repo, base, review, agent, route, with_references(text, files)))
    submission = submit_task(
        person(request),
        text,
        repo=repo,
        base=base,
        review=review,
        agent=agent,
        route=route,
        approve_plan="approve_plan" in request.POST,
        attachments=files,
        # The Back button can bring back a used form. With new text, it must start a new task.
        idempotency_key=key and sha256(sent.encode()).hexdigest(),
    )
    if submission.task and submission.intent not in (Intent.STATUS, Intent.RESUME):
        return redirect(submission.task)
    request.session["answer"] = {
        "asked": text,
        "text": submission.answer,
        "task_id": submission.task.pk if submission.task else None,
    }
    return redirect("home")


@form_target
def demo(request: HttpRequest) -> HttpResponse:
    return redirect(start_demo(person(request)))
