"""Start a browser session, after a password, an invitation or single sign-on."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from agents.accounts.actions.throttling import BROWSER_MEMORY, Caller, mark_for_browser
from agents.web.refused import own_page

_BROWSER_COOKIE = "daedalus_browser"


def caller_of(request: HttpRequest) -> Caller:
    return Caller(request.META["REMOTE_ADDR"], request.COOKIES.get(_BROWSER_COOKIE, ""))


def next_page(request: HttpRequest) -> str:
    return own_page(request.POST.get("next") or request.GET.get("next", ""))


def begin_session(request: HttpRequest, user: User, page: str) -> HttpResponse:
    login(request, user)
    response = HttpResponseRedirect(page)
    response.set_cookie(
        _BROWSER_COOKIE,
        mark_for_browser(user),
        max_age=BROWSER_MEMORY,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response
