"""Tells static/daedalus/drafts.js when a form was accepted, so that it forgets what was typed.

A form counts as accepted if its post ends in a redirect. A cookie then names the form's address.
"""

from collections.abc import Callable
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

ACCEPTED_COOKIE = "accepted_form"


def drafts_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.method != "POST" or not isinstance(response, HttpResponseRedirect):
            return response
        is_turned_away = not request.user.is_authenticated or "/login/" in response.url
        if is_turned_away or vars(request).get("keeps_drafts"):
            return response
        return accept_drafts(request, response)

    return respond


def keep_drafts(request: HttpRequest) -> None:
    """Say that this post was refused, even if it ends in a redirect."""
    vars(request)["keeps_drafts"] = True


def accept_drafts(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    address = quote(request.path, safe="")
    response.set_cookie(ACCEPTED_COOKIE, address, secure=request.is_secure(), samesite="Lax")
    return response
