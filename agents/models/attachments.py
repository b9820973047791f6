from typing import Any

from django.db import models
from django.urls import reverse

from agents.text.attachment_references import path_of


class Attachment(models.Model):
    """An image or a text file of a task. Its bytes are in the attachment store, under `key`."""

    class Origin(models.TextChoices):
        REQUEST = "request"
        MESSAGE = "message"
        TOOL = "tool"  # An image that an agent looked at.
        PROOF = "proof"  # An image that a coder handed in with a change.

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="attachments")
    origin = models.CharField(max_length=10, choices=Origin)
    key = models.CharField(max_length=24, db_index=True, help_text="A digest of its bytes.")
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=40)
    size = models.PositiveBigIntegerField(help_text="In bytes, as it is stored.")
    width = models.PositiveIntegerField(default=0)
    height = models.PositiveIntegerField(default=0)
    lines = models.PositiveIntegerField(default=0)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.task_id, self.key])

    @property
    def path(self) -> str:
        """What the file tools call it."""
        return path_of(self.key)

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    def as_image(self) -> dict[str, Any]:
        """The reference that a message or an approval holds in place of the bytes."""
        return {
            name: getattr(self, name) for name in ("key", "name", "media_type", "width", "height")
        }
