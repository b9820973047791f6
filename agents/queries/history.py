"""Reading a task's history: the path from an entry back to the root, across forks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import QuerySet

from agents.adapters.chat.compaction import Kind, Part
from agents.models import Entry, Task
from checkpoints.models import Checkpoint


class Link(NamedTuple):
    id: int
    parent: int | None
    kind: str
    conversation: str


def path_to(head: int | None) -> list[Link]:
    """The entries from the root to `head`, oldest first and without their contents."""
    known: dict[int, Link] = {}
    path = []
    while head is not None:
        if head not in known:
            known = {row[0]: Link(*row) for row in _links_up_to(head)}
        path.append(known[head])
        head = known[head].parent
    return path[::-1]


def _links_up_to(head: int) -> QuerySet[Entry, tuple[int, int | None, str, str]]:
    its_task = Entry.objects.filter(pk=head).values("task")
    entries = Entry.objects.filter(task__in=its_task, pk__lte=head)
    return entries.values_list("id", "parent_id", "kind", "conversation")


def load_entries(links: Iterable[Link]) -> list[Entry]:
    ids = [link.id for link in links]
    found = Entry.objects.in_bulk(ids)
    return [found[pk] for pk in ids]


def conversation_entries(path: list[Link], conversation: str) -> list[Entry]:
    """The conversation's entries, less the tool calls that a rewind took back."""
    wanted = (
        link for link in path if link.conversation == conversation or link.kind == Entry.Kind.REWIND
    )
    entries: list[Entry] = []
    for entry in load_entries(wanted):
        if entry.kind == Entry.Kind.REWIND:
            _drop_unanswered_calls(entries)
        else:
            entries.append(entry)
    return entries


def since_last_compaction(path: list[Link], conversation: str) -> list[Link]:
    """The end of the path, which holds all that the conversation's model still reads."""
    wanted = (Entry.Kind.COMPACTION, conversation)
    starts = [at for at, link in enumerate(path) if (link.kind, link.conversation) == wanted]
    return path[starts[-1] :] if starts else path


def parts_of(entries: list[Entry]) -> list[Part]:
    """A conversation as its model reads it: the latest compaction, and what followed."""
    parts: list[Part] = []
    for position, entry in enumerate(entries):
        if entry.kind == Entry.Kind.COMPACTION:
            parts = [Part(**stored) for stored in entry.details["parts"]]
        elif position < 2:
            parts.append(Part(entry.message, Kind.OPENING))
        elif entry.kind in (Entry.Kind.NOTE, Entry.Kind.ANSWER):
            parts.append(Part(entry.message, Kind.WORDS))
        else:
            kind = Kind.FEEDBACK if entry.details.get("feedback") else Kind.WORK
            parts.append(Part(entry.message, kind))
    return parts


def unanswered_calls(entries: list[Entry]) -> tuple[Entry | None, list[dict[str, Any]]]:
    """The reply that the conversation ends on, and those of its calls that have no result."""
    answered = set()
    for entry in reversed(entries):
        if entry.kind == Entry.Kind.REPLY:
            calls = entry.message.get("tool_calls") or []
            return entry, [call for call in calls if call["id"] not in answered]
        if entry.kind not in (Entry.Kind.RESULT, Entry.Kind.ANSWER):
            break
        answered.add(entry.message["tool_call_id"])
    return None, []


def _drop_unanswered_calls(entries: list[Entry]) -> None:
    reply, dropped = unanswered_calls(entries)
    if reply is None or not dropped:
        return
    if kept := [call for call in reply.message["tool_calls"] if call not in dropped]:
        reply.message["tool_calls"] = kept
    else:
        entries.remove(reply)


def words_of_people(path: list[Link]) -> list[str]:
    """All that people have told the task's agents, answers to questions included."""
    links = (link for link in path if link.kind in (Entry.Kind.NOTE, Entry.Kind.ANSWER))
    return [entry.details["words"] for entry in load_entries(links) if entry.details["words"]]


def checkpoints_of(task: Task) -> QuerySet[Checkpoint]:
    """A task's checkpoints, oldest first, including those that a rewind left behind."""
    return Checkpoint.objects.filter(entry__task=task)
