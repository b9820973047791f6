"""Joins a stream's small pieces of text before litellm reads them.

litellm builds several objects for each event, at a hundred times the cost of parsing it. So events
that follow each other, and differ only in their text, reach it as one. All else passes unchanged.
"""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

CONTENT_TYPES = ("text/event-stream", "application/x-ndjson")

_LINES_OF_A_SHORT_REPLY = 100  # These are never held back.
_HELD_SECONDS = 0.1  # A draft is looked at no more often.
_MOST_PIECES = 1000
_VARYING = ("sequence_number", "obfuscation", "created", "created_at")
_TEXTS = ("content", "reasoning", "reasoning_content", "text", "thinking", "summary")

_Place = tuple[dict[str, Any], str]  # An object of an event, and its key that holds text.


@dataclass
class _Run:
    """Events with the same `shape`, which is all of an event but its text."""

    prefix: bytes
    event: dict[str, Any]
    places: list[_Place]
    shape: dict[str, Any]
    pieces: list[list[str]]  # For each event, the text in each place.
    began: float = field(default_factory=time.monotonic)
    framing: bytes = b""  # The lines since its last event.

    def is_due(self) -> bool:
        return len(self.pieces) >= _MOST_PIECES or time.monotonic() > self.began + _HELD_SECONDS

    def as_lines(self) -> bytes:
        for (holder, key), texts in zip(self.places, zip(*self.pieces, strict=True), strict=True):
            holder[key] = "".join(texts)
        return self.prefix + json.dumps(self.event).encode() + b"\n" + self.framing


def joined(body: Iterable[bytes]) -> Iterator[bytes]:
    """The same stream of server-sent events or JSON lines, in fewer events."""
    run: _Run | None = None
    try:
        for number, line in enumerate(_lines(body)):
            if run and len(run.framing) < 200 and (line.isspace() or line.startswith(b"event:")):
                run.framing += line
                continue
            new = _run_of(line) if number >= _LINES_OF_A_SHORT_REPLY else None
            if run and new and new.shape == run.shape:
                run.pieces += new.pieces
                run.framing = b""
                if not run.is_due():
                    continue
                new, line = None, b""
            ended, run = run, new
            if passed := (ended.as_lines() if ended else b"") + (b"" if new else line):
                yield passed
    except Exception:
        if run:  # What came before a break counts towards the call's cost.
            yield run.as_lines()
        raise
    if run:
        yield run.as_lines()


def _lines(body: Iterable[bytes]) -> Iterator[bytes]:
    unended = bytearray()
    for chunk in body:
        ended, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield from (bytes(unended) + ended + newline).splitlines(keepends=True)
            unended.clear()
        unended += rest
    if unended:
        yield bytes(unended)


def _run_of(line: bytes) -> _Run | None:
    """A run of this one event, if the event is only a piece of text."""
    prefix = b"data: " if line.startswith(b"data:") else b""
    if not (prefix or line.startswith(b"{")):
        return None
    try:
        event = json.loads(line.removeprefix(b"data:").decode())
    except (ValueError, RecursionError):
        return None
    if not (places := _places_in(event)):
        return None
    texts = [holder[key] for holder, key in places]
    for holder, key in places:
        holder[key] = ...  # Unlike any value of JSON, so equal shapes have the same places.
    shape = {key: value for key, value in event.items() if key not in _VARYING}
    return _Run(prefix, event, places, shape, [texts])


def _places_in(event: Any) -> list[_Place]:
    match event:
        case {"choices": [{"delta": dict(delta)}]}:
            return _places_in_chat(delta)
        case {"type": str(kind), "delta": str()} if kind.endswith(".delta"):  # Responses
            return [(event, "delta")]
        case {"type": "content_block_delta", "delta": dict(delta)}:  # Anthropic
            return _filled(delta, "text", "thinking", "partial_json")
        case {"candidates": [{"content": {"parts": [dict(part)]}}]}:  # Gemini
            return _filled(part, "text")
        case {"message": dict(message), "done": False} if not message.get("tool_calls"):  # Ollama
            # There, litellm takes a whole piece for reasoning if it holds <think> or </think>.
            return [] if "<" in str(message) else _filled(message, *_TEXTS)
    return []


def _places_in_chat(delta: dict[str, Any]) -> list[_Place]:
    places = _filled(delta, *_TEXTS)
    match delta.get("reasoning_details") or None:
        case [dict(detail)] if texts := _filled(detail, *_TEXTS):
            places += texts
        case [_, *_]:
            return []
    match delta.get("tool_calls") or None:
        case None:
            return places
        # With a name or an id, a piece may begin another call. `Stream` decides that.
        case [{"function": dict(called)} as call] if not (call.get("id") or called.get("name")):
            return places + _filled(called, "arguments")
    return []


def _filled(holder: dict[str, Any], *keys: str) -> list[_Place]:
    return [
        (holder, key) for key, text in holder.items() if key in keys and type(text) is str and text
    ]
