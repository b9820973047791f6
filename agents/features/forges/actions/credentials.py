"""Saving a forge's token and webhook secrets, which are sealed beside the models' keys."""

from collections.abc import Mapping

from django.conf import settings
from django.contrib.auth.models import User

from agents.actions.installation import set_provider_settings
from agents.adapters.workspace.forge_hosts import FORGES, is_same_address
from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.features.forges.queries.credentials import secret_names
from agents.models import Installation
from agents.queries.access import require_admin
from agents.refusals import Refusal


@locked_database()
def save_forge(user: User, kind: str, address: str, secrets: Mapping[str, str]) -> None:
    """Save secrets together with the address that they are for. "" is the public service."""
    require_admin(user)
    setting, saved = FORGES[kind].address_setting, Installation.load().providers
    try:
        # Never empty, so that the secrets stay with it whatever the environment names later.
        chosen = {setting: FORGES[kind].addresses({setting: address})[1]}
    except Fault as fault:
        raise Refusal(str(fault)) from fault
    kept = [name for name in secret_names(kind) if name in saved and name not in secrets]
    if kept and not (setting in saved and is_same_address(kind, saved, chosen)):
        raise Refusal(
            f"The saved {kept[0]} is for another address: enter one for this address too, "
            "or remove it first."
        )
    set_provider_settings(user, chosen | dict(secrets))
    _release_address(user, kind)


@locked_database()
def forget_secret(user: User, name: str) -> None:
    require_admin(user)
    if not (kind := next((kind for kind in FORGES if name in secret_names(kind)), "")):
        raise Refusal("That is no secret of a forge: choose one on the page.")
    set_provider_settings(user, {name: ""})
    _release_address(user, kind)


def _release_address(user: User, kind: str) -> None:
    """Let the address follow the environment again, once it is the same and binds no secret."""
    saved = Installation.load().providers
    is_same = is_same_address(kind, saved, settings.READ_ENVIRONMENT())
    if is_same and not saved.keys() & secret_names(kind):
        set_provider_settings(user, {FORGES[kind].address_setting: ""})
