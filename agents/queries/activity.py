"""What is happening in a task at this moment."""

from dataclasses import dataclass
from typing import Any

from django.db.models import F
from django.db.models.functions import Now

from agents.flow.table import Phase, StepName
from agents.models import Step, Task
from agents.models.running_commands import RunningCommand

STAGES = ("Code", "Review", "Test", "Approve", "Commit")

# Who does each step, what they do, and in which of an item's stages.
_WORK = {
    StepName.ROUTE: ("Router", "is reading the request", ""),
    StepName.LOAD_CONTEXT: ("Daedalus", "is preparing the repository", ""),
    StepName.RESEARCH: ("Researcher", "is reading the code", ""),
    StepName.PLAN: ("Planner", "is writing the plan", ""),
    StepName.PLAN_GATE: ("Daedalus", "is handing over the plan", ""),
    StepName.CODE: ("Coder {author}", "is writing", "Code"),
    StepName.DOCUMENT: ("Documenter", "is writing", "Code"),
    StepName.QUICK_CHECKS: ("Daedalus", "is checking", "Code"),
    StepName.PEER_REVIEW: ("Coder {peer}", "is reviewing", "Review"),
    StepName.PLANNER_REVIEW: ("Planner", "is reviewing", "Review"),
    StepName.RUN_TESTS: ("Daedalus", "is testing", "Test"),
    StepName.TESTER_REVIEW: ("Tester", "is testing", "Test"),
    StepName.GATE: ("Daedalus", "is handing over", "Approve"),
    StepName.COMMIT: ("Daedalus", "is committing", "Commit"),
    StepName.PUSH: ("Daedalus", "is pushing", "Commit"),
    StepName.FINISH: ("Daedalus", "is finishing", ""),
    StepName.PREPARE: ("Daedalus", "is preparing the instance", ""),
    StepName.SCORE: ("Daedalus", "is running the hidden tests", ""),
    StepName.FORGE_TOOL: ("Toolsmith", "is forging the tool", ""),
    StepName.PROVE_TOOLS: ("Daedalus", "is running the tool's tests", ""),
    StepName.TRY_TOOL: ("Daedalus", "is trying the tool", ""),
}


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
    agent, doing, stage = _WORK[cursor.step]
    if stage:
        item = f"item {cursor.item + 1} of {cursor.item_count}"
        doing += f" {'the docs' if cursor.documenting else item}"
    author = 1 + cursor.item % 2
    return Work(agent.format(author=author, peer=3 - author), doing, stage)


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
