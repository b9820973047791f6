"""What the review of a branch finds."""

from django.db import models

from agents.models.comments import LineComment


class Finding(models.Model):
    """A reviewing model's remark on one line of a branch's diff."""

    class Severity(models.TextChoices):
        BLOCKING = "blocking"
        MINOR = "minor"

    review = models.ForeignKey("Check", on_delete=models.CASCADE, related_name="findings")
    path = models.TextField()
    side = models.CharField(max_length=3, choices=LineComment.Side)
    line = models.PositiveIntegerField()
    code = models.TextField(blank=True, help_text="The line, as the diff has it.")
    severity = models.CharField(max_length=10, choices=Severity)
    text = models.TextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.path}:{self.line}{' (removed)' * (self.side == LineComment.Side.OLD)}"
