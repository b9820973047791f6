"""The checks of `daedalus doctor` for each forge. A forge with no token is not contacted."""

from collections.abc import Callable, Iterator
from functools import partial

from agents.adapters.workspace.forge_hosts import ForgeHost
from agents.faults import Fault
from agents.features.forges.clients.base import ForgeFault
from agents.features.forges.clients.registry import NAMES, connected, plugin_for, secret_setting
from agents.features.forges.models import ForgeAccount
from agents.features.forges.queries.credentials import secrets_of
from agents.features.forges.queries.hosts import configured_hosts, starting_label
from agents.queries.configuration import current_environment


def checks() -> Iterator[tuple[str, Callable[[], str]]]:
    for kind in NAMES:
        yield kind, partial(check_forge, kind)


def check_forge(kind: str) -> str:
    """What works, and where each secret comes from. Raises Fault."""
    sources = "".join(f". {each.name} {each.source}" for each in secrets_of(kind) if each.source)
    try:
        return _state(kind) + sources
    except Fault as fault:
        raise Fault(f"{str(fault).removesuffix('.')}{sources}.") from fault


def _state(kind: str) -> str:
    host = configured_hosts()[kind]
    has_webhooks = secret_setting(kind, current_environment())
    if not host.token:
        if has_webhooks:
            raise Fault(
                f"{has_webhooks} is set, but no token: set {host.token_setting} in Settings."
            )
        return f"not set up. For issues and pull requests, set {host.token_setting} in Settings"
    signed_in = f"{host.web_url} {_as_whom(host)}"
    if not has_webhooks:
        return f"{signed_in}. For webhooks, set {list(plugin_for(kind).signature_checks)[-1]}"
    linked = ForgeAccount.objects.filter(forge=host.web_url).count()
    if not linked:
        raise Fault(f"{signed_in}, but webhooks are ignored: link a forge account in the admin.")
    return f'{signed_in}. The label "{starting_label()}" starts a task. Linked accounts: {linked}'


def _as_whom(host: ForgeHost) -> str:
    try:
        with connected(host) as forge:
            return f"as {forge.account().login}"
    except ForgeFault as fault:
        if fault.is_missing:
            raise Fault(f"{host.api_url} knows no signed-in user: check that address.") from None
        is_refused = fault.status == 403 and fault.retry_after is None
        if is_refused and plugin_for(host.kind).has_app_tokens:
            return "with a token that is not a user's"
        raise
