"""The pages on which people work on a task's branch themselves."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.actions.bases import update_from_base
from agents.actions.hand_edits import LARGEST_EDIT_BYTES, edit_file, editable_text, upload_patch
from agents.faults import Fault
from agents.queries.deciding import why_not_decide
from agents.queries.reviews import get_approval
from agents.refusals import Refusal
from agents.web.refused import form_target, go_back, page, person


@form_target
def update(request: HttpRequest, task_id: int) -> HttpResponse:
    task = update_from_base(person(request), task_id)
    return go_back(request) if task.pk == task_id else redirect(task)


@page
def editor(request: HttpRequest, approval_id: int) -> HttpResponse:
    """Choose a file or a patch, edit the file, and save. A refusal keeps the text in the page."""
    user, posted = person(request), request.POST
    approval = get_approval(user, approval_id)
    path = posted.get("path", request.GET.get("path", ""))
    context: dict[str, Any] = {
        "approval": approval,
        "task": approval.task,
        "path": path,
        "text": posted.get("text"),
        "tree": posted.get("tree", approval.tree),
        "may_edit": approval.is_undecided and not why_not_decide(user, approval, approving=False),
    }
    try:
        if request.method == "POST":
            _save(request, approval_id)
            messages.success(request, "Your edit is saved, and the change is checked again.")
            return redirect(approval.gated_task)
        if path:
            context["text"] = editable_text(user, approval_id, path)
    except (Refusal, Fault) as refusal:
        status = getattr(refusal, "status", 503)
        return render(request, "approvals/edit.html", context | {"problem": refusal}, status=status)
    return render(request, "approvals/edit.html", context)


def _save(request: HttpRequest, approval_id: int) -> None:
    user, posted = person(request), request.POST
    tree = posted.get("tree", "")
    if "text" in posted:
        edit_file(user, approval_id, tree=tree, path=posted.get("path", ""), text=posted["text"])
    elif files := request.FILES.getlist("patch"):
        upload_patch(user, approval_id, tree=tree, patch=files[0].read(LARGEST_EDIT_BYTES + 1))
    else:
        raise Refusal("No patch was sent: choose its file first.")
