from django.conf import settings
from django.db import models

from agents.features.memories.wording import LONGEST, Kind, Source
from agents.models.fields import JSONText
from agents.models.history import Entry
from agents.text.cleaning import headline

_SOURCES = {
    Source.AGENT.value: "An agent",
    Source.REVIEW.value: "A review",
    Source.CHECK.value: "A failed check",
    Source.PERSON.value: "A person's comment",
    Source.MAINTAINER.value: "A maintainer",
}


class Memory(models.Model):
    """Something learnt about a repository. Each text is a single line."""

    class State(models.TextChoices):
        PROPOSED = "proposed"
        ACCEPTED = "accepted"
        REJECTED = "rejected"

    repository = models.ForeignKey("Repository", on_delete=models.CASCADE, related_name="memories")
    kind = models.CharField(
        max_length=20,
        choices=[(kind.value, kind.value.capitalize()) for kind in Kind],
        default=Kind.LESSON.value,
        help_text="Style goes to every task. The others go to tasks that share words or paths.",
    )
    text = models.TextField(max_length=LONGEST["text"], help_text="The fact, or the rule to keep.")
    mistake = models.TextField(
        max_length=LONGEST["mistake"], blank=True, help_text="Of a lesson: what went wrong."
    )
    enforcement = models.TextField(
        max_length=LONGEST["enforcement"],
        blank=True,
        help_text="Of a lesson: what catches the mistake, such as a test or a review.",
    )
    paths = models.TextField(
        max_length=LONGEST["paths"], blank=True, help_text="The files it bears on, one to a line."
    )
    fingerprint = models.CharField(max_length=64, editable=False)
    # Of the text before any edit, so that learning that again does not bring it back.
    first_fingerprint = models.CharField(max_length=64, editable=False)

    source = models.CharField(max_length=20, choices=_SOURCES)
    task = models.ForeignKey(
        "Task", null=True, blank=True, on_delete=models.SET_NULL, related_name="memories"
    )
    # Each point of history at which it was learnt. A rewind past them all takes it back.
    entries = models.ManyToManyField(
        Entry, through="Sighting", related_name="memories", editable=False
    )
    created = models.DateTimeField(auto_now_add=True)

    state = models.CharField(
        max_length=20,
        choices=State,
        default=State.PROPOSED,
        help_text="Proposed serves only the task that learnt it, accepted later ones too, "
        "and rejected none.",
    )
    # Empty on an accepted one if its repository accepted it automatically.
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    decided_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        app_label = "agents"
        ordering = ["-id"]
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint(
                fields=["repository", "fingerprint"], name="one_memory_per_text"
            )
        ]

    def __str__(self) -> str:
        return headline(self.text)


class Sighting(models.Model):
    """A point of history at which a memory was learnt."""

    memory = models.ForeignKey(Memory, on_delete=models.CASCADE, related_name="+")
    entry = models.ForeignKey(Entry, on_delete=models.CASCADE, related_name="+")
    # If the memory was there already: its other fields as they were learnt here. Until it is
    # accepted they stand in for the memory's own, which tell of another task.
    details = JSONText(default=dict)

    class Meta:
        app_label = "agents"
        constraints = [
            models.UniqueConstraint(fields=["memory", "entry"], name="one_sighting_per_entry")
        ]

    def __str__(self) -> str:
        return f"Memory {self.memory_id} at entry {self.entry_id}"
