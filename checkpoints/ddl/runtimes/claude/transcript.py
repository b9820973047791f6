"""Cuts a Claude Code transcript before a tool call.

The format is internal to Claude Code. It also records a call outside the messages, and rebuilds the
call from that, so only kinds of entry that are known to be harmless are kept.
"""

import json
from collections.abc import Iterable
from datetime import datetime

from checkpoints.ddl.runtimes.sessions import Record, parse_lines, render_lines

KEPT_KINDS = (
    *("user", "assistant", "system", "attachment", "summary", "content-replacement"),
    *("file-history-snapshot", "file-history-delta"),
)


def caught_up(
    stored: bytes, later_copies: Iterable[bytes], call_id: str, checkpoint_time: float
) -> list[Record]:
    """The entries that existed at a checkpoint, including those that were not yet in the file.

    Claude Code buffers its transcript, so the stored copy may be short or empty. A later copy has
    the rest. It is read up to the call, or else up to the checkpoint's time: a subagent's call is
    in the subagent's own transcript, and a rewind's checkpoint has no call.
    """
    entries = parse_lines(stored)
    for copy in later_copies:
        if not copy.startswith(stored):
            continue
        later = parse_lines(copy)
        end = max(_count_before(later, checkpoint_time), _count_through(later, call_id))
        entries = max(entries, later[:end], key=len)
        if has_messages(later[end:]):  # This copy reaches past the checkpoint, so it lacks nothing.
            break
    return entries


def cut(entries: list[Record], call_id: str) -> list[Record]:
    """The conversation up to a call, with no call left unanswered: providers refuse those."""
    entries = entries[: _end(entries, call_id)]
    entries = _without_calls(entries, ({call_id} | _calls(entries)) - _results(entries) - {""})
    while entries and _is_only_thinking(entries[-1]):
        entries.pop()
    return entries


def has_messages(entries: list[Record]) -> bool:
    return any(entry.get("type") in ("user", "assistant") for entry in entries)


def render(entries: list[Record], session: str) -> bytes:
    return render_lines(e | {"sessionId": session} if "sessionId" in e else e for e in entries)


def _count_before(entries: list[Record], time: float) -> int:
    """How many entries come before this time. An entry is stamped when made, not when written."""
    count = 0
    for at, entry in enumerate(entries):
        try:
            made = datetime.fromisoformat(entry["timestamp"]).timestamp()
        except (KeyError, TypeError, ValueError):
            continue
        if made + 0.001 <= time:  # Stamps are rounded down to the millisecond.
            count = at + 1
        elif has_messages([entry]):  # Other kinds of entry are written out of order.
            break
    return count


def _count_through(entries: list[Record], call_id: str) -> int:
    """How many entries there are up to and including the call. 0 if none holds it."""
    return next((at + 1 for at, entry in enumerate(entries) if call_id in _calls([entry])), 0)


def _end(entries: list[Record], call_id: str) -> int:
    """Where to cut: just past the call, or past the results of parallel calls that ended first."""
    if not (end := _count_through(entries, call_id)):
        return len(entries)
    earlier_calls = _calls(entries[:end])
    for at in range(end, len(entries)):
        results = _results([entries[at]])
        if call_id in results or (entries[at].get("type") == "user" and not results):
            break
        if results & earlier_calls:
            end = at + 1
    return end


def _without_calls(entries: list[Record], call_ids: set[str]) -> list[Record]:
    """The entries of known kinds that do not mention these calls."""
    kept = []
    parents: dict[str, str | None] = {}  # Dropped entry -> its parent, for its children.
    for entry in entries:
        if entry.get("parentUuid") in parents:
            entry = entry | {"parentUuid": parents[entry["parentUuid"]]}
        blocks = [block for block in _blocks(entry) if block.get("id") not in call_ids]
        if blocks and _calls([entry]) & call_ids:
            entry = entry | {"message": entry["message"] | {"content": blocks}}
        written = json.dumps(entry)
        if entry.get("type") in KEPT_KINDS and not any(f'"{c}"' in written for c in call_ids):
            kept.append(entry)
        else:
            parents[entry.get("uuid", "")] = entry.get("parentUuid")
    return kept


def _blocks(entry: Record) -> list[Record]:
    message = entry.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []


def _ids(entries: list[Record], kind: str, field: str) -> set[str]:
    blocks = (block for entry in entries for block in _blocks(entry))
    return {str(block.get(field)) for block in blocks if block.get("type") == kind}


def _calls(entries: list[Record]) -> set[str]:
    return _ids(entries, "tool_use", "id")


def _results(entries: list[Record]) -> set[str]:
    return _ids(entries, "tool_result", "tool_use_id")


def _is_only_thinking(entry: Record) -> bool:
    blocks = _blocks(entry)
    return bool(blocks) and all("thinking" in str(block.get("type")) for block in blocks)
