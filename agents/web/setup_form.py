"""The form of the settings page."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.exceptions import ValidationError

from agents.adapters.providers.settings import PROVIDERS, Provider, Setting, issuer_of
from agents.adapters.providers.traits import Effort, effort_setting
from agents.flow.config import CODER_ROLES, MODEL_ROLES
from agents.queries import models_in_use
from agents.queries.configuration import current_environment, role_agents
from agents.queries.models_in_use import ProviderState, SettingState
from agents.web.merging import MergingForm

_CODE = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
_EFFORTS = [effort_setting(role) for role in ("", *MODEL_ROLES)]


def _model_field(label: str, **attributes: str) -> forms.CharField:
    widget = forms.TextInput({**_CODE, "list": "model-names", **attributes})
    return forms.CharField(label=label, max_length=200, required=False, widget=widget)


def _agent_field(label: str, in_force: str) -> forms.CharField:
    widget = forms.TextInput({**_CODE, "list": "agent-names", "placeholder": in_force})
    return forms.CharField(label=label, required=False, widget=widget)


def _key_field(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, max_length=4000, required=False, widget=widget)


def _url_field(label: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        max_length=1000,
        required=False,
        validators=[_require_http_url],
        widget=forms.TextInput({**_CODE, "inputmode": "url"}),
    )


def _effort_field(label: str, empty: str) -> forms.ChoiceField:
    levels = [(effort.value, effort.value) for effort in Effort]
    return forms.ChoiceField(label=label, required=False, choices=[("", empty), *levels])


def _cloud_field(setting: Setting) -> forms.Field:
    if setting.is_secret:
        return _key_field(setting.label)
    # The values of these settings become part of a host name or a path.
    return forms.RegexField(
        r"^[A-Za-z0-9_.:-]+\Z",
        label=setting.label,
        max_length=100,
        required=False,
        strip=True,
        widget=forms.TextInput(_CODE),
        error_messages={"invalid": "Write it as the provider does, with no spaces or slashes."},
    )


def _require_http_url(text: str) -> None:
    # Django's URLValidator refuses the one-word host names that containers have.
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in text:
        raise ValidationError("That is not a base URL: write one like http://localhost:8000/v1.")


def further_fields() -> dict[str, forms.Field]:
    """Build the fields for settings other than keys and base URLs, by variable name."""
    labelled = (each for provider in PROVIDERS.values() for each in provider.more if each.label)
    fields = {setting.name: _cloud_field(setting) for setting in labelled}
    fields[effort_setting()] = _effort_field("Reasoning effort", "The model's usual")
    for role in MODEL_ROLES:
        fields[effort_setting(role)] = _effort_field(f"{_title(role)}'s effort", "As above")
    return fields


def _title(role: str) -> str:
    return role.replace("_", " ").capitalize()


@dataclass(frozen=True)
class CloudFields:
    provider: ProviderState
    fields: list[tuple[SettingState, forms.BoundField]]
    serves_a_role: bool


class SetupForm(MergingForm):
    """An empty key or base URL keeps the present one, since keys are never sent to the browser."""

    # A key that was typed for one provider must not be saved for another.
    inseparable = ("provider", "model", "api_key", "base_url")

    provider = forms.ChoiceField(
        required=False,
        choices=[*((each.id, each.title) for each in PROVIDERS.values()), ("", "Another")],
    )
    model = _model_field("Model name")
    api_key = _key_field("API key")
    base_url = _url_field("Base URL")
    repository = forms.CharField(
        label="Repository path or URL",
        max_length=1000,
        required=False,
        help_text="An https or SSH address, or a git repository on this server with a commit.",
        widget=forms.TextInput({**_CODE, "placeholder": "/path/to/project or https://…"}),
    )
    make_default = forms.BooleanField(label="Make it the default repository", required=False)

    def __init__(
        self, *args: Any, in_force: dict[str, str], others: list[ProviderState], **kwargs: Any
    ) -> None:
        """`others` are the providers that only single roles use."""
        super().__init__(*args, **kwargs)
        for role in MODEL_ROLES:
            self.fields[f"{role}_model"] = _model_field(_title(role), placeholder=in_force[role])
        for role, agent in role_agents().items():
            self.fields[f"{role}_agent"] = _agent_field(f"{_title(role)}'s agent", agent)
        self.fields |= further_fields()
        self._others = others
        for provider in others:
            if provider.key:
                self.fields[provider.key.name] = _key_field(f"Key for {provider.title}")
            self.fields[provider.url.name] = _url_field(f"Address of {provider.title}")

    def clean(self) -> None:
        if self.errors:
            return
        model, meant = self.cleaned_data["model"], self.meant
        if model and (other := self._other_provider()):
            self.add_error(
                "model",
                f"{model} would go to {meant.title}, but you chose {other.title} or typed its key. "
                "Name one of that provider's models, or leave this empty.",
            )
        elif not models_in_use.model_for(model, meant):
            self.add_error("model", "Name one of its models, such as ollama:qwen3-coder.")

    def _other_provider(self) -> Provider | None:
        """Return the chosen provider if it is not the model's, as can happen without JavaScript."""
        typed = self.cleaned_data
        is_gateway = typed["base_url"] or self.meant.url.value_in(current_environment())
        issuer = None if is_gateway else issuer_of(typed["api_key"])
        chosen = PROVIDERS.get(typed["provider"]) if "provider" in self.changed_data else None
        return next((each for each in (issuer, chosen) if each and each != self.meant), None)

    @property
    def meant(self) -> Provider:
        """The provider that the key and the base URL are for."""
        model, chosen, key, url = (
            self[name].value() or "" for name in ("model", "provider", "api_key", "base_url")
        )
        return models_in_use.provider_meant(model, chosen, "" if url else key)

    @property
    def role_fields(self) -> list[forms.BoundField]:
        names = ((f"{role}_model", effort_setting(role)) for role in MODEL_ROLES)
        return [self[name] for pair in names for name in pair]

    @property
    def agent_fields(self) -> list[forms.BoundField]:
        return [self[f"{role}_agent"] for role in CODER_ROLES]

    @property
    def other_providers(
        self,
    ) -> list[tuple[ProviderState, forms.BoundField | None, forms.BoundField]]:
        return [(p, self[p.key.name] if p.key else None, self[p.url.name]) for p in self._others]

    @property
    def clouds(self) -> list[CloudFields]:
        """The fields of every cloud provider. The page shows only the chosen provider's."""
        serving = {provider.id for provider in self._others}
        return [
            CloudFields(state, [(s, self[s.name]) for s in state.more], state.id in serving)
            for state in map(models_in_use.state_of, PROVIDERS.values())
            if state.more
        ]

    @property
    def secret_was_typed(self) -> bool:
        secret = (field for field in self if isinstance(field.field.widget, forms.PasswordInput))
        return any(field.data for field in secret)

    def models_by_role(self) -> dict[str, str]:
        return {role: self.cleaned_data[f"{role}_model"] for role in MODEL_ROLES}

    def provider_settings(self) -> dict[str, str]:
        """The provider settings that were typed, by environment variable name."""
        typed, provider = self.cleaned_data, self.meant
        values = {name: typed[name] for name in typed if name.isupper() and typed[name]}
        values |= {name: typed[name] for name in _EFFORTS if name in self.changed_data}
        if typed["base_url"]:
            values[provider.url.name] = typed["base_url"]
        if typed["api_key"] and provider.key:
            values[provider.key.name] = typed["api_key"]
        return values
