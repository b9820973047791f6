"""The pages that list and compare checkpoints, and restore, rewind or fork from one."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.actions.time_travel import fork_task, restore_files, rewind_task, why_not_restore
from agents.faults import Fault
from agents.models import Role, Task
from agents.queries import checkpoints
from agents.queries.access import get_task, may_control, role_in
from agents.queries.coders import offered_agents
from agents.queries.forks import sides_of
from agents.queries.history import checkpoints_of
from agents.queries.paging import KeysFirstPaginator
from agents.queries.threads import other_task_at_work
from agents.refusals import NotFound
from agents.web.forms import CheckpointChoice
from agents.web.refused import form_target, page, person
from agents.web.rendering.conversations import turns_of
from checkpoints.models import Checkpoint

CHECKPOINTS_PER_PAGE = 100


@page
def checkpoints_page(request: HttpRequest, task_id: int) -> HttpResponse:
    user = person(request)
    task = get_task(user, task_id)
    choice = CheckpointChoice(request.GET)
    if not choice.is_valid():
        raise NotFound(f"Task #{task.pk} has no such checkpoint: pick one from its list.")
    at, against = (
        checkpoints.get_checkpoint(task, number) if number else None
        for number in (choice.cleaned_data["at"], choice.cleaned_data["against"])
    )
    context: dict[str, Any] = {"task": task}
    if at := at or checkpoints_of(task).last():
        context |= checkpoint_context(user, task, at, against) | {
            "listed": _listed(task, at, request.GET.get("page")),
            "current": checkpoints.current_checkpoint_ids(task),
            "against": against,
            "back": f"{request.path}?at={at.pk}",
        }
    return render(request, "checkpoints/checkpoints.html", context)


def _listed(task: Task, at: Checkpoint, number: str | None) -> Page:
    """Return the requested page of checkpoints, or else the page that holds this one."""
    every = checkpoints_of(task)
    holding = every.filter(pk__lt=at.pk).count() // CHECKPOINTS_PER_PAGE + 1
    return KeysFirstPaginator(every, CHECKPOINTS_PER_PAGE).get_page(number or holding)


def checkpoint_context(
    user: User, task: Task, checkpoint: Checkpoint, against: Checkpoint | None = None
) -> dict[str, Any]:
    old, new = against or checkpoints.previous_checkpoint(checkpoint), checkpoint
    if old and old.pk > new.pk:
        old, new = new, old
    try:
        patch, problem = checkpoints.checkpoint_diff(task, old, new) if old else "", ""
    except Fault as fault:
        patch, problem = "", str(fault)
    conversation = checkpoints.conversation_at(checkpoint)
    return {
        "task": task,
        "checkpoint": checkpoint,
        "old": old,
        "new": new,
        "patch": patch,
        "problem": problem,
        "speaker": conversation.role if conversation else "",
        "turns": turns_of(conversation) if conversation else [],
        "may_control": may_control(user, task),
        "cannot_restore": why_not_restore(task),
        "at_work": other_task_at_work(task),
        "agents": offered_agents([task.repository]),
        "may_fork": role_in(user, task.repository) >= Role.DEVELOPER,
    }


@page
def compare(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_task(person(request), task_id)
    return render(request, "checkpoints/compare.html", {"task": task, "sides": sides_of(task)})


@form_target
def restore(request: HttpRequest, task_id: int, checkpoint_id: int) -> HttpResponse:
    task = restore_files(person(request), task_id, checkpoint_id)
    messages.success(request, f"Restored the files of checkpoint {checkpoint_id}.")
    return redirect(task)


@form_target
def rewind(request: HttpRequest, task_id: int, checkpoint_id: int) -> HttpResponse:
    task = rewind_task(person(request), task_id, checkpoint_id, request.POST.get("note", ""))
    messages.success(request, f"Rewound to checkpoint {checkpoint_id}.")
    return redirect(task)


@form_target
def fork(request: HttpRequest, task_id: int, checkpoint_id: int) -> HttpResponse:
    chosen = {name: request.POST.get(name, "") for name in ("note", "model", "agent")}
    return redirect(fork_task(person(request), task_id, checkpoint_id, **chosen))
