"""The live task page, and its controls."""

from typing import Any
from zlib import crc32

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.actions.branch_reviews import address_findings
from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.questions import answer_question, pass_on_question
from agents.flow.table import Phase
from agents.models import Approval, Role, Task
from agents.queries.access import get_task, may_control, role_in
from agents.queries.activity import STAGES, work_in
from agents.queries.attachments import attached_by_people
from agents.queries.branch_reviews import report_of
from agents.queries.results import result_of
from agents.queries.status import feature_status, still_waits, todo_items
from agents.queries.threads import ENDED, thread_of
from agents.refusals import Refusal
from agents.web.forms import TimelinePage
from agents.web.refused import form_target, go_back, page, person
from agents.web.remedies import fixes_for
from agents.web.stacks import chosen_in_stack
from agents.web.uploads import uploaded_files

EVENTS_SHOWN = 300
_LISTED = ("task", "type", "title", "state", "commit", "pushed_to")


@page
def task_page(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_task(person(request), task_id)
    return render(request, "tasks/task.html", _state(request, task) | _timeline(request, task))


@page
def earlier_lines(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_task(person(request), task_id)
    return render(request, "tasks/events.html", _timeline(request, task))


def _timeline(request: HttpRequest, task: Task) -> dict[str, Any]:
    """Return the latest page of the timeline, or the page before the event named by `before`."""
    form = TimelinePage(request.GET)
    before = form.cleaned_data["before"] if form.is_valid() else None
    # The WebSocket continues from `last`, so it delivers any event written after this point.
    last = min(before - 1, task.last_seq) if before else task.last_seq
    earlier = max(last - EVENTS_SHOWN, 0)
    return {
        "events": task.events.filter(seq__gt=earlier, seq__lte=last),
        "earlier_events": earlier,
        "last_event": last,
        "events_per_page": EVENTS_SHOWN,
    }


@page
def live_parts(request: HttpRequest, task_id: int) -> HttpResponse:
    """The parts of the page that change. The panel is left out if the browser already has it."""
    state = _state(request, get_task(person(request), task_id))
    has_panel = request.GET.get("panel") == state["panel"]
    return render(request, "tasks/live.html", state | {"has_panel": has_panel})


def _state(request: HttpRequest, task: Task) -> dict[str, Any]:
    user = person(request)
    chosen, thread = chosen_in_stack(request, user, task), list(thread_of(task))
    attached = list(attached_by_people(task))
    return {
        "task": task,
        "attached_images": [each for each in attached if each.is_image],
        "attached_texts": [each for each in attached if not each.is_image],
        "back": task.get_absolute_url(),
        **chosen,
        "panel": chosen["review_key"] or _panel_name(task),
        "work": work_in(task),
        "stages": STAGES,
        "items": todo_items(task),
        "approvals": task.approvals.exclude(type=Approval.Type.REVIEW).only(*_LISTED),
        "forks": task.forks.only("forked_from", "model"),
        "thread": thread if len(thread) > 1 else [],
        "at_work": next((t for t in thread if t != task and t.phase not in ENDED), None),
        "result": result_of(task),
        "report": report_of(task),
        "may_control": may_control(user, task),
        "may_configure": user.is_staff and role_in(user, task.repository) >= Role.MAINTAINER,
        "fixes": fixes_for(user, task) if task.phase == Phase.FAILED else None,
    }


def _panel_name(task: Task) -> str:
    """Return a key that changes whenever the panel at the top of the page does."""
    if task.is_running:
        return "none"
    said = f"{task.question_key}{task.error}{task.answer}{feature_status(task)}"
    said += str(task.head_id) if task.review_verdict else ""  # Two reports may conclude alike.
    return f"{task.phase}-{crc32(said.encode())}"


@form_target
def stop(request: HttpRequest, task_id: int) -> HttpResponse:
    stop_task(person(request), task_id)
    return go_back(request)


@form_target
def resume(request: HttpRequest, task_id: int) -> HttpResponse:
    # Resume is offered only after a stop or a failure, so it answers no question.
    own = {name: request.POST.get(name) for name in ("model", "agent")}
    _say_if_waiting(request, resume_task(person(request), task_id, seen="", **own))
    return go_back(request)


@form_target
def answer(request: HttpRequest, task_id: int) -> HttpResponse:
    _say_if_waiting(request, answer_as_posted(request, task_id))
    return go_back(request)


def answer_as_posted(request: HttpRequest, task_id: int) -> Task:
    user, posted = person(request), request.POST
    key = posted.get("question", "")
    if "leave" in posted:
        if request.FILES:
            raise Refusal("Files go to the agent only with an answer: answer, or remove them.")
        return pass_on_question(user, task_id, key)
    text, choice = posted.get("text", ""), posted.get("choice", "")
    return answer_question(user, task_id, key, text, choice, uploaded_files(request))


@form_target
def message(request: HttpRequest, task_id: int) -> HttpResponse:
    text, seen = request.POST.get("text", ""), request.POST.get("question")
    task = send_message(
        person(request), task_id, text, seen=seen, attachments=uploaded_files(request)
    )
    if task.is_halted:
        messages.info(request, "The agent will get your message once the task is resumed.")
    _say_if_waiting(request, task)
    return go_back(request) if task.pk == task_id else redirect(task)


@form_target
def fix(request: HttpRequest, task_id: int) -> HttpResponse:
    """The button beside one finding sends it as `only`."""
    chosen = request.POST.getlist("only") or request.POST.getlist("findings")
    ids = [int(each) for each in chosen if each.isdecimal() and len(each) < 10]
    return redirect(address_findings(person(request), task_id, ids, request.POST.get("note", "")))


def _say_if_waiting(request: HttpRequest, task: Task) -> None:
    if task.phase == Phase.WAITING_FOR_INPUT:
        messages.warning(request, still_waits(task))
