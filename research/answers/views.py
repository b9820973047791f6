from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.safestring import SafeString

from agents.refusals import Refusal
from agents.web.refused import form_target, page, person
from agents.web.rendering.syntax import Highlighter
from research.answers.coding import start_coding
from research.answers.excerpts import PAGE_LINES, excerpt_of


@page
def source_page(request: HttpRequest, task_id: int, path: str) -> HttpResponse:
    lines, start = request.GET.get("lines", ""), request.GET.get("start", "")
    excerpt = excerpt_of(person(request), task_id, path, lines, start)
    painted = Highlighter().lines(path, excerpt.lines)
    context = {
        "task": excerpt.task,
        "excerpt": excerpt,
        "cited": lines,
        "earlier": max(1, excerpt.start - PAGE_LINES),
        "rows": [
            (str(number), SafeString(html), number in excerpt.marked)
            for number, html in enumerate(painted, excerpt.start)
        ],
    }
    return render(request, "answers/source.html", context)


@form_target
def code(request: HttpRequest, task_id: int, answer_id: int) -> HttpResponse:
    if request.FILES:
        raise Refusal("New files go only with a question. The coding task gets the earlier ones.")
    task, _ = start_coding(person(request), task_id, answer_id, request.POST.get("text", ""))
    return redirect(task)
