"""The installation's own settings, and the cipher for secrets in the database."""

import base64
import json
from typing import Self

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from agents.models.model_profiles import ModelChoices


def cipher(purpose: str) -> Fernet:
    """A cipher keyed by the installation's secret key, differently for each purpose."""
    key = salted_hmac(f"daedalus.{purpose}", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


class Installation(ModelChoices):
    """What an admin has set in the browser. There is one row."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    default_repository = models.ForeignKey(
        "Repository", null=True, blank=True, on_delete=models.SET_NULL, related_name="+"
    )
    local_sandbox_allowed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.SET_NULL, related_name="+"
    )
    sealed_providers = models.TextField(blank=True, editable=False)
    # These let a host tell whether it has this installation's stores and secret key.
    stores_mark = models.CharField(max_length=32, blank=True, editable=False)
    key_mark = models.CharField(max_length=64, blank=True, editable=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_installation")]

    def __str__(self) -> str:
        return "Installation"

    @classmethod
    def load(cls) -> Self:
        return cls.objects.first() or cls()

    @property
    def providers(self) -> dict[str, str]:
        """Keys and base URLs, by the names that they have in the environment."""
        try:
            return json.loads(cipher("providers").decrypt(self.sealed_providers))
        except InvalidToken:  # None stored, or the secret key was replaced: ask for them again.
            return {}

    @providers.setter
    def providers(self, values: dict[str, str]) -> None:
        self.sealed_providers = cipher("providers").encrypt(json.dumps(values).encode()).decode()
