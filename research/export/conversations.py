"""The conversations of tasks as they stand now, each once, with what was decided about them."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from agents.models import Approval, Entry, Task
from agents.queries.history import Link, conversation_entries, path_to
from research.export.decisions import Decision, decisions_in

_WRITERS = ("coder", "documenter")


class _Stamp(NamedTuple):
    task_id: int
    created: datetime
    is_demo: bool


@dataclass
class Conversation:
    """One agent's conversation. Its messages are loaded only when they are asked for."""

    task: Task
    key: str
    path: list[Link]  # Its task's whole history.
    links: list[Link] = field(default_factory=list)
    # Each with the id of the entry that the conversation had reached by then.
    decisions: dict[Decision, int] = field(default_factory=dict)

    @property
    def role(self) -> str:
        return self.key.partition(":")[0]

    def entries(self) -> list[Entry]:
        return conversation_entries(self.path, self.key)

    def holds(self, other: "Conversation") -> bool:
        return other.links[-1] in self.links and other.decisions.keys() <= self.decisions.keys()


def conversations_of(family: list[Task]) -> Iterator[Conversation]:
    """The conversations of a family of forks. A shared one, or a shared start, comes once."""
    by_end: dict[int, Conversation] = {}
    for task in family:
        for each in _conversations(task):
            by_end.setdefault(each.links[-1].id, each).decisions.update(each.decisions)
    for each in by_end.values():
        if not any(other is not each and other.holds(each) for other in by_end.values()):
            yield each


def _conversations(task: Task) -> list[Conversation]:
    path = path_to(task.head_id)
    rows = Entry.objects.values_list("pk", "task_id", "created", "task__is_demo")
    stamps: dict[int, _Stamp] = {}
    for link in reversed(path):
        if link.id not in stamps:  # The first of the next task up the line of forks.
            own = rows.filter(task__in=Entry.objects.filter(pk=link.id).values("task"))
            stamps |= {row[0]: _Stamp(*row[1:]) for row in own}
    decided = _decisions_by_entry(path, stamps)

    found: dict[str, Conversation] = {}
    replayed = set()
    planner = writer = None
    for link in path:
        if key := link.conversation:
            conversation = found.setdefault(key, Conversation(task, key, path))
            conversation.links.append(link)
            planner = conversation if conversation.role == "planner" else planner
            writer = conversation if conversation.role in _WRITERS else writer
            if link.kind == Entry.Kind.REPLY and stamps[link.id].is_demo:
                replayed.add(key)  # A demo can be forked with a real model.
        for decision in decided.get(link.id, ()):
            if author := planner if decision.kind == Approval.Type.PLAN else writer:
                author.decisions[decision] = author.links[-1].id
    return [each for key, each in found.items() if key not in replayed]


def _decisions_by_entry(path: list[Link], stamps: dict[int, _Stamp]) -> dict[int, list[Decision]]:
    """Decisions by the entry that was the head when each was made, but for rewound ones."""
    times = [stamps[link.id].created for link in path]
    placed: dict[int, list[Decision]] = {}
    for decision in decisions_in({stamp.task_id for stamp in stamps.values()}):
        following = bisect_right(times, decision.time)
        is_undone = following < len(path) and path[following].kind == Entry.Kind.REWIND
        if following and not is_undone:
            head = path[following - 1].id
            if stamps[head].task_id == decision.task_id:
                placed.setdefault(head, []).append(decision)
    return placed
