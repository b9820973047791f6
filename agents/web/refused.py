"""Showing a person why their request was refused, without losing what they typed."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render, resolve_url
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from agents.faults import Fault
from agents.known_secrets import without_secrets
from agents.refusals import Ambiguous, NotFound, Refusal
from agents.web.drafts import accept_drafts, keep_drafts

View = Callable[..., HttpResponse]

_SESSION_KEY = "refused"
_ATTACH_AGAIN = " Choose the files again too."
_WORDS = ("text", "comment", "note")
_CHOICES = ("model", "agent", "repo", "base", "review", "route", "approve_plan")


def person(request: HttpRequest) -> User:
    return cast(User, request.user)  # LoginRequiredMiddleware lets nobody else through.


def page(view: View) -> View:
    """Decorate a view so that a Refusal or Fault is shown as an error page."""

    @wraps(view)
    def show(request: HttpRequest, **arguments: Any) -> HttpResponse:
        try:
            return view(request, **arguments)
        except Refusal as refusal:
            return render(request, "refused.html", {"sentence": refusal}, status=refusal.status)
        except Fault as fault:
            return render(request, "refused.html", {"sentence": fault}, status=503)

    return never_cache(show)


def form_target(view: View) -> View:
    """Decorate a POST view so that a refusal returns to the form, with what was typed in it."""

    @wraps(view)
    def receive(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if request.method != "POST":  # Signing in leads here, if a form outlived its session.
            messages.warning(request, "Nothing was sent: go back to the form and send it again.")
            return redirect("home")
        if is_sent_by_script(request):
            return _answer_script(view, request, arguments)
        try:
            return view(request, **arguments)
        except (Refusal, Fault) as refusal:
            keep_drafts(request)
            # Without arguments, what is missing was named in the form, whose page is still there.
            if isinstance(refusal, NotFound) and arguments:
                context = {"sentence": refusal, "words": _typed(request)}
                return render(request, "refused.html", context, status=refusal.status)
            response = go_back(request)
            request.session[_SESSION_KEY] = {
                "page": urlsplit(response["Location"]).path,
                "action": request.path,
                "sentence": f"{refusal}{_ATTACH_AGAIN * ('attachments' in request.FILES)}",
                "words": _typed(request),
                # After any other refusal, the form may no longer be there to hold the words.
                "form_remains": type(refusal) in (Refusal, Ambiguous, NotFound),
                **{name: without_secrets(request.POST.get(name, "")) for name in _CHOICES},
            }
            return response

    return receive


def is_sent_by_script(request: HttpRequest) -> bool:
    """A page sends a form with files itself, and stays as it is after a refusal."""
    return request.method == "POST" and request.headers.get("Accept") == "application/json"


def _answer_script(view: View, request: HttpRequest, arguments: dict[str, Any]) -> HttpResponse:
    try:
        response = JsonResponse({"location": view(request, **arguments)["Location"]})
    except (Refusal, Fault) as refusal:
        return JsonResponse({"detail": str(refusal)})  # Like a refused form's page, it is no error.
    return accept_drafts(request, response)


def _typed(request: HttpRequest) -> str:
    return without_secrets("".join(request.POST.get(name, "") for name in _WORDS))


def go_back(request: HttpRequest) -> HttpResponse:
    """Redirect to the page named by the form's `back` field, which may be an admin page."""
    return redirect(own_page(request.POST.get("back", "")))


def own_page(named: str) -> str:
    """Return the address if it is on this site, and otherwise that of the home page."""
    is_ours = named.startswith("/") and url_has_allowed_host_and_scheme(named, allowed_hosts=None)
    return named if is_ours else resolve_url("home")


def back_from_fix(request: HttpRequest) -> HttpResponse | None:
    """After saving, return to the failed task that sent the user here, if one did."""
    if "next" not in request.GET:
        return None
    messages.success(request, "Saved. Resume the task to try again.")
    return redirect(own_page(request.GET["next"]))


def take_refusal(request: HttpRequest) -> dict[str, Any] | None:
    if request.session.get(_SESSION_KEY, {}).get("page") == request.path:
        return request.session.pop(_SESSION_KEY)
    return None
