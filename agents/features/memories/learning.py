"""Storing what a task has learnt. Every function here needs the task locked."""

from collections.abc import Sequence

from agents.engine.history.entries import append_transition
from agents.engine.history.events import record_event
from agents.engine.locks import lock_repository
from agents.features.memories.models import Memory
from agents.features.memories.queries import learnt_on, same_memory
from agents.features.memories.wording import (
    Kind,
    Learnt,
    Source,
    fingerprint,
    listed_paths,
    says_something,
)
from agents.known_secrets import without_secrets
from agents.models import Approval, Event, Task
from agents.queries.history import path_to
from agents.text.cleaning import headline

MOST_PER_TASK_AND_SOURCE = 10  # What people say is always kept.
MOST_UNDECIDED = 1000


def record_learnt(task: Task, learnt: Sequence[Learnt], paths: Sequence[str] = ()) -> None:
    """Store memories, tied to the task's head. Call in the transaction that moves the head on."""
    if not learnt:
        return
    lock_repository(task.repository_id)
    known = learnt_on(path_to(task.head_id), task.repository_id)
    listed = listed_paths([without_secrets(path) for path in paths])
    for raw in learnt:
        alike = sum(memory.source == raw.source for memory in known)
        if alike >= MOST_PER_TASK_AND_SOURCE and raw.source != Source.PERSON:
            continue
        details = vars(raw.fit_to_store(without_secrets)) | {"paths": listed}
        memory, is_new = _find_or_create(task, details.pop("text"), details)
        if memory in known or memory.state == Memory.State.REJECTED:
            continue
        known.append(memory)
        memory.entries.add(
            task.head_id or 0, through_defaults={"details": {} if is_new else details}
        )
        # A stranger's text may have put it in the model's mouth: then a maintainer decides.
        if task.repository.accept_memories and "quoted" not in task.context:
            proposed = Memory.objects.filter(pk=memory.pk, state=Memory.State.PROPOSED)
            proposed.update(state=Memory.State.ACCEPTED)
        record_event(task, Event.Kind.INFO, f"Remembered ({memory.kind}).\n{memory.text}")
    undecided = Memory.objects.filter(repository_id=task.repository_id, decided_by=None)
    oldest = list(undecided.values_list("pk", flat=True)[MOST_UNDECIDED:])
    Memory.objects.filter(pk__in=oldest).delete()


def learn_from_rejection(task: Task, approval: Approval, comment: str) -> None:
    """Store a rejection's comment as a lesson. The task stops, so no agent is left to do so."""
    if approval.type == Approval.Type.SETUP or not says_something(comment):
        return
    # An entry of its own, for the head may be a checkpoint, and rewinding to that must undo this.
    append_transition(task, task.cursor)
    is_plan = approval.type == Approval.Type.PLAN
    subject = headline(without_secrets(task.text)) if is_plan else approval.title
    mistake = f'A person rejected the {approval.type} for "{subject}".'
    lesson = Learnt(Kind.LESSON, Source.PERSON, comment, mistake, "A person's approval")
    record_learnt(task, [lesson], approval.files)


def _find_or_create(task: Task, text: str, details: dict[str, str]) -> tuple[Memory, bool]:
    if memory := same_memory(task.repository_id, text).first():
        return memory, False
    return Memory.objects.get_or_create(
        repository_id=task.repository_id,
        fingerprint=fingerprint(text),
        defaults={"first_fingerprint": fingerprint(text), "task": task, "text": text, **details},
    )
