"""Add, change and test notification channels. The sending is done in jobs.py."""

import secrets
from collections.abc import Collection
from functools import partial
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.engine.messaging import wake
from agents.features.notifications.models import Channel, Delivery, Need
from agents.features.notifications.queries import get_channel
from agents.features.notifications.webhooks import why_not_an_address
from agents.models import Repository, Role
from agents.queries.access import require_admin, require_maintainer, role_in
from agents.refusals import Refusal

MOST_WEBHOOKS = 10


def why_no_email(user: User) -> str:
    if not settings.EMAIL_ENABLED:
        return "This server sends no e-mail: an admin can set EMAIL_URL."
    return "" if user.email else "Your account has no e-mail address: add one first."


def turn_on_email(
    user: User, needs: Collection[str] = tuple(Need.values), *, only_own_tasks: bool = False
) -> Channel:
    if sentence := why_no_email(user):
        raise Refusal(sentence)
    choices = {"needs": _checked(needs), "only_own_tasks": only_own_tasks}
    channel, _ = Channel.objects.update_or_create(
        user=user, kind=Channel.Kind.EMAIL, defaults={**choices, "added_by": user.username}
    )
    return channel


def add_webhook(
    user: User,
    url: str,
    needs: Collection[str] = tuple(Need.values),
    *,
    only_own_tasks: bool = False,
    repository: Repository | None = None,
    for_installation: bool = False,
) -> tuple[Channel, str]:
    """Add a webhook, by default the user's own. Its signing secret is returned only here."""
    if for_installation:
        require_admin(user)
    elif repository:
        require_maintainer(user, repository)
    url, is_admin = url.strip(), role_in(user, None) == Role.ADMIN
    if sentence := why_not_an_address(url, may_be_private=is_admin):
        raise Refusal(sentence)
    channel = Channel(
        kind=Channel.Kind.WEBHOOK,
        user=None if repository or for_installation else user,
        repository=repository,
        needs=_checked(needs),
        host=urlsplit(url).netloc.lower(),
        may_be_private=is_admin,
        added_by=user.username,
    )
    channel.only_own_tasks = only_own_tasks and channel.user is not None
    signing_secret = secrets.token_hex(32)
    channel.seal(url, signing_secret)
    with locked_database():
        others = Channel.objects.filter(kind=channel.kind, user=channel.user, repository=repository)
        if others.count() >= MOST_WEBHOOKS:
            raise Refusal(f"There are {MOST_WEBHOOKS} such webhooks already: remove one first.")
        channel.save()
        _audit(user, "Added a webhook", channel)
    return channel, signing_secret


def change_channel(
    user: User,
    channel_id: int,
    needs: Collection[str] | None = None,
    *,
    only_own_tasks: bool | None = None,
) -> Channel:
    with locked_database():
        channel = get_channel(user, channel_id)
        if needs is not None:
            channel.needs = _checked(needs)
        if only_own_tasks is not None:
            channel.only_own_tasks = only_own_tasks and channel.user is not None
        channel.save(update_fields=["needs", "only_own_tasks"])
        _audit(user, "Changed a webhook", channel)
    return channel


def remove_channel(user: User, channel_id: int) -> None:
    with locked_database():
        channel = get_channel(user, channel_id)
        _audit(user, "Removed a webhook", channel)
        channel.delete()


def send_test(user: User, channel_id: int) -> Delivery:
    """Queue a test message, unless one is already pending."""
    with locked_database():
        channel = get_channel(user, channel_id)
        delivery, _ = channel.deliveries.get_or_create(wait=None, state=Delivery.State.PENDING)
        transaction.on_commit(partial(wake.wake, wake.EVENTS))
    return delivery


def _checked(needs: Collection[str]) -> list[str]:
    if not needs or not set(needs) <= set(Need.values):
        raise Refusal("Choose at least one of approvals, questions and failures.")
    return [need for need in Need.values if need in needs]


def _audit(user: User, action: str, channel: Channel) -> None:
    if channel.kind == Channel.Kind.WEBHOOK:  # A webhook sends task details to another server.
        detail = ", ".join(channel.needs)
        record_audit(user, action, str(channel), repository=channel.repository, detail=detail)
