from django.conf import settings
from django.db import models

from agents.models.fields import JSONText
from agents.text.cleaning import headline


class Entry(models.Model):
    """One record of a task's history, which is the path from its head to the root. Append-only."""

    class Kind(models.TextChoices):
        PROMPT = "prompt"  # What Daedalus tells an agent.
        NOTE = "note"  # What a person tells an agent.
        REPLY = "reply"
        RESULT = "result"
        ANSWER = "answer"  # The result of a call that asked a person.
        COMPACTION = "compaction"  # Stands for its conversation so far, in what the model reads.
        TRANSITION = "transition"
        CHECKPOINT = "checkpoint"
        REWIND = "rewind"  # Drops the tool calls that had not run by its parent.

    task = models.ForeignKey("Task", models.CASCADE, related_name="entries", db_index=False)
    parent = models.ForeignKey("self", null=True, on_delete=models.RESTRICT, related_name="+")
    kind = models.CharField(max_length=12, choices=Kind)
    conversation = models.CharField(max_length=60, blank=True)
    message = JSONText(default=dict)
    details = JSONText(default=dict)
    # Kept with each transition and checkpoint. The entries between share the one before them.
    cursor = JSONText(default=dict)
    checkpoint = models.OneToOneField(
        "checkpoints.Checkpoint", null=True, on_delete=models.SET_NULL, related_name="entry"
    )
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "entries"
        # Each index covers its query, so that the large messages need not be read.
        indexes = [
            models.Index(
                fields=["task", "id", "parent", "kind", "conversation"], name="paths_of_tasks"
            ),
            models.Index(
                fields=["task", "checkpoint"],
                condition=models.Q(checkpoint__isnull=False),
                name="checkpoints_of_tasks",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk} of task #{self.task_id}"


class Note(models.Model):
    """A person's message for the task's next model call. Delivery turns it into an entry."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="notes")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.PROTECT, related_name="+")
    text = models.TextField()
    question = models.TextField(blank=True)  # The one that it answers. Without one, it steers.
    waiting = models.BooleanField(default=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return headline(self.text)


class Event(models.Model):
    """A line of the timeline. The message's first line stands alone; the rest is detail."""

    class Level(models.TextChoices):
        INFO = "info"
        WARNING = "warning"
        ERROR = "error"

    class Kind(models.TextChoices):
        PHASE = "phase"
        INFO = "info"
        AGENT = "agent"
        TOOL = "tool"
        COMMAND = "command"
        REVIEW = "review"
        APPROVAL = "approval"
        COMMIT = "commit"
        CHECKPOINT = "checkpoint"
        PERSON = "person"
        RETRY = "retry"
        ERROR = "error"

    task = models.ForeignKey("Task", models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    time = models.DateTimeField(auto_now_add=True)
    level = models.CharField(max_length=10, choices=Level, default=Level.INFO)
    kind = models.CharField(max_length=12, choices=Kind)
    actor = models.CharField(max_length=150, blank=True, help_text="An agent's role, or a user.")
    message = models.TextField()

    class Meta:
        ordering = ["task_id", "seq"]
        constraints = [models.UniqueConstraint(fields=["task", "seq"], name="one_event_per_seq")]
        indexes = [
            models.Index(
                fields=["task", "seq"], condition=models.Q(kind="phase"), name="changes_of_phase"
            )
        ]

    def __str__(self) -> str:
        return headline(self.message)
