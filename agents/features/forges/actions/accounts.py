"""Linking forge accounts to users. Webhooks from other accounts are ignored."""

from django.contrib.auth.models import User

from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.features.forges.clients.base import Account, ForgeFault
from agents.features.forges.clients.registry import connected
from agents.features.forges.models import ForgeAccount
from agents.features.forges.queries.hosts import (
    configured_hosts,
    forge_accounts_for,
)
from agents.queries.access import require_admin
from agents.refusals import Conflict, NotFound, Refusal


def find_account(admin: User, kind: str, login: str) -> Account:
    """Look a login up. This calls the forge, so it must run outside a transaction."""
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
