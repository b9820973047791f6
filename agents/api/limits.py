"""How large a request may be and how many may come, for pages and the API alike."""

import math
from typing import Any

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import Resolver404, resolve
from django.utils.deprecation import MiddlewareMixin
from rest_framework.settings import api_settings
from rest_framework.throttling import SimpleRateThrottle

from agents.adapters.attachments.files import LARGEST_TOGETHER
from agents.web.refused import is_sent_by_script

LARGEST_UPLOAD = LARGEST_TOGETHER + 1_000_000  # With room for the words beside the files.
_TAKE_FILES = (
    *("submit", "message", "answer", "decide"),
    *("api:task", "api:task-list", "api:task-message"),
)


class RequestRate(SimpleRateThrottle):
    """One allowance for each user, however they sign in, and for each address without one."""

    # In memory, so that a flood is refused without a write to the database.
    cache = LocMemCache("request-rate", {"OPTIONS": {"MAX_ENTRIES": 10_000}})

    def get_rate(self) -> Any:
        return api_settings.DEFAULT_THROTTLE_RATES["caller"]

    def get_cache_key(self, request: Any, view: Any) -> str:
        if request.user.is_authenticated:
            return f"user:{request.user.pk}"
        return f"address:{request.META.get('REMOTE_ADDR')}"


def too_many_requests(wait: float | None) -> tuple[str, str]:
    """Return the message and the Retry-After value of a 429 response."""
    seconds = max(1, math.ceil(wait or 0))
    sentence = f"Too many requests: the limit is {RequestRate().rate}. Try again in {seconds} s."
    return sentence, str(seconds)


class Limits(MiddlewareMixin):
    """Middleware that applies the limits once the session is known, before a body is parsed."""

    def process_view(self, request: HttpRequest, view: Any, *args: Any) -> HttpResponse | None:
        try:
            if too_large := _why_too_large(request):
                return refused(request, f"The request is too large: {too_large}.", 413)
        except ValueError:
            return refused(request, "Content-Length is no number: send the body's size.", 400)
        # API views throttle themselves, once they have read the token.
        if hasattr(view, "cls") or request.path == "/healthz":
            return None
        rate: Any = RequestRate()
        if rate.allow_request(request, view):
            return None
        sentence, seconds = too_many_requests(rate.wait())
        response = refused(request, sentence, 429)
        response["Retry-After"] = seconds
        return response


def may_carry_files(path: str, content_type: str) -> bool:
    """Whether a request's body may have LARGEST_UPLOAD bytes. The web server cuts any other."""
    if not content_type.lower().startswith("multipart/form-data"):
        return False
    try:
        return resolve(path).view_name in _TAKE_FILES
    except Resolver404:
        return False


def _why_too_large(request: HttpRequest) -> str:
    has_files = may_carry_files(request.path, request.content_type or "")
    if has_files and (stated := request.META.get("CONTENT_LENGTH")):
        fix = f"attach {LARGEST_TOGETHER // 10**6} MB of files at most"
        return fix if int(stated) > LARGEST_UPLOAD else ""
    try:
        # DRF takes a body with no stated length, as chunked ones are, for an empty one.
        request.META["CONTENT_LENGTH"] = str(len(request.body))
    except RequestDataTooBig:
        fix = f"send {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes at most"
        return f"{fix}, or state its Content-Length" if has_files else fix
    return ""


def refused(request: HttpRequest, sentence: str, status: int) -> HttpResponse:
    if request.path.startswith(("/api/", "/healthz")) or is_sent_by_script(request):
        return JsonResponse({"detail": sentence}, status=status)
    # Rendered without the request, the page needs no database query.
    return HttpResponse(render_to_string("refused.html", {"sentence": sentence}), status=status)
