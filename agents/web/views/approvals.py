"""The review page: its diff, its comments and its decision."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.comments import add_comment, delete_comment, edit_comment
from agents.actions.hunk_tests import ask_for_tests
from agents.faults import Fault
from agents.queries.reviews import diff_since, get_any_approval, get_approval, last_reviewed
from agents.refusals import NotFound, Refusal
from agents.web.refused import form_target, go_back, page, person
from agents.web.rendering.diffs import show_diff, show_more
from agents.web.reviewing import LAYOUT_COOKIE, comments_of, keep_edited_message, wants_split
from agents.web.stacks import foremost_approval
from agents.web.uploads import uploaded_files

_A_YEAR_IN_SECONDS = 365 * 24 * 3600


@page
def approval_page(request: HttpRequest, approval_id: int) -> HttpResponse:
    approval = get_any_approval(person(request), approval_id)
    if approval.kind:
        return redirect(approval.subject)
    if approval.is_undecided:
        task = approval.gated_task
        query = "" if approval == foremost_approval(task) else f"?change={approval.pk}"
        return redirect(task.get_absolute_url() + query)
    return render(request, "approvals/approval.html", {"approval": approval, "task": approval.task})


@page
def files(request: HttpRequest, approval_id: int) -> HttpResponse:
    """The diff in another layout, `since` the last review, or more of one `file`."""
    user, split = person(request), wants_split(request)
    approval = get_approval(user, approval_id)
    last = last_reviewed(user, approval)
    since = last if request.GET.get("since") else None
    patch = diff_since(since, approval) if since else approval.diff
    if "file" in request.GET:
        number, start = _number(request.GET["file"]), _number(request.GET.get("start", "0"))
        diff = show_more(patch, number, start, split=split)
        if not diff.files:
            raise NotFound(f"This diff has no file {number}.")
    else:
        diff = show_diff(patch, split=split, whole=False)
    review = comments_of(user, approval) | {"diff": diff, "split": split, "last_reviewed": last}
    context = {"approval": approval, "task": approval.task, "review": review, "since": since}
    response = render(request, "approvals/files.html", context)
    if "layout" in request.GET:
        layout = "split" if split else "unified"
        response.set_cookie(
            LAYOUT_COOKIE,
            layout,
            _A_YEAR_IN_SECONDS,
            secure=request.is_secure(),
            httponly=True,
            samesite="Lax",
        )
    return response


@page
def marks(request: HttpRequest, approval_id: int) -> HttpResponse:
    """Which hunks the tests check. A page asks for this until none is pending."""
    approval = get_approval(person(request), approval_id)
    context = {"approval": approval, "review": comments_of(person(request), approval)}
    # Only this answer is live. A task's next review must not lend its marks to the one on screen.
    return render(request, "approvals/marks.html", context | {"is_polled": True})


@require_POST
def new_comment(request: HttpRequest, approval_id: int) -> HttpResponse:
    def add() -> None:
        named: dict[str, Any] = {name: request.POST.get(name, "") for name in ("side", "text")}
        path = unquote(request.POST.get("path", ""))
        line = _number(request.POST.get("line", ""))
        add_comment(person(request), approval_id, path=path, line=line, **named)

    return _comments_after(add, request, approval_id)


@require_POST
def change_comment(request: HttpRequest, approval_id: int, comment_id: int) -> HttpResponse:
    def change() -> None:
        if "delete" in request.POST:
            delete_comment(person(request), approval_id, comment_id)
        else:
            edit_comment(person(request), approval_id, comment_id, request.POST.get("text", ""))

    return _comments_after(change, request, approval_id)


def _comments_after(change: Callable[[], None], request: HttpRequest, pk: int) -> HttpResponse:
    """Apply a change and render the comments. A refusal is plain text, for the page's script."""
    try:
        change()
    except (Refusal, Fault) as refusal:
        status = getattr(refusal, "status", 503)
        return HttpResponse(str(refusal), "text/plain; charset=utf-8", status=status)
    approval = get_approval(person(request), pk)
    context = {"approval": approval, "review": comments_of(person(request), approval)}
    return render(request, "approvals/comments.html", context)


def _number(text: str) -> int:
    try:
        return forms.IntegerField(min_value=0).clean(text)
    except forms.ValidationError:
        raise Refusal("A file or a line is named by its number, such as 12.") from None


@form_target
def decide(request: HttpRequest, approval_id: int) -> HttpResponse:
    said = decide_as_posted(request, approval_id)
    task = get_any_approval(person(request), approval_id).task
    # The task page already shows the decision.
    if not task or request.POST.get("back") != task.get_absolute_url():
        messages.success(request, said)
    return go_back(request)


def decide_as_posted(request: HttpRequest, approval_id: int) -> str:
    """Returns what was decided, in words. With `trees`, the lowest changes are approved."""
    decision, message = request.POST.get("decision"), request.POST.get("message")
    try:
        files = uploaded_files(request)
        # With files, an approval is refused below.
        if (trees := request.POST.get("trees", "").split()) and not files:
            approved = approve_changes(
                person(request),
                get_approval(person(request), approval_id).gated_task.pk,
                trees,
                comment=request.POST.get("comment", ""),
                messages={} if message is None else {approval_id: message},
            )
            return f"Approved: {'; '.join(each.title for each in approved)}"
        if decision == "tests":
            comment = request.POST.get("comment", "")
            approval = ask_for_tests(
                person(request), approval_id, comment=comment, attachments=files
            )
            return f"Asked for tests: {approval.title}"
        if not trees and decision not in ("approve", "approve_for_all", "rework", "reject"):
            raise Refusal("No decision was made: approve, request changes or reject.")
        approval = decide_approval(
            person(request),
            approval_id,
            approved=decision in ("approve", "approve_for_all"),
            all_repositories=decision == "approve_for_all",
            rework=decision == "rework",
            comment=request.POST.get("comment", ""),
            message=message if decision == "approve" else None,
            attachments=files,
        )
        return f"{approval.get_state_display()}: {approval.title}"
    except (Refusal, Fault) as refusal:
        if message is not None:
            approval = get_approval(person(request), approval_id)
            keep_edited_message(request, approval, message, form_remains=type(refusal) is Refusal)
        raise
