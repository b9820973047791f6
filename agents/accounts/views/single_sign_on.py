from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.accounts.actions.single_sign_on import connect_account, user_for_identity
from agents.accounts.views.sessions import begin_session, next_page
from agents.refusals import NotFound
from agents.web.refused import page, person

_SESSION_KEY = "single_sign_on"


@login_not_required
@page
def start(request: HttpRequest) -> HttpResponse:
    _require_provider()
    if request.method != "POST":
        return redirect("login")
    from agents.accounts.openid import sign_in_url

    url = sign_in_url(request)
    connecting = request.user.is_authenticated and "connect" in request.POST
    request.session[_SESSION_KEY] = {"next": next_page(request), "connecting": connecting}
    # The Content Security Policy forbids a form to redirect to another site.
    response = render(request, "accounts/leaving.html", {"url": url, "name": settings.OIDC_NAME})
    response["Refresh"] = f"0; url={url}"
    return response


@login_not_required
@page
def callback(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from agents.accounts.openid import verified_identity

    identity = verified_identity(request)
    started = request.session.pop(_SESSION_KEY, {})
    if started.get("connecting") and request.user.is_authenticated:
        connect_account(person(request), identity)
        messages.success(request, f"You can now sign in with {settings.OIDC_NAME}.")
        return redirect("account")
    return begin_session(request, user_for_identity(identity), started.get("next", "/"))


def _require_provider() -> None:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up here: sign in with a password.")
