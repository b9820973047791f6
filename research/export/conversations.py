"""The conversations of tasks as they stand now, each once, with what was decided about them."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from agents.flow.cursor import Cursor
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

    @property
    def subject(self) -> str:
        """The item that it is about, or the commit that it merges."""
        return self.key.split(":")[1]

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
    planner, present = None, ""
    # By subject, since a change may be decided while later ones are being written.
    writers: dict[str, Conversation] = {}
    subjects = _subjects_by_entry(stamps)
    for link in path:
        present = subjects.get(link.id, present)
        if key := link.conversation:
            conversation = found.setdefault(key, Conversation(task, key, path))
            conversation.links.append(link)
            planner = conversation if conversation.role == "planner" else planner
            if conversation.role in _WRITERS:
                present = conversation.subject
                writers[present] = conversation
            if link.kind == Entry.Kind.REPLY and stamps[link.id].is_demo:
                replayed.add(key)  # A demo can be forked with a real model.
        for decision in decided.get(link.id, ()):
            writer = writers.get(decision.subject or present)
            if author := planner if decision.kind == Approval.Type.PLAN else writer:
                author.decisions[decision] = author.links[-1].id
    return [each for key, each in found.items() if key not in replayed]


def _subjects_by_entry(stamps: dict[int, _Stamp]) -> dict[int, str]:
    """What each transition made the task's present work, to which checks then belong."""
    tasks = {stamp.task_id for stamp in stamps.values()}
    moves = Entry.objects.filter(task__in=tasks, kind=Entry.Kind.TRANSITION)
    cursors = ((pk, Cursor.load(stored)) for pk, stored in moves.values_list("pk", "cursor"))
    return {pk: str(cursor.merged or cursor.item) for pk, cursor in cursors}


def _decisions_by_entry(path: list[Link], stamps: dict[int, _Stamp]) -> dict[int, list[Decision]]:
    """Decisions by the entry that was the head when each was made, but for rewound ones."""
    times = [stamps[link.id].created for link in path]
    placed: dict[int, list[Decision]] = {}
    for decision in decisions_in({stamp.task_id for stamp in stamps.values()}):
        following = bisect_right(times, decision.time)
        if following and not _goes_back(path[following - 1 : following + 1], stamps):
            head = path[following - 1].id
            if stamps[head].task_id == decision.task_id:
                placed.setdefault(head, []).append(decision)
    return placed


def _goes_back(pair: list[Link], stamps: dict[int, _Stamp]) -> bool:
    """Whether the second entry is a fork or a rewind that, unlike a restack, left entries out."""
    if len(pair) < 2 or pair[1].kind != Entry.Kind.REWIND:
        return False
    first, second = (link.id for link in pair)
    task_id = stamps[first].task_id
    left_behind = (first < pk < second for pk, each in stamps.items() if each.task_id == task_id)
    return stamps[second].task_id != task_id or any(left_behind)
