"""What is happening in a task at this moment."""

from dataclasses import dataclass
from typing import Any

from django.db.models import F
from django.db.models.functions import Now

from agents.flow.table import STEPS, Phase, Stage
from agents.models import Step, Task
from agents.models.steps import RunningCommand

STAGES = tuple(Stage)


@dataclass(frozen=True)
class Work:
    agent: str
    doing: str
    stage: str  # One of STAGES, or empty outside an item.

    def __str__(self) -> str:
        return f"{self.agent} {self.doing}"


def work_in(task: Task) -> Work | None:
    if not task.is_running or task.phase == Phase.QUEUED:
        return None
    cursor = task.cursor
    row = STEPS[cursor.step]
    doing = row.doing
    if row.stage:
        item = "the change" if cursor.is_quick else f"item {cursor.item + 1} of {cursor.item_count}"
        doing += f" {cursor.item_name if cursor.documenting or cursor.is_merge else item}"
    author = 1 + cursor.item % 2
    return Work(row.agent.format(author=author, peer=3 - author), doing, row.stage or "")


def output_of(task_id: int) -> dict[str, Any] | None:
    """The command that the task is running. A killed worker leaves its row, but not its lease."""
    running = RunningCommand.objects.filter(
        task=task_id,
        step__state=Step.State.RUNNING,
        step__attempt=F("attempt"),
        step__lease_expires__gt=Now(),
    ).first()
    if running is None:
        return None
    return {
        "actor": running.actor,
        "command": running.command,
        "text": running.text,
        "started": running.started.isoformat(),
    }
