import re

from django.conf import settings
from django.db import models

from agents.models.repositories import Role


class AuditRecord(models.Model):
    """Who decided what. The database itself refuses to change or delete one."""

    # Its links have no constraints: a record outlives what it names, and cannot be updated then.
    time = models.DateTimeField(auto_now_add=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        null=True,
        db_constraint=False,
        related_name="+",
    )
    username = models.CharField("who", max_length=150, help_text="As it was then.")
    action = models.CharField(max_length=60, db_index=True)
    subject = models.CharField(max_length=300)
    detail = models.TextField(blank=True)
    repository = models.ForeignKey(
        "Repository", models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    repository_name = models.CharField("repository", max_length=100, blank=True)
    task = models.ForeignKey(
        "Task", models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit trail"

    def __str__(self) -> str:
        return f"{self.username}: {self.action}, {self.subject}"

    @property
    def details(self) -> str:
        """`detail` for people. Release 0.1.0 stored a user's role as its number."""
        if self.action not in ("Added a user", "Changed a user"):
            return self.detail
        number = r"(?m)(?<=^role: )[0-4]$"
        return re.sub(number, lambda found: Role(int(found[0])).label.lower(), self.detail)
