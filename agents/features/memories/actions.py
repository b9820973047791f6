"""What maintainers do with a repository's memories."""

from collections.abc import Collection, Mapping

from django.contrib.auth.models import User
from django.utils import timezone

from agents.actions.validation import validated_text
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.features.memories.models import Memory
from agents.features.memories.queries import (
    get_memory,
    memories_for,
    require_curator,
    same_memory,
    standing_memories,
)
from agents.features.memories.wording import LONGEST, Kind, Source, fingerprint, single_line
from agents.models import Repository
from agents.refusals import Conflict, NotFound, Refusal

EDITABLE = ("kind", *LONGEST)
_ACTIONS = {Memory.State.ACCEPTED: "Accepted a memory", Memory.State.REJECTED: "Rejected a memory"}


@locked_database()
def add_memory(user: User, repository: Repository, fields: Mapping[str, str]) -> Memory:
    """Add a maintainer's own memory, which is accepted from the start."""
    require_curator(user, repository)
    memory = Memory(repository=repository, source=Source.MAINTAINER)
    checked = checked_fields(memory, {"text": "", **fields})
    if twin := same_memory(repository.pk, checked["text"]).first():
        memory = twin  # One that a rewind took back, or the check would have refused it.
    _set_state(memory, user, Memory.State.ACCEPTED)
    _save(memory, checked)
    _audit(user, "Added a memory", memory, _described(checked))
    return memory


@locked_database()
def edit_memory(user: User, memory_id: int, fields: Mapping[str, str]) -> Memory:
    """Changes only the fields that are given."""
    require_curator(user, get_memory(user, memory_id).repository)
    memory = Memory.objects.get(pk=memory_id)
    checked = checked_fields(memory, fields)
    changes = {name: value for name, value in checked.items() if value != getattr(memory, name)}
    if not changes:
        return memory
    before = _described({name: getattr(memory, name) for name in changes})
    if "text" in changes:  # Any twin is one that a rewind took back.
        twins = same_memory(memory.repository_id, changes["text"])
        twins.exclude(pk=memory.pk).filter(decided_by=None).delete()
    if memory.state == Memory.State.ACCEPTED:  # Its editor now vouches for it.
        _set_state(memory, user, Memory.State.ACCEPTED)
    _save(memory, changes)
    _audit(user, "Edited a memory", memory, f"Before:\n{before}\nAfter:\n{_described(changes)}")
    return memory


@locked_database()
def decide_memories(user: User, memory_ids: Collection[int], *, accepted: bool) -> list[Memory]:
    """Accept or reject all these memories or, if one is refused, none."""
    state = Memory.State.ACCEPTED if accepted else Memory.State.REJECTED
    memories = list(memories_for(user).filter(pk__in=memory_ids))
    if missing := set(memory_ids) - {memory.pk for memory in memories}:
        raise NotFound(f"There is no memory {min(missing)}.")
    for repository in {memory.repository for memory in memories}:
        require_curator(user, repository)
    for memory in memories:
        if memory.state != state or memory.decided_by is None:
            _set_state(memory, user, state)
            memory.save(update_fields=["state", "decided_by", "decided_at"])
            _audit(user, _ACTIONS[state], memory, memory.text)
    return memories


def checked_fields(memory: Memory, fields: Mapping[str, str]) -> dict[str, str]:
    """The given fields as they would be stored in `memory`."""
    checked = {name: _checked(name, fields[name]) for name in EDITABLE if name in fields}
    if "text" in checked:
        twins = same_memory(memory.repository_id, checked["text"]).exclude(pk=memory.pk)
        standing = standing_memories(Repository.objects.filter(pk=memory.repository_id))
        if twin := standing.filter(pk__in=twins).first():
            raise Conflict(f"Memory {twin.pk} ({twin.state}) says that already: change that one.")
    return checked


def _checked(name: str, value: str) -> str:
    if_empty = "write the fact or the rule" if name == "text" else ""
    value = validated_text(value, what=name, if_empty=if_empty)
    if name == "kind":
        if value.lower() not in tuple(Kind):
            raise Refusal(f"That is no kind of memory: choose one of {', '.join(Kind)}.")
        return value.lower()
    lines = value.splitlines() if name == "paths" else [value]
    value = "\n".join(filter(None, map(single_line, lines)))
    if len(value) > LONGEST[name]:
        raise Refusal(
            f"There are {len(value):,} characters in {name}: use {LONGEST[name]} at most."
        )
    return value


def _set_state(memory: Memory, user: User, state: Memory.State) -> None:
    memory.state, memory.decided_by, memory.decided_at = state, user, timezone.now()


def _save(memory: Memory, fields: Mapping[str, str]) -> None:
    for name, value in fields.items():
        setattr(memory, name, value)
    memory.fingerprint = fingerprint(memory.text)
    memory.first_fingerprint = memory.first_fingerprint or memory.fingerprint
    memory.save()


def _described(fields: Mapping[str, str]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items() if value)


def _audit(user: User, action: str, memory: Memory, detail: str) -> None:
    subject = f"Memory {memory.pk}: {memory}"
    record_audit(user, action, subject, repository=memory.repository, detail=detail)
