"""Cuts a Claude Code transcript before a tool call.

The format is internal to Claude Code. It also records a call outside the messages, and rebuilds the
call from that, so only kinds of entry that are known to be harmless are kept.
"""

import json

from checkpoints.ddl.runtimes.sessions import Record as Entry
from checkpoints.ddl.runtimes.sessions import parse_lines, render_lines

KEPT_KINDS = (
    *("user", "assistant", "system", "attachment", "summary", "content-replacement"),
    *("file-history-snapshot", "file-history-delta"),
)


def cut(stored: bytes, live: bytes, call_id: str) -> list[Entry]:
    """The conversation up to a call, with no call left unanswered: providers refuse those."""
    entries = parse_lines(stored)
    if call_id and live.startswith(stored):
        # The file lags behind the hook, and may have caught up since.
        caught_up = parse_lines(live)
        entries = caught_up if call_id in _calls(caught_up) else entries
    entries = entries[: _end(entries, call_id)]
    entries = _without_calls(entries, ({call_id} | _calls(entries)) - _results(entries) - {""})
    while entries and _is_only_thinking(entries[-1]):
        entries.pop()
    return entries


def has_messages(entries: list[Entry]) -> bool:
    return any(entry.get("type") in ("user", "assistant") for entry in entries)


def render(entries: list[Entry], session: str) -> bytes:
    return render_lines(e | {"sessionId": session} if "sessionId" in e else e for e in entries)


def _end(entries: list[Entry], call_id: str) -> int:
    """Just past the call, or past the results of its parallel calls that finished before it."""
    start = next((at for at, entry in enumerate(entries) if call_id in _calls([entry])), None)
    if start is None:
        return len(entries)
    end = start + 1
    earlier_calls = _calls(entries[:end])
    for at in range(end, len(entries)):
        results = _results([entries[at]])
        if call_id in results or (entries[at].get("type") == "user" and not results):
            break
        if results & earlier_calls:
            end = at + 1
    return end


def _without_calls(entries: list[Entry], call_ids: set[str]) -> list[Entry]:
    """The entries of known kinds that do not mention these calls."""
    kept = []
    parents: dict[str, str | None] = {}  # Of dropped entries, for their children to inherit.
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


def _blocks(entry: Entry) -> list[Entry]:
    message = entry.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []


def _ids(entries: list[Entry], kind: str, field: str) -> set[str]:
    blocks = (block for entry in entries for block in _blocks(entry))
    return {str(block.get(field)) for block in blocks if block.get("type") == kind}


def _calls(entries: list[Entry]) -> set[str]:
    return _ids(entries, "tool_use", "id")


def _results(entries: list[Entry]) -> set[str]:
    return _ids(entries, "tool_result", "tool_use_id")


def _is_only_thinking(entry: Entry) -> bool:
    blocks = _blocks(entry)
    return bool(blocks) and all("thinking" in str(block.get("type")) for block in blocks)
