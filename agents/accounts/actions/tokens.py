"""Making, using and revoking API tokens."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import OperationalError
from django.utils import timezone

from agents.accounts.actions.sockets import recheck_sockets
from agents.accounts.models import ApiToken, digest_of
from agents.accounts.queries import tokens_for
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.queries.access import require_overseer
from agents.refusals import NotFound, Refusal

DEFAULT_NAME = "Command line"
LONGEST_NAME = 100
MOST_DAYS = 3650

_USE_PRECISION = timedelta(minutes=1)


def issue_token(
    user: User,
    name: str = DEFAULT_NAME,
    *,
    by: User | None,
    expires_days: int | None = None,
    read_only: bool = False,
    metrics_only: bool = False,
    not_after: datetime | None = None,
) -> tuple[ApiToken, str]:
    """Create a token, and return it with its secret. No `by` means the server's operator."""
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise Refusal(f"Give the token a name of one line, {LONGEST_NAME} characters at most.")
    if metrics_only:
        require_overseer(user)
    ends = [not_after] if not_after else []
    if expires_days is not None:
        if not 1 <= expires_days <= MOST_DAYS:
            raise Refusal(f"A token cannot last {expires_days} days: give 1 to {MOST_DAYS}.")
        ends.append(timezone.now() + timedelta(days=expires_days))
    secret = secrets.token_hex(32)
    with locked_database():
        token = ApiToken.objects.create(
            user=user,
            name=name,
            digest=digest_of(secret),
            ending=secret[-4:],
            expires=min(ends, default=None),
            read_only=read_only or metrics_only,
            metrics_only=metrics_only,
        )
        detail = f"read_only: {token.read_only}\nexpires: {token.expires or 'never'}"
        detail += "\nmetrics_only: True" if metrics_only else ""
        record_audit(by, "Made a token", str(token), detail=detail)
    return token, secret


def use_token(secret: str) -> ApiToken | None:
    """The token, if it is in force and its user is active."""
    tokens = ApiToken.objects.opened_by(secret).filter(user__is_active=True)
    token, now = tokens.select_related("user").first(), timezone.now()
    if token and (token.last_used is None or now - token.last_used >= _USE_PRECISION):
        with suppress(OperationalError):  # On a full disk, reading must still work.
            ApiToken.objects.filter(pk=token.pk).update(last_used=now)
    return token


def revoke_token(user: User, token_id: int) -> ApiToken:
    with locked_database():
        token = tokens_for(user).filter(pk=token_id).first()
        if token is None:
            raise NotFound(f"There is no token #{token_id}.")
        if not token.revoked:
            token.revoked = timezone.now()
            token.save(update_fields=["revoked"])
            record_audit(user, "Revoked a token", str(token))
            recheck_sockets()
    return token
