"""Which memories hold, and which of them an agent is told."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from agents.features.memories.models import Memory, Sighting
from agents.features.memories.wording import Kind, Source, fingerprint, single_line
from agents.models import Entry, Repository, Role, Task
from agents.queries.access import repositories_for, role_in
from agents.queries.history import Link, words_of_people
from agents.refusals import Forbidden, NotFound
from agents.text.relevance import scores, within_budget

BUDGET_CHARACTERS = 4000
_CHARACTERS_OF_LABELS = 50


class _Rewind(NamedTuple):
    id: int
    to: int


def memories_for(user: User) -> QuerySet[Memory]:
    return standing_memories(repositories_for(user)).select_related("repository", "decided_by")


def get_memory(user: User, memory_id: int) -> Memory:
    if memory := memories_for(user).filter(pk=memory_id).first():
        return memory
    raise NotFound(f"There is no memory {memory_id}.")


def may_curate(user: User, repository: Repository) -> bool:
    return role_in(user, repository) >= Role.MAINTAINER


def require_curator(user: User, repository: Repository) -> None:
    if not may_curate(user, repository):
        raise Forbidden(f"Only a maintainer of {repository} may change its memories: ask one.")


def same_memory(repository_id: int, text: str) -> QuerySet[Memory]:
    """The memory with this text, in any state, even if it was reworded or rewound since."""
    wanted = fingerprint(text)
    alike = Q(fingerprint=wanted) | Q(first_fingerprint=wanted)
    return Memory.objects.filter(alike, repository_id=repository_id)


def standing_memories(repositories: QuerySet[Repository]) -> QuerySet[Memory]:
    """All memories but those that a rewind took back before any person had decided on them."""
    memories = Memory.objects.filter(repository__in=repositories)
    rewinds: dict[int, list[_Rewind]] = defaultdict(list)
    # A task's history lives on from its own head, and from where each fork left it.
    tips: dict[int, list[float]] = defaultdict(lambda: [math.inf])
    for pk, task, parent, parents_task in (
        Entry.objects.filter(kind=Entry.Kind.REWIND, task__repository__in=repositories)
        .order_by("-id")
        .values_list("id", "task", "parent", "parent__task")
    ):
        rewinds[task].append(_Rewind(pk, parent))
        if parents_task != task:
            tips[parents_task].append(parent)
    undecided = Sighting.objects.filter(memory__in=memories.filter(decided_by=None))
    holds: dict[int, bool] = defaultdict(bool)
    for memory, entry, task in undecided.values_list("memory", "entry", "entry__task"):
        holds[memory] |= any(_leads_to(entry, tip, rewinds[task]) for tip in tips[task])
    return memories.exclude(pk__in=[memory for memory, held in holds.items() if not held])


def _leads_to(entry: int, tip: float, rewinds: Sequence[_Rewind]) -> bool:
    """Whether `entry` is on the path to `tip`. Entries follow each other by id, but for rewinds."""
    for rewind in rewinds:  # Newest first.
        if entry < rewind.id <= tip:
            tip = rewind.to
    return entry <= tip


def learnt_on(path: list[Link], repository_id: int) -> list[Memory]:
    """What was learnt along this history and not rejected. A fork's begins in another task."""
    on_path = {link.id for link in path}
    sightings = Sighting.objects.filter(memory__repository_id=repository_id)
    own = [pk for pk, entry in sightings.values_list("pk", "entry") if entry in on_path]
    memories = {}
    for sighting in sightings.filter(pk__in=own).select_related("memory"):
        memory = sighting.memory
        if memory.state == Memory.State.PROPOSED:
            for name, value in sighting.details.items():
                setattr(memory, name, value)
        if memory.state != Memory.State.REJECTED:
            memories[memory.pk] = memory
    return list(memories.values())


def accepted_memories(repository_id: int) -> QuerySet[Memory]:
    repository = Repository.objects.filter(pk=repository_id)
    return standing_memories(repository).filter(state=Memory.State.ACCEPTED)


def relevant_memories(task: Task, path: list[Link], about: str) -> list[Memory]:
    """The task's own memories, style rules, and accepted ones that share terms with `about`."""
    source = task.repository.copy_of_id or task.repository_id
    if "memory" in task.config.get("switched_off", ()):
        return []
    if not Memory.objects.filter(repository_id=source).exists():
        return []
    own = set(learnt_on(path, task.repository_id))
    candidates = own | set(accepted_memories(source))
    # An agent is told the words of this task's people in any case, and whole.
    heard = single_line(" ".join(words_of_people(path)))
    candidates -= {m for m in own if m.source == Source.PERSON and m.text[:-1] in heard}
    score = scores(about, {m: f"{m.text} {m.mistake} {m.paths}" for m in candidates})
    ranked = sorted(candidates, key=lambda memory: (-score[memory], -memory.pk))
    others = [memory for memory in ranked if memory not in own]
    groups = (
        [memory for memory in ranked if memory in own],
        [memory for memory in others if memory.kind == Kind.STYLE],
        [memory for memory in others if memory.kind != Kind.STYLE and score[memory]],
    )
    sizes = {m: len(m.text + m.mistake + m.enforcement) + _CHARACTERS_OF_LABELS for m in ranked}
    return within_budget(groups, sizes, BUDGET_CHARACTERS)
