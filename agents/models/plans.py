import re

from django.db import models

from agents.flow.plan_limits import ITEM_FIELDS
from agents.text.cleaning import fenced, headline


class Plan(models.Model):
    """One version of a task's plan. A re-plan or an edit copies its finished items to the next."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="plans")
    version = models.PositiveIntegerField()
    created = models.DateTimeField(auto_now_add=True)
    # Both are set if a person wrote this version, at that approval.
    edited_from = models.ForeignKey(
        "self", null=True, blank=True, on_delete=models.RESTRICT, related_name="+"
    )
    approval = models.OneToOneField(
        "Approval", null=True, blank=True, on_delete=models.PROTECT, related_name="edited_plan"
    )

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["task", "version"], name="one_plan_per_version")
        ]

    def __str__(self) -> str:
        return f"Plan {self.version} of task #{self.task_id}"


class TodoItem(models.Model):
    class Status(models.TextChoices):
        PENDING = "pending"
        IN_PROGRESS = "in_progress"
        DONE = "done"

    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="items")
    index = models.PositiveIntegerField()
    description = models.TextField()
    acceptance = models.TextField(blank=True)
    verify = models.TextField(blank=True)
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    commit = models.CharField(max_length=64, blank=True)

    class Meta:
        ordering = ["plan", "index"]
        constraints = [models.UniqueConstraint(fields=["plan", "index"], name="one_item_per_index")]

    def __str__(self) -> str:
        return f"{self.index + 1}. {self.title}"

    @property
    def title(self) -> str:
        """The description's first sentence: not every planner puts it on a line of its own."""
        return headline(re.split(r"(?<!e\.g|i\.e)\. (?=[A-Z])", self.description, maxsplit=1)[0])

    @property
    def content(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ITEM_FIELDS}

    @property
    def fenced_verify(self) -> str:
        return fenced(self.verify)

    @property
    def as_markdown(self) -> str:
        """The item as an entry of a numbered list."""
        lines = [f"{self.index + 1}. {self.description}"]
        if self.acceptance:
            lines.append(f"Done when: {self.acceptance}")
        if self.verify:
            lines.append(f"Verified by:\n{self.fenced_verify}")
        return "\n\n    ".join(line.replace("\n", "\n    ") for line in lines)


def items_of(plan_id: int | None) -> list[TodoItem]:
    return list(TodoItem.objects.filter(plan_id=plan_id).order_by("index")) if plan_id else []
