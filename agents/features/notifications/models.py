from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models.fields import JSONText
from agents.models.installation import cipher


class Need(models.TextChoices):
    APPROVAL = "approval", "Approvals"
    QUESTION = "question", "Questions"
    FAILURE = "failure", "Failures"


class Channel(models.Model):
    """Where to notify a user, a repository's team or, with neither, the installation."""

    class Kind(models.TextChoices):
        EMAIL = "email", "E-mail"
        WEBHOOK = "webhook"

    kind = models.CharField(max_length=10, choices=Kind)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.CASCADE, related_name="+"
    )
    repository = models.ForeignKey(
        "Repository", null=True, blank=True, on_delete=models.CASCADE, related_name="+"
    )
    needs = JSONText(default=list)
    only_own_tasks = models.BooleanField(default=False)

    host = models.CharField(max_length=300, blank=True, help_text="All that is shown of it.")
    sealed = models.TextField(blank=True, editable=False)
    may_be_private = models.BooleanField(default=False, help_text="An admin chose the address.")
    added_by = models.CharField(max_length=150)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "agents"
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(user=None) | Q(repository=None), name="channel_has_one_owner"
            ),
            models.UniqueConstraint(
                fields=["user"], condition=Q(kind="email"), name="one_email_channel_per_user"
            ),
        ]

    def __str__(self) -> str:
        way = f"Webhook at {self.host}" if self.kind == self.Kind.WEBHOOK else "E-mail"
        return f"{way} for {self.user or self.repository or 'all repositories'}"

    def seal(self, url: str, signing_secret: str) -> None:
        self.sealed = cipher("webhooks").encrypt(f"{signing_secret} {url}".encode()).decode()

    def unseal(self) -> tuple[str, str] | None:
        """Return the address and signing secret, or None if the secret key was replaced."""
        try:
            signing_secret, url = cipher("webhooks").decrypt(self.sealed).decode().split(" ", 1)
        except InvalidToken:
            return None
        return url, signing_secret


class Wait(models.Model):
    """One occasion on which a task began to wait for a person. It is notified once."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="+")
    seq = models.PositiveIntegerField(help_text="Of the event that changed the task's phase.")
    need = models.CharField(max_length=10, choices=Need)

    class Meta:
        app_label = "agents"
        constraints = [models.UniqueConstraint(fields=["task", "seq"], name="one_wait_per_seq")]

    def __str__(self) -> str:
        return f"{self.need.capitalize()} of task #{self.task_id}"


class Delivery(models.Model):
    """One message for one channel. Without a wait, it is a test."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        DROPPED = "dropped", "No longer needed"
        FAILED = "failed"

    channel = models.ForeignKey(Channel, on_delete=models.CASCADE, related_name="deliveries")
    wait = models.ForeignKey(Wait, null=True, on_delete=models.CASCADE, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    due = models.DateTimeField(default=timezone.now)
    problem = models.CharField(max_length=300, blank=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "agents"
        ordering = ["-id"]
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return str(self.wait or "Test message")
