"""Authenticate a WebSocket, and detect cheaply when it must be authenticated again."""

from collections.abc import Collection, Hashable
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed

from agents.accounts.models import ApiToken
from agents.api.authentication import token_in
from agents.queries.access import role_fingerprint

REFUSED = 4403  # The close code for a caller who is not, or no longer, allowed.

Credential = int | str  # A token's id, or a session's key.


class AuthState(NamedTuple):
    """All that `identify` and the rules of access read from the database about a caller."""

    credential: Hashable
    password: str | None
    roles: Hashable


def identify(scope: dict[str, Any]) -> tuple[User, Credential] | None:
    headers: dict[bytes, bytes] = dict(scope["headers"])
    host = headers.get(b"host", b"").decode("latin-1")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        return None
    try:
        if token := token_in(headers.get(b"authorization", b"")):
            return token.user, token.pk
    except AuthenticationFailed:
        return None
    # Browsers send cookies with a socket that any site opens, one on another local port included.
    if b"origin" in headers and not _is_same_origin(headers[b"origin"].decode("latin-1"), host):
        return None
    request = HttpRequest()
    cookies = parse_cookie(headers.get(b"cookie", b"").decode("latin-1"))
    sessions = import_module(settings.SESSION_ENGINE)
    request.session = sessions.SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
    user = get_user(request)
    return (user, request.session.session_key or "") if user.is_authenticated else None


def auth_states(
    callers: Collection[tuple[int, Credential]],
) -> dict[tuple[int, Credential], AuthState]:
    if not callers:
        return {}
    users = {user for user, _ in callers}
    in_force: dict[Credential, Hashable] = {}
    if ids := [each for _, each in callers if isinstance(each, int)]:
        tokens = ApiToken.objects.in_force().filter(pk__in=ids).order_by()
        in_force.update({row[0]: row for row in tokens.values_list("pk", "user", "metrics_only")})
    if keys := [each for _, each in callers if isinstance(each, str)]:
        sessions = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
        in_force.update(sessions.values_list("pk", "session_data"))
    passwords = dict(User.objects.filter(pk__in=users).values_list("pk", "password"))
    roles = role_fingerprint(users)
    return {
        (user, credential): AuthState(
            in_force.get(credential), passwords.get(user), roles.get(user)
        )
        for user, credential in callers
    }


def _is_same_origin(origin: str, host: str) -> bool:
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    try:
        # With TLS on, distrust the same host over HTTP: its pages can be forged in transit.
        return not settings.SECURE_SSL_REDIRECT and urlsplit(origin).netloc == host
    except ValueError:
        return False
