"""Linking forge accounts, and taking in webhooks. The jobs package acts on those."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import F, Q
from django.utils import timezone

from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.engine.messaging import wake
from agents.faults import Fault
from agents.features.forges.clients.forge import Account, ForgeFault, connected
from agents.features.forges.clients.news import LABEL
from agents.features.forges.clients.payloads import read_news
from agents.features.forges.clients.signatures import require_genuine
from agents.features.forges.models import ForgeAccount, ForgeDelivery
from agents.features.forges.queries.hosts import (
    configured_hosts,
    forge_accounts_for,
    starting_label,
)
from agents.known_secrets import without_secrets
from agents.queries.access import require_admin
from agents.refusals import Conflict, NotFound, Refusal
from agents.text.quotations import bounded

# A review comes as a delivery for each comment, and a failure as one for each check, so the
# first waits for the others. GitLab sends them from a queue, which spreads them out.
PAUSES = {"github": timedelta(seconds=3), "gitlab": timedelta(seconds=10)}


def find_account(admin: User, kind: str, login: str) -> Account:
    """Asks the forge, so call it outside a transaction."""
    require_admin(admin)
    host, login = configured_hosts()[kind], login.strip().removeprefix("@")
    if not login:
        raise Refusal("Name the account: give its login or its id.")
    if not host.token:
        raise Refusal(f"Without {host.token_setting} no login is looked up: give the account's id.")
    try:
        with connected(host) as forge:
            return forge.account(login)
    except Fault as fault:
        if isinstance(fault, ForgeFault) and fault.is_missing:
            raise Refusal(f"{host.web_url} has no account {login}: check its spelling.") from None
        raise Refusal(str(fault)) from None


def link_account(admin: User, kind: str, account: Account, user: User) -> ForgeAccount:
    require_admin(admin)
    with locked_database():
        link, is_new = ForgeAccount.objects.get_or_create(
            forge=configured_hosts()[kind].web_url,
            account_id=account.id,
            defaults={"login": account.login, "user": user},
        )
        if link.user != user:
            raise Conflict(f"{link} is linked to {link.user}: unlink it first.")
        if is_new:
            record_audit(admin, "Linked a forge account", f"{link} to {user}")
    return link


def unlink_account(admin: User, link_id: int) -> None:
    with locked_database():
        link = forge_accounts_for(admin).filter(pk=link_id).first()
        if link is None:
            raise NotFound(f"There is no forge account {link_id}.")
        record_audit(admin, "Unlinked a forge account", f"{link} from {link.user}")
        link.delete()


def receive_delivery(kind: str, headers: Mapping[str, str], body: bytes) -> str:
    """Only stores it, since a forge waits ten seconds at most. Returns what to tell the forge."""
    require_genuine(kind, headers, body, settings.READ_ENVIRONMENT())
    host = configured_hosts()[kind]
    news = read_news(host, headers, body, starting_label())
    fields = asdict(news) | {"quotations": bounded(news.quotations, without_secrets)}
    del fields["occasion"]
    delivery = ForgeDelivery(forge=host.web_url, **fields)
    if not news.kind:
        delivery.outcome, delivery.due = ForgeDelivery.Outcome.IGNORED, None
    elif news.kind != LABEL:
        delivery.due = timezone.now() + PAUSES[kind]
    try:
        with locked_database():
            delivery.save()
            transaction.on_commit(partial(wake.wake, wake.EVENTS))
    except IntegrityError:
        same_id = Q(delivery_id=news.delivery_id) & ~Q(delivery_id="")
        earlier = ForgeDelivery.objects.filter(same_id | Q(fingerprint=news.fingerprint))
        earlier.filter(forge=delivery.forge).update(repeats=F("repeats") + 1)
        return "This has been delivered before, so it has no effect."
    return news.reason or "Received. Forge deliveries, in the admin, shows what comes of it."
