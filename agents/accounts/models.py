"""API tokens, invitations, single sign-on accounts and sign-in attempts."""

import hashlib
from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.models.repositories import Role


def digest_of(secret: str) -> str:
    # The secrets are 256 random bits, so neither a salt nor a slow hash would add anything.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Credentials(models.QuerySet):
    def in_force(self) -> Self:
        return self.filter(revoked=None).exclude(expires__lte=timezone.now())

    def opened_by(self, secret: str) -> Self:
        return self.in_force().filter(digest=digest_of(secret))


class Credential(models.Model):
    """A random secret that is shown once. Only its hash is kept."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    created = models.DateTimeField(auto_now_add=True)
    expires = models.DateTimeField(null=True, blank=True)
    revoked = models.DateTimeField(null=True, blank=True)

    objects = Credentials.as_manager()

    class Meta:
        abstract = True
        ordering = ["-id"]

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= timezone.now() else "active"


class ApiToken(Credential):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    ending = models.CharField(max_length=4, help_text="Its last characters, to recognise it by.")
    read_only = models.BooleanField(default=False)
    metrics_only = models.BooleanField(default=False, help_text="It opens nothing but /metrics.")
    last_used = models.DateTimeField(null=True, blank=True, help_text="To the minute.")

    class Meta(Credential.Meta):
        verbose_name = "API token"

    def __str__(self) -> str:
        return f"{self.name}, of {self.user}"

    @property
    def state(self) -> str:
        state = super().state
        return "suspended" if state == "active" and not self.user.is_active else state


class Invitation(Credential):
    role = models.PositiveSmallIntegerField(choices=Role.choices)
    repository = models.ForeignKey(
        "Repository", models.CASCADE, null=True, blank=True, related_name="+"
    )
    email = models.EmailField(blank=True)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    accepted = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.get_role_display().lower()} in {self.repository or 'all repositories'}"

    @property
    def state(self) -> str:
        state = "accepted" if self.accepted else super().state
        is_backed = vars(self).get("is_backed", True)  # See `invitations_for`.
        return "suspended" if state == "active" and not is_backed else state


class ProviderAccount(models.Model):
    """A user's account at the single sign-on provider, keyed by its permanent subject id."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="provider_accounts"
    )
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)

    class Meta:
        verbose_name = "single sign-on account"
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_subject"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_subject_per_user"),
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Attempt(models.Model):
    """An attempt that counts against a rate limit. Stored, so that all processes share it."""

    # A keyed hash, since people type passwords into the field for the name.
    counter = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Attempt at {self.time}"
