"""Which of a forge's secrets are set, and where. Nothing here returns a secret's value."""

from dataclasses import dataclass

from django.conf import settings

from agents.adapters.workspace.forge_hosts import FORGES, token_setting, with_saved
from agents.features.forges.clients.registry import plugin_for
from agents.models import Installation
from agents.queries.configuration import current_environment
from agents.text.cleaning import without_url_credentials


@dataclass(frozen=True)
class SecretState:
    name: str
    is_saved: bool
    is_in_environment: bool
    is_in_force: bool

    @property
    def label(self) -> str:
        return self.name.partition("_")[2].replace("_", " ").capitalize()

    @property
    def source(self) -> str:
        """The end of a sentence that begins with its name. Empty if it is set nowhere."""
        if not (self.is_saved or self.is_in_environment):
            return ""
        where = "is saved in Settings" if self.is_saved else "is set in the environment"
        return where if self.is_in_force else f"{where} for another address, so it is not used"


def secret_names(kind: str) -> list[str]:
    return [token_setting(kind), *sorted(plugin_for(kind).signature_checks)]


def secrets_of(kind: str) -> list[SecretState]:
    environment, saved = settings.READ_ENVIRONMENT(), Installation.load().providers
    sources = (saved, environment, with_saved(environment, saved))
    return [
        SecretState(name, *(bool(source.get(name, "").strip()) for source in sources))
        for name in secret_names(kind)
    ]


def named_address(kind: str) -> str:
    """The forge's address setting as it is in force. Empty for the public service."""
    return without_url_credentials(current_environment().get(FORGES[kind].address_setting, ""))
