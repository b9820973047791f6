"""A fork beside its source."""

from dataclasses import dataclass

from agents.adapters.outside.programs import BUILT_IN
from agents.faults import Fault
from agents.models import Task, TodoItem
from agents.queries.checkpoints import checkpoint_diff
from agents.queries.coders import agent_title
from agents.queries.history import checkpoints_of
from agents.queries.status import todo_items
from agents.refusals import NotFound
from checkpoints.models import Checkpoint


@dataclass(frozen=True)
class Side:
    task: Task
    items: list[TodoItem]
    patch: str  # From where the two parted to the task's present files.
    problem: str = ""  # Why there is no patch.

    @property
    def models(self) -> list[str]:
        return sorted(set(self.task.config.get("models", {}).values()))

    @property
    def agents(self) -> list[str]:
        return sorted(set(self.task.config.get("agents", {}).values()))

    @property
    def outside_agents(self) -> list[str]:
        return [agent_title(name) for name in self.agents if name != BUILT_IN]


def sides_of(fork: Task) -> list[Side]:
    """The two sides of a comparison: the fork's source, then the fork."""
    parting = checkpoints_of(fork).first()
    if fork.forked_from is None or parting is None:
        raise NotFound(f"Task #{fork.pk} is not a fork: fork it at a checkpoint to compare.")
    return [_side(task, parting) for task in (fork.forked_from, fork)]


def _side(task: Task, parting: Checkpoint) -> Side:
    try:
        patch = checkpoint_diff(task, parting, Checkpoint(snapshot=task.snapshot))
    except Fault as fault:
        return Side(task, todo_items(task), "", str(fault))
    return Side(task, todo_items(task), patch)
