"""What a task looked like at a checkpoint."""

from dataclasses import dataclass
from typing import Any

from agents.adapters.workspace.workspace import stored_checkpoints
from agents.faults import Fault
from agents.known_secrets import without_secrets
from agents.models import Entry, Task
from agents.queries.history import (
    checkpoints_of,
    conversation_entries,
    parts_of,
    path_to,
    since_last_compaction,
)
from agents.refusals import NotFound
from checkpoints.models import Checkpoint
from checkpoints.store import StoreError


@dataclass(frozen=True)
class Conversation:
    role: str
    messages: list[dict[str, Any]]  # In the shape of OpenAI's chat completions.


def get_checkpoint(task: Task, checkpoint_id: int) -> Checkpoint:
    if checkpoint := checkpoints_of(task).filter(pk=checkpoint_id).first():
        return checkpoint
    raise NotFound(f"Task #{task.pk} has no checkpoint {checkpoint_id}: pick one from its list.")


def current_checkpoint_ids(task: Task) -> set[int]:
    """The checkpoints that led to the task's present state. A rewind left the others behind."""
    on_path = {link.id for link in path_to(task.head_id)}
    listed = checkpoints_of(task).values_list("id", "entry__id")
    return {checkpoint for checkpoint, entry in listed if entry in on_path}


def previous_checkpoint(checkpoint: Checkpoint) -> Checkpoint | None:
    earlier = reversed(path_to(checkpoint.entry.parent_id))
    link = next((link for link in earlier if link.kind == Entry.Kind.CHECKPOINT), None)
    return Checkpoint.objects.filter(entry=link.id).first() if link else None


def checkpoint_diff(task: Task, old: Checkpoint, new: Checkpoint) -> str:
    store = stored_checkpoints(task.repository.store_directory)
    try:
        patch = store.diff(old.snapshot, new.snapshot)
    except StoreError as error:
        raise Fault(str(error)) from error
    return without_secrets(patch.decode(errors="backslashreplace"))


def conversation_at(checkpoint: Checkpoint) -> Conversation | None:
    """The conversation of the agent that spoke last before the checkpoint."""
    path = path_to(checkpoint.entry.pk)
    key = next((link.conversation for link in reversed(path) if link.conversation), None)
    if key is None:
        return None
    entries = conversation_entries(since_last_compaction(path, key), key)
    messages = [part.message for part in parts_of(entries)]
    return Conversation(key.partition(":")[0], messages)
