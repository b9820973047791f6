"""The models and providers that are set up, or on offer. Nothing here holds a key."""

from dataclasses import dataclass
from datetime import date

from django.conf import settings

from agents.adapters.providers.names import provider_of
from agents.adapters.providers.settings import (
    PROVIDERS,
    Provider,
    Setting,
    default_model,
    default_model_of,
    issuer_of,
)
from agents.adapters.providers.table import Offer, offers, retirement_of
from agents.adapters.providers.traits import effort_setting
from agents.flow.config import CODER_ROLES, MODEL_ROLES
from agents.models import Installation
from agents.queries.configuration import current_environment, role_models
from agents.text.cleaning import without_url_credentials


@dataclass(frozen=True)
class SettingState:
    name: str
    saved: bool
    environment_name: str  # Under which the environment has it, if it does.
    shown: str  # The value in force. Empty for a secret.


@dataclass(frozen=True)
class ProviderState:
    id: str
    title: str
    key: SettingState | None  # None if it takes no key.
    needs_key: bool
    url: SettingState
    address: str
    more: list[SettingState]


def chosen_models() -> dict[str, str]:
    installation = Installation.load()
    names = ["model", *(f"{role}_model" for role in MODEL_ROLES)]
    return {name: getattr(installation, name) for name in names}


def chosen_agents() -> dict[str, str]:
    installation = Installation.load()
    return {f"{role}_agent": installation.agent_of(role) for role in CODER_ROLES}


def saved_efforts() -> dict[str, str]:
    saved = Installation.load().providers
    return {name: saved.get(name, "") for name in map(effort_setting, ("", *MODEL_ROLES))}


def common_model(chosen: str) -> str:
    """The model of the roles that have none of their own, were `chosen` saved."""
    environment = current_environment()
    named = chosen.strip() or environment.get("DAEDALUS_MODEL", "").strip()
    return named or default_model(environment)


def provider_meant(model: str, chosen: str = "", key: str = "") -> Provider:
    """The provider that a model's name or else a key belongs to. No other may be sent the key."""
    if model.strip():
        return provider_of(model)
    usual = provider_of(common_model(""))
    provider = PROVIDERS.get(chosen, usual)
    if provider.url.value_in(current_environment()):
        return provider  # A gateway may take anyone's keys.
    return issuer_of(key.strip()) or provider


def model_for(model: str, provider: Provider) -> str:
    """The model that a choice on the settings page results in. "" if there is no default."""
    common = common_model(model)
    if provider_of(common).id == provider.id:
        return common
    return default_model_of(provider, current_environment())


def state_of(provider: Provider) -> ProviderState:
    saved, environment = Installation.load().providers, settings.READ_ENVIRONMENT()

    def state(setting: Setting) -> SettingState:
        name = setting.name_in(environment) if setting.value_in(environment) else ""
        value = "" if setting.is_secret else setting.value_in(environment | saved)
        return SettingState(
            setting.name, setting.name in saved, name, without_url_credentials(value)
        )

    url = state(provider.url)
    return ProviderState(
        id=provider.id,
        title=provider.title,
        key=state(provider.key) if provider.key else None,
        needs_key=provider.needs_key,
        url=url,
        address=url.shown.rstrip("/") or provider.default_url,
        more=[state(setting) for setting in provider.more if setting.label],
    )


def providers_of_single_roles() -> list[ProviderState]:
    """The providers that some role's model uses, other than the common model's provider."""
    used = {provider.id: provider for provider in map(provider_of, role_models().values())}
    used.pop(provider_of(common_model(Installation.load().model)).id, None)
    return [state_of(provider) for provider in used.values()]


def current_offers(provider: Provider) -> list[Offer]:
    """The models to offer for a provider, its default first. Bedrock's repeat for each region."""
    default = default_model_of(provider, current_environment())
    listed = offers(provider.id, date.today()) if default else []
    if provider.id == "bedrock":
        geography = default.partition(".")[0]
        listed = [offer for offer in listed if offer.name.partition(".")[0] == geography]
    return sorted(listed, key=lambda offer: offer.name != default)


def retirement_notices(*models: str) -> list[str]:
    """A warning for each of the models that has been retired, or will be soon."""
    today = date.today()
    found = filter(None, (retirement_of(model) for model in dict.fromkeys(models) if model))
    return [f"{each.in_words(today)}." for each in found if each.is_due(today)]
