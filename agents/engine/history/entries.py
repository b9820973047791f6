"""Appending to a task's history. Every function here needs the task locked."""

from typing import Any

from agents.engine.history.events import record_event
from agents.flow.cursor import Cursor
from agents.flow.table import STEPS, Phase, StepName
from agents.models import Entry, Event, Task, TodoItem
from agents.models.plans import items_of
from agents.text.cleaning import headline, storable
from checkpoints.models import Checkpoint


def append_entry(task: Task, kind: Entry.Kind, **fields: Any) -> Entry:
    entry = Entry.objects.create(task=task, parent_id=task.head_id, kind=kind, **fields)
    task.head = entry
    return entry


def append_checkpoint(task: Task, label: str, **details: Any) -> Checkpoint:
    """Record a checkpoint: the files after the last finished tool call, and the history so far."""
    checkpoint = Checkpoint.objects.create(
        label=headline(storable(label), 200), snapshot=task.snapshot, tree=task.snapshot_tree
    )
    append_entry(
        task,
        Entry.Kind.CHECKPOINT,
        checkpoint=checkpoint,
        cursor=task.stored_cursor,
        details=details,
    )
    record_event(task, Event.Kind.CHECKPOINT, f"Checkpoint {checkpoint.pk}: {checkpoint.label}")
    return checkpoint


def append_transition(task: Task, cursor: Cursor) -> None:
    set_cursor(task, cursor)
    append_entry(task, Entry.Kind.TRANSITION, cursor=task.stored_cursor)


def set_cursor(task: Task, cursor: Cursor) -> None:
    task.stored_cursor = cursor.dump()
    task.branch = cursor.branch
    task.plan_id = cursor.plan
    for item in items_of(cursor.plan):
        progress = _progress(item.index, cursor)
        if (item.status, item.commit) != progress:
            item.status, item.commit = progress
            item.save(update_fields=["status", "commit"])


def _progress(index: int, cursor: Cursor) -> tuple[str, str]:
    if index < len(cursor.commits):
        return TodoItem.Status.DONE, cursor.commits[index]
    is_planning = index >= cursor.item and STEPS[cursor.step].phase == Phase.PLANNING
    if is_planning or index > cursor.item + len(cursor.above):
        return TodoItem.Status.PENDING, ""
    if cursor.step == StepName.PUSH and index == cursor.item and not cursor.is_merge:
        return TodoItem.Status.IN_PROGRESS, cursor.approved_commit
    return TodoItem.Status.IN_PROGRESS, ""
