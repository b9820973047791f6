"""A row for each conversation of an agent."""

import json
from collections.abc import Iterator
from typing import Any

from agents.models import Entry
from agents.queries.history import unanswered_calls
from agents.text.masking import Secrets
from research.export import rows
from research.export.conversations import Conversation
from research.export.decisions import Decision
from research.export.rows import NONE, Column, Row, json_text, masked

COLUMNS = {
    "id": Column.TEXT,
    **rows.ORIGIN,
    "outcome": Column.TEXT,
    "decided_by": Column.TEXT,
    "was_compacted": Column.FLAG,
    "messages": Column.MESSAGES_WITH_CALLS,
    "tools": Column.TEXT,
    "decisions": Column.TEXT,
}


def trajectories(conversation: Conversation, secrets: Secrets) -> Iterator[Row]:
    """The rows of a conversation. There are none until a tool call has had its result."""
    entries = conversation.entries()
    reply, open_calls = unanswered_calls(entries)
    if reply and open_calls:  # Still running, or waiting for a person.
        entries = entries[: entries.index(reply)]
    messages = list(_messages(entries, secrets))
    if not any(message["role"] == "tool" for message in messages):
        return
    offered = (tool for entry in entries for tool in entry.details.get("tools", ()))
    tools = {tool["function"]["name"]: tool for tool in offered}
    ends = rows.hand_ins(entries)
    last = _last_word(conversation, ends)
    yield {
        "id": f"entry-{entries[-1].pk}",
        **rows.origin(conversation, entries, secrets),
        "outcome": last.verdict if last else NONE,
        "decided_by": last.by.value if last else NONE,
        "was_compacted": any(entry.kind == Entry.Kind.COMPACTION for entry in entries),
        "messages": messages,
        "tools": json_text(list(tools.values()), secrets),
        "decisions": rows.decisions_text(conversation, conversation.decisions, ends, secrets),
    }


def _last_word(conversation: Conversation, ends: list[int]) -> Decision | None:
    """What became of the last attempt. A check that it passed on the way settles nothing."""
    settling = (
        each
        for each, reached in conversation.decisions.items()
        if ends and reached >= ends[-1] and (each.is_at_gate or each.sends_back)
    )
    return max(settling, key=lambda each: each.time, default=None)


def _messages(entries: list[Entry], secrets: Secrets) -> Iterator[Row]:
    names = {}
    for message in (entry.message for entry in entries if entry.kind != Entry.Kind.COMPACTION):
        calls = message.get("tool_calls") or []
        names.update({call["id"]: call["function"]["name"] for call in calls})
        answered = message.get("tool_call_id")
        yield {
            "role": message["role"],
            "content": masked(message.get("content") or "", secrets),
            "tool_calls": [_call(call, secrets) for call in calls] or None,
            "tool_call_id": masked(answered, secrets),
            "name": masked(names.get(answered), secrets),
        }


def _call(call: dict[str, Any], secrets: Secrets) -> Row:
    function = {
        "name": masked(call["function"]["name"], secrets),
        "arguments": json_text(json.loads(call["function"]["arguments"]), secrets),
    }
    return {"id": masked(call["id"], secrets), "type": "function", "function": function}
