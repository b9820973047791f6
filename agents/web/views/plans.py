"""Changing a plan: all of it at its gate, and later an item's verify command.

The editor leaves the plan as it is until the edits are approved. Each of its buttons keeps the
edits in the session and redirects, so they outlast Back and a reload.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from agents.actions.control import correct_verify_command
from agents.actions.plans import approve_edited_plan
from agents.flow.plan_limits import ITEM_FIELDS, MOST_ITEMS
from agents.known_secrets import known_secrets, without_secrets
from agents.models import Approval
from agents.queries.access import get_task, require_control
from agents.queries.deciding import why_not_decide
from agents.queries.plans import get_plan_approval, open_items
from agents.queries.status import correctable_item, todo_items
from agents.refusals import Conflict, Forbidden, Refusal
from agents.web.merging import MergingForm, locked_if_sent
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
    request: HttpRequest,
    approval_id: int,
    template: str,
    context: Mapping[str, Any],
    go_on: Callable[[], HttpResponse] | None = None,
) -> HttpResponse:
    """Serve the editor, on the site or in the admin.

    `context` names the page to go `back` to, which also follows an approval unless `go_on` does.
    """
    user = person(request)
    approval = get_plan_approval(user, approval_id)
    task, button = approval.gated_task, request.POST.get("do", "")
    key = f"plan_edits:{task.pk}"
    refusal: Refusal | None = None
    if request.method != "POST":
        if reason := why_not_decide(user, approval, approving=True):
            raise Forbidden(reason)
        edits = request.session.get(key)
        if approval.state != Approval.State.PENDING:
            if not edits or edits["approval"] != approval.pk:
                return redirect("approval", approval.pk)
            refusal = Conflict("This plan no longer waits. If its task is stopped, resume it.")
        elif not edits or edits["plan"] != approval.summary:
            edits = {"rows": [asdict(Row(item.content)) for item in open_items(task)]}
    elif button == "discard":
        request.session.pop(key, None)
        return redirect(context["back"])
    else:
        rows = _posted_rows(request.POST)
        edits = request.session[key] = {
            "approval": approval.pk,
            "plan": approval.summary,  # After a stop and a resume, another approval has the same.
            "focus": _rearrange(rows, button),
            "rows": [asdict(row) for row in rows],
            "comment": without_secrets(request.POST.get("comment", "")),
        }
        if button != "approve":
            return redirect(request.get_full_path())
        try:
            items = [row.content for row in rows if not row.removed]
            approval = approve_edited_plan(user, approval_id, items, edits["comment"])
        except Refusal as error:
            refusal = error
        else:
            del request.session[key]
            messages.success(request, f"Approved: {approval.title}")
            return go_on() if go_on else redirect(context["back"])
    rows = [Row(**row) for row in edits["rows"]]
    numbers = iter(range(1, len(rows) + 1))
    state = {
        "approval": approval,
        "task": task,
        "done": todo_items(task)[: task.cursor.item],
        "rows": [(None if row.removed else next(numbers), row) for row in rows],
        "has_room": sum(not row.removed for row in rows) < MOST_ITEMS,
        "comment": edits.get("comment", ""),
        "focus": edits.get("focus", ""),
        "refusal": refusal,
    }
    return render(request, template, {**context, **state}, status=getattr(refusal, "status", 200))


def _posted_rows(posted: QueryDict) -> list[Row]:
    columns = zip_longest(*(posted.getlist(name) for name in ITEM_FIELDS), fillvalue="")
    removed, masked = posted.getlist("removed"), known_secrets().masked
    return [
        Row(dict(zip(ITEM_FIELDS, map(masked, values), strict=True)), str(index) in removed)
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


class VerifyForm(MergingForm):
    verify = forms.CharField(
        label="Verify command",
        required=False,
        widget=forms.Textarea({"rows": 3, "class": "code", "spellcheck": "false"}),
        help_text="It must succeed once the item is done. Leave it empty to have none. "
        "Changing it counts as steering.",
    )


@page
def verify_command(request: HttpRequest, task_id: int, index: int) -> HttpResponse:
    user = person(request)
    require_control(user, task_id)
    with locked_if_sent(request):
        task = get_task(user, task_id)
        item = correctable_item(task, index)
        form = VerifyForm(request.POST or None, initial={"verify": item.verify})
        if form.is_valid():
            try:
                if form.has_changed():
                    correct_verify_command(user, task_id, index, form.cleaned_data["verify"])
                    messages.success(request, "The verify command is changed.")
                return redirect(task)
            except Refusal as refusal:
                form.add_error("verify", str(refusal))
    context = {"task": task, "item": item, "form": form}
    return render(request, "tasks/verify.html", context, status=400 if form.errors else 200)
