"""Who is at the other end of a socket. Asked before each send, so revoking access ends it."""

from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host
from rest_framework.exceptions import AuthenticationFailed

from agents.api.authentication import token_in

REFUSED = 4403  # The code with which a socket is closed on someone who may not have it.


def socket_user(scope: dict[str, Any]) -> User | None:
    headers: dict[bytes, bytes] = dict(scope["headers"])
    host = headers.get(b"host", b"").decode("latin-1")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        return None
    try:
        if token := token_in(headers.get(b"authorization", b"")):
            return token.user
    except AuthenticationFailed:
        return None
    # Browsers send cookies with a socket that any site opens, one on another local port included.
    if b"origin" in headers and not _is_our_own(headers[b"origin"].decode("latin-1"), host):
        return None
    request = HttpRequest()
    cookies = parse_cookie(headers.get(b"cookie", b"").decode("latin-1"))
    sessions = import_module(settings.SESSION_ENGINE)
    request.session = sessions.SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
    user = get_user(request)
    return user if user.is_authenticated else None


def _is_our_own(origin: str, host: str) -> bool:
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    try:
        # Behind TLS, a plain page of the same host may have been written by anyone on the way.
        return not settings.SECURE_SSL_REDIRECT and urlsplit(origin).netloc == host
    except ValueError:
        return False
