"""A task's steps, and the command that a step is running."""

from django.db import models
from django.utils import timezone


class Step(models.Model):
    """One box of the flow for a worker to run, and that worker's lease on it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        CANCELLED = "cancelled"

    UNFINISHED = (State.QUEUED, State.RUNNING)

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="steps")
    name = models.CharField(max_length=30)
    epoch = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    queued = models.DateTimeField(default=timezone.now)
    started = models.DateTimeField(
        null=True, blank=True, db_index=True, help_text="When it was last claimed."
    )
    finished = models.DateTimeField(null=True, blank=True)

    # Raised by each claim, which voids the writes of a worker that was wrongly presumed dead.
    attempt = models.PositiveIntegerField(default=0)
    owner = models.CharField(max_length=300, blank=True)
    worker = models.ForeignKey(
        "Worker", null=True, blank=True, on_delete=models.SET_NULL, related_name="steps"
    )
    lease_expires = models.DateTimeField(null=True, blank=True)
    crashes = models.PositiveIntegerField(default=0, help_text="Since the last progress.")
    head_at_claim = models.PositiveBigIntegerField(null=True, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["task"],
                condition=models.Q(state__in=["queued", "running"]),
                name="one_unfinished_step_per_task",
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} of task #{self.task_id}"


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
