from django.conf import settings
from django.db import models


class LineComment(models.Model):
    """A comment on a line of an approval's diff. It is a draft until its author decides."""

    class Side(models.TextChoices):
        OLD = "old"
        NEW = "new"

    approval = models.ForeignKey("Approval", on_delete=models.CASCADE, related_name="line_comments")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.PROTECT, related_name="+")
    path = models.TextField()
    side = models.CharField(max_length=3, choices=Side)
    line = models.PositiveIntegerField()
    code = models.TextField(blank=True, help_text="The line, as the diff has it.")
    text = models.TextField()
    is_draft = models.BooleanField(default=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["approval_id", "path", "line", "id"]

    def __str__(self) -> str:
        return f"{self.path}, line {self.line} of the {self.side} version"

    @property
    def in_context(self) -> str:
        """The comment with its line quoted, for a reader who does not have the diff at hand."""
        return f"{self}:\n> {self.code}\n{self.text}"
