"""Links between Telegram accounts and users, the updates handled, and the bot's messages."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.accounts.models import Credential
from agents.models.fields import JSONText


class TelegramBot(models.Model):
    """The bot that last connected, so that pages can name it without asking Telegram."""

    id = models.BigIntegerField(primary_key=True)
    username = models.CharField(max_length=64)

    class Meta:
        app_label = "agents"

    def __str__(self) -> str:
        return f"@{self.username}"


class TelegramCode(Credential):
    """A code that links an account. It is short, so it expires soon and guesses are limited."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta(Credential.Meta):
        app_label = "agents"

    def __str__(self) -> str:
        return f"Telegram code of {self.user}"


class TelegramLink(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    telegram_id = models.BigIntegerField("Telegram id", unique=True)
    name = models.CharField(max_length=200, help_text="On Telegram, when it was linked.")
    only_own_tasks = models.BooleanField(
        default=False, help_text="Else the user is told of every task that they may direct."
    )
    blocked = models.BooleanField(
        default=False, help_text="Telegram refuses messages to them, until they write to the bot."
    )
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "agents"
        ordering = ["-id"]
        verbose_name = "Telegram link"

    def __str__(self) -> str:
        return f"{self.name} ({self.telegram_id}) as {self.user}"


class TelegramReceipt(models.Model):
    """Marks an update as handled, in the transaction of its effect, so a repeat has none."""

    key = models.CharField(max_length=200, unique=True)
    created = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        app_label = "agents"

    def __str__(self) -> str:
        return self.key


class TelegramMessage(models.Model):
    """One message of the bot's. It is kept after sending, to know what a reply to it means."""

    class Kind(models.TextChoices):
        REMARK = "remark"
        PROMPT = "prompt"  # Asks for a new task's text.
        CHOICE = "choice"  # Asks which repository a request means.
        TAKEN = "taken"  # Confirms a request, whose outcome this chat then gets.
        APPROVAL = "approval"
        QUESTION = "question"
        FAILURE = "failure"
        RESULT = "result"

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        OUTDATED = "outdated"  # Sent, with buttons that are yet to be taken away.
        FAILED = "failed"

    bot_id = models.BigIntegerField()
    chat_id = models.BigIntegerField()
    link = models.ForeignKey(TelegramLink, models.CASCADE, null=True, related_name="messages")

    kind = models.CharField(max_length=10, choices=Kind, default=Kind.REMARK)
    task = models.ForeignKey("Task", models.CASCADE, null=True, related_name="+")
    approval = models.ForeignKey("Approval", models.CASCADE, null=True, related_name="+")
    shown = models.CharField(max_length=64, blank=True, help_text="Which approval or question.")
    request = models.TextField(blank=True, help_text="One that waits for a choice.")
    request_files = JSONText(default=list, help_text="The stored files of that request.")
    notice = models.CharField(max_length=200, blank=True, help_text="The key of what it tells.")
    as_of = models.DateTimeField(null=True, help_text="The task's last change, when it was told.")

    html = models.TextField()
    has_diff = models.BooleanField(default=False, help_text="Then `html` is the file's caption.")
    buttons = JSONText(default=list, help_text="Rows of [label, data].")
    asks_for_reply = models.BooleanField(default=False)

    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    due = models.DateTimeField(default=timezone.now)
    message_id = models.BigIntegerField(null=True, help_text="Telegram's, once it is sent.")
    created = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        app_label = "agents"
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {self.chat_id}"
