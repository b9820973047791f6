"""The plan editor. The form holds the whole draft, and nothing is stored until it is approved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from agents.actions.plans import approve_edited_plan
from agents.flow.plan_limits import ITEM_FIELDS, MOST_ITEMS
from agents.models import Approval
from agents.queries.deciding import why_not_decide
from agents.queries.plans import get_plan_approval, open_items
from agents.queries.status import todo_items
from agents.refusals import Forbidden, Refusal
from agents.web.refused import page, person

_BUTTON = re.compile(r"(up|down|remove|keep)-([0-9]{1,4})")


@dataclass
class Row:
    content: dict[str, str] = field(default_factory=dict)
    removed: bool = False  # A removed row stays in the form, so that it can be restored.


@page
def plan_editor(request: HttpRequest, approval_id: int) -> HttpResponse:
    back = get_plan_approval(person(request), approval_id).gated_task.get_absolute_url()
    return edit_plan(request, approval_id, "approvals/plan_editor.html", {"back": back})


def edit_plan(
    request: HttpRequest, approval_id: int, template: str, context: Mapping[str, Any]
) -> HttpResponse:
    """Serve the editor, on the site or in the admin. `context` names the page to go `back` to."""
    user = person(request)
    approval = get_plan_approval(user, approval_id)
    task, comment = approval.gated_task, request.POST.get("comment", "")
    focus, refusal = "", None
    if request.method != "POST":
        if reason := why_not_decide(user, approval, approving=True):
            raise Forbidden(reason)
        if approval.state != Approval.State.PENDING:
            return redirect("approval", approval.pk)
        rows = [Row(item.content) for item in open_items(task)]
    elif (button := request.POST.get("do", "")) != "approve":
        rows = _posted_rows(request.POST)
        focus = _rearrange(rows, button)
    else:
        rows = _posted_rows(request.POST)
        try:
            items = [row.content for row in rows if not row.removed]
            approval = approve_edited_plan(user, approval_id, items, comment)
        except Refusal as error:
            refusal = error
        else:
            messages.success(request, f"Approved: {approval.title}")
            return redirect(context["back"])
    numbers = iter(range(1, len(rows) + 1))
    state = {
        "approval": approval,
        "task": task,
        "done": todo_items(task)[: task.cursor.item],
        "rows": [(None if row.removed else next(numbers), row) for row in rows],
        "has_room": sum(not row.removed for row in rows) < MOST_ITEMS,
        "comment": comment,
        "focus": focus,
        "refusal": refusal,
    }
    return render(request, template, {**context, **state}, status=getattr(refusal, "status", 200))


def _posted_rows(posted: QueryDict) -> list[Row]:
    columns = zip_longest(*(posted.getlist(name) for name in ITEM_FIELDS), fillvalue="")
    removed = posted.getlist("removed")
    return [
        Row(dict(zip(ITEM_FIELDS, values, strict=True)), str(index) in removed)
        for index, values in enumerate(columns)
    ]


def _rearrange(rows: list[Row], button: str) -> str:
    """Apply a button to the rows, and return the control to focus, so that Enter repeats it."""
    if button == "add":
        rows.append(Row())
        return f"description-{len(rows) - 1}"
    pressed = _BUTTON.fullmatch(button)
    if not pressed or (index := int(pressed[2])) >= len(rows):
        return ""
    verb = pressed[1]
    if verb in ("remove", "keep"):
        rows[index].removed = verb == "remove"
        return f"{'keep' if verb == 'remove' else 'remove'}-{index}"
    beyond = range(index - 1, -1, -1) if verb == "up" else range(index + 1, len(rows))
    other = next((each for each in beyond if not rows[each].removed), index)
    rows[index], rows[other] = rows[other], rows[index]
    return f"{verb}-{other}"
