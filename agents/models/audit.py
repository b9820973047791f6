from typing import Any

from django.conf import settings
from django.db import models

# A record outlives what it names, and cannot be updated when that goes.
_LOOSE_LINK: dict[str, Any] = {"null": True, "db_constraint": False, "related_name": "+"}


class AuditRecord(models.Model):
    """Who decided what. The database itself refuses to change or delete one."""

    time = models.DateTimeField(auto_now_add=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.DO_NOTHING, **_LOOSE_LINK)
    username = models.CharField("who", max_length=150, help_text="As it was then.")
    action = models.CharField(max_length=60, db_index=True)
    subject = models.CharField(max_length=300)
    detail = models.TextField(blank=True)
    repository = models.ForeignKey("Repository", models.DO_NOTHING, **_LOOSE_LINK)
    repository_name = models.CharField("repository", max_length=100, blank=True)
    task = models.ForeignKey("Task", models.DO_NOTHING, **_LOOSE_LINK)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit trail"

    def __str__(self) -> str:
        return f"{self.username}: {self.action}, {self.subject}"
