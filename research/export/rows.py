"""The fields that rows of trajectories and of pairs share.

A loader guesses a JSON or CSV file's types from its first rows. So no column is ever null or
empty, and whatever has no fixed shape is JSON text.
"""

import json
from collections.abc import Iterable
from datetime import datetime
from enum import Enum, auto
from typing import Any

from agents.models import Entry
from agents.text.cleaning import storable
from agents.text.masking import Secrets
from research.export.conversations import Conversation
from research.export.decisions import Decision

Row = dict[str, Any]
NONE = "none"


class Column(Enum):
    TEXT = auto()
    NUMBER = auto()
    FLAG = auto()
    MESSAGES = auto()  # Role and content.
    MESSAGES_WITH_CALLS = auto()


ORIGIN = {
    "task_id": Column.NUMBER,
    "repository": Column.TEXT,
    "request": Column.TEXT,
    "role": Column.TEXT,
    "model": Column.TEXT,
    "is_evaluation": Column.FLAG,
    "created": Column.TEXT,
}


def origin(conversation: Conversation, entries: list[Entry], secrets: Secrets) -> Row:
    task = conversation.task
    models = (each.details.get("model") for each in entries if each.kind == Entry.Kind.REPLY)
    fields = {
        "task_id": task.pk,
        "repository": task.repository.name,
        "request": task.text,
        "role": conversation.role,
        "model": ", ".join(dict.fromkeys(filter(None, models))) or NONE,
        "is_evaluation": task.repository.is_throwaway,
        "created": _time(entries[0].created),
    }
    return masked(fields, secrets)


def hand_ins(entries: list[Entry]) -> list[int]:
    """The id of the entry that ends each attempt."""
    return [entry.pk for entry in entries if "closing" in entry.details]


def decisions_text(
    conversation: Conversation, shown: Iterable[Decision], ends: list[int], secrets: Secrets
) -> str:
    listed = []
    for each in sorted(shown, key=lambda decision: decision.time):
        attempt = sum(end <= conversation.decisions[each] for end in ends)
        fields = {name: value for name, value in vars(each).items() if name != "subject"}
        listed.append(fields | {"time": _time(each.time), "attempt": attempt})
    return json_text(listed, secrets)


def json_text(value: Any, secrets: Secrets) -> str:
    return json.dumps(masked(value, secrets), ensure_ascii=False)


def masked(value: Any, secrets: Secrets) -> Any:
    """Mask secrets in the values, not in their JSON, where any character may be escaped."""
    if isinstance(value, str):
        return secrets.masked(storable(value))
    if isinstance(value, dict):
        return {masked(key, secrets): masked(each, secrets) for key, each in value.items()}
    return [masked(each, secrets) for each in value] if isinstance(value, list) else value


def _time(time: datetime) -> str:
    """A time with a fraction, or Arrow reads it from JSON as a timestamp and from CSV as text."""
    return time.isoformat(timespec="milliseconds")
