"""One forge's form on the settings page."""

from django import forms
from django.http import QueryDict

from agents.adapters.workspace.forge_hosts import FORGES
from agents.features.forges.clients.registry import plugin_for
from agents.features.forges.queries.credentials import SecretState, named_address, secrets_of


def _secret_field(label: str) -> forms.Field:
    # A secret goes into a header and to git, line by line. A shorter one might not be masked.
    return forms.RegexField(
        r"^[!-~]{12,4000}\Z",
        label=label,
        required=False,
        strip=True,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        error_messages={"invalid": "Give 12 or more ASCII characters, with no spaces."},
    )


class ForgeForm(forms.Form):
    """An empty secret keeps the present one, since secrets are never sent to the browser."""

    address = forms.CharField(max_length=1000, required=False)

    def __init__(self, kind: str, posted: QueryDict) -> None:
        data = posted if posted.get("kind") == kind else None
        super().__init__(data, auto_id=f"{kind}-%s", initial={"address": named_address(kind)})
        self.kind, self.forge, self.plugin = kind, FORGES[kind], plugin_for(kind)
        self._secrets = secrets_of(kind)
        self.fields["address"].widget.attrs |= {"inputmode": "url", "spellcheck": "false"}
        self.fields["address"].help_text = (
            f"Leave this empty for {self.plugin.public_host}. For a server of your own, write "
            f"{self.plugin.own_address}. The token goes only there."
        )
        self.fields |= {secret.name: _secret_field(secret.label) for secret in self._secrets}

    @property
    def secret_fields(self) -> list[tuple[SecretState, forms.BoundField]]:
        return [(secret, self[secret.name]) for secret in self._secrets]

    @property
    def has_token(self) -> bool:
        return self._secrets[0].is_in_force

    def typed_secrets(self) -> dict[str, str]:
        typed = ((secret.name, self.cleaned_data[secret.name]) for secret in self._secrets)
        return {name: value for name, value in typed if value}
