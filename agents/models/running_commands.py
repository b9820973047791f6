from django.db import models
from django.utils import timezone

from agents.models.steps import Step


class RunningCommand(models.Model):
    """The end of what a task's command has printed so far. The row goes when the command ends."""

    task = models.OneToOneField("Task", on_delete=models.CASCADE, related_name="+")
    step = models.ForeignKey(Step, on_delete=models.CASCADE, related_name="+")
    attempt = models.PositiveIntegerField()
    actor = models.CharField(max_length=150)
    command = models.TextField()
    text = models.TextField(blank=True)
    started = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Running command of task #{self.task_id}"
