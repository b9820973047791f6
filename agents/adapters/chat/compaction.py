"""Deciding what of a conversation stays, what is shortened and what is summarised."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from agents.adapters.chat.images import without_images
from agents.adapters.chat.replies import without_signed_reasoning
from agents.adapters.providers.traits import BYTES_PER_TOKEN, estimate_tokens
from agents.text import quotations
from agents.text.cleaning import clipped, headline

_LONGEST_SUMMARY = 2000  # Tokens.
_SHORTEST_SUMMARY = 150
_SHORTEST_SECTION = 1500  # Characters.
_SHORTEST_RESULT = 400
_WORTH_IT = 0.9  # A compaction costs a call and the provider's cache, so it must free a tenth.
# How the prompts' headings begin. Any other line that looks like one is part of a quoted text.
KEPT_SECTIONS = (
    "# The person's request",
    "# What the person has said",
    "# Your item",
    "# The item under review",
    "# Under review",
    "# The plan",
    "# Items ",
    "# What was done",
)
CUT_SECTIONS = (
    quotations.HEADING,
    "# What came before",
    "# A change to make anew",
    "# What people have edited",
    "# What has been learnt about",
    "# What this task has learnt",
    "# What a coder said",
    "# Files that may matter",
    "# What the planner read",
    "# Before you start",
    "# Why a new plan",
    "# Why the previous attempt",
    "# The author's summary",
    "# The diff",
    "# Results on this change",
)
_HEADING = re.compile(f"^(?={'|'.join(map(re.escape, KEPT_SECTIONS + CUT_SECTIONS))})", re.M)
_FACTS_HEADING = re.compile(r"^## .*", re.M)
_GAP = "\n[...]\n"
_SUMMARY_HEAD = (
    "Your earlier work on this assignment was summarised to make room. The files are as you "
    "left them: read one again before you edit it.\n\n"
)
_SHORTENED = "\n[Shortened to fit your context. Ask for less at once.]"


class Kind(StrEnum):
    OPENING = "opening"  # The system prompt and the assignment, with its task and plan.
    WORDS = "words"  # A person's message. Never shortened.
    FEEDBACK = "feedback"
    SUMMARY = "summary"
    WORK = "work"


@dataclass(frozen=True)
class Part:
    message: dict[str, Any]
    kind: str = Kind.WORK

    @property
    def text(self) -> str:
        return self.message.get("content") or ""

    def saying(self, text: str) -> "Part":
        return replace(self, message=self.message | {"content": text})


@dataclass(frozen=True)
class Compaction:
    """The new conversation is `kept`, then a summary of `old` if there is any, then `recent`."""

    kept: list[Part]
    old: list[Part]
    recent: list[Part]
    summary_room: int
    shortens_opening: bool

    @property
    def size(self) -> int:
        return size_of([*self.kept, *self.recent]) + (self.summary_room if self.old else 0)


def size_of(parts: Sequence[Part]) -> int:
    return estimate_tokens(part.message for part in parts)


def plan_compaction(
    parts: Sequence[Part], *, room: int | None, refused: bool, task: str
) -> Compaction | None:
    """Choose what to keep and to summarise. None if no compaction is needed, or would help.

    `room` is how many tokens the messages may have, where that is known. `refused` says that the
    provider found them too long, whatever the estimate says.
    """
    size = size_of(parts)
    opening = size_of([part for part in parts if part.kind == Kind.OPENING])
    work = size - opening
    shares = []
    if room is not None and size > room:
        opening_room = opening if opening <= room * 0.75 else room * 6 // 10
        shares.append((opening_room, room - opening_room, size * _WORTH_IT))
    if refused:
        # The work gives way first, for as long as there is enough of it to matter.
        shares.append((opening, work * 6 // 10, size - max(work // 5, 1)))
        shares.append((opening * 6 // 10, work * 2, size - 1))
    for opening_room, work_room, at_most in shares:
        compaction = _divide(parts, opening_room, work_room, task)
        if compaction.size <= at_most:
            return compaction
    return None


def transcript(parts: Sequence[Part], room: int) -> str:
    """The old parts as text for the model that summarises, within about `room` tokens."""
    lines = [line for part in parts for line in _lines_of(part)]
    characters = int(room * BYTES_PER_TOKEN)
    for limit in _limits(lines, _SHORTEST_RESULT):
        text = "\n\n".join(clipped(line, limit) for line in lines)
        if len(text.encode()) <= characters:
            break
    return _within(text, room)


def summary_part(compaction: Compaction, written: str) -> Part:
    """What a model has `written` about the old parts or, if that is unusable, their digest."""
    room = compaction.summary_room - estimate_tokens([{"content": _SUMMARY_HEAD}])
    if not written or _within(written, room) != written:
        written = digest(compaction.old, room)
    return Part({"role": "user", "content": _SUMMARY_HEAD + written}, Kind.SUMMARY)


def digest(parts: Sequence[Part], room: int) -> str:
    """What was called and how each result began: a summary that needs no model."""
    results = {part.message.get("tool_call_id"): part.text for part in parts}
    lines = []
    for part in parts:
        if part.kind == Kind.SUMMARY:
            lines.append(_within(part.text.removeprefix(_SUMMARY_HEAD), room // 2))
        elif part.message["role"] == "assistant" and part.text:
            lines.append(f"- You said: {headline(part.text, 200)}")
        for call in part.message.get("tool_calls") or []:
            function = call["function"]
            subjects = (headline(str(v), 60) for v in json.loads(function["arguments"]).values())
            result = headline(results.get(call["id"], ""), 60)
            lines.append(f"- {function['name']}({', '.join(subjects)}) gave: {result}")
    return _within("\n".join(lines), room)


def _divide(parts: Sequence[Part], opening_room: int, work_room: int, task: str) -> Compaction:
    whole = [part for part in parts if part.kind == Kind.OPENING]
    opening = _shortened(
        whole, opening_room, _SHORTEST_SECTION, lambda part, limit: _by_section(part, limit, task)
    )
    rest = [_unsigned(part) for part in parts if part.kind != Kind.OPENING]
    latest_feedback = [part for part in rest if part.kind == Kind.FEEDBACK][-1:]
    if latest_feedback:
        [short] = _shortened(latest_feedback, work_room // 3, _SHORTEST_SECTION, _feedback_cut)
        rest = [short if part is latest_feedback[0] else _superseded(part) for part in rest]

    summary_room = max(_SHORTEST_SUMMARY, min(_LONGEST_SUMMARY, work_room // 6))
    turns = _turns(rest)
    pinned = [part for turn in turns for part in _pinned(turn)]
    recent = _recent(turns, work_room - summary_room - size_of(pinned))
    earlier = turns[: len(turns) - len(recent)]
    kept = [part for turn in earlier for part in _pinned(turn)]
    old = [part for turn in earlier for part in turn if part not in kept]
    if all(part.kind == Kind.SUMMARY for part in old):  # Nothing new to pay for.
        kept, old = kept + old, []
    latest = [part for turn in recent for part in turn]
    return Compaction(opening + kept, old, latest, summary_room, opening != whole)


def _turns(parts: Sequence[Part]) -> list[list[Part]]:
    """A reply with its results, which providers refuse to take apart, or one other message."""
    turns: list[list[Part]] = []
    for part in parts:
        if part.message["role"] == "tool":
            turns[-1].append(part)
        else:
            turns.append([part])
    return turns


def _recent(turns: list[list[Part]], room: int) -> list[list[Part]]:
    """The latest turns, up to half of `room`, so that work can go on for a while."""
    waiting = list(turns)
    recent: list[list[Part]] = []
    while waiting and waiting[-1][0].message["role"] == "user":
        recent.insert(0, [_fitted(part, room * 8 // 10) for part in waiting.pop()])
    if waiting:
        # The model has not read these results yet, so they may take nearly all of the room.
        last = _shortened(waiting.pop(), room * 8 // 10, _SHORTEST_RESULT, _result_cut)
        if size_of(last) > room:
            return recent
        recent.insert(0, last)
    left = room // 2 - sum(map(size_of, recent))
    while waiting and (left := left - size_of(waiting[-1])) >= 0:
        recent.insert(0, waiting.pop())
    return recent


def _fitted(part: Part, room: int) -> Part:
    """Attached files that the model has yet to read, shortened if they alone are too long."""
    if part.kind != Kind.WORK or size_of([part]) <= room:
        return part
    in_words = replace(part, message=without_images(part.message))
    return _shortened([in_words], room, _SHORTEST_SECTION, _result_cut)[0]


def _pinned(turn: list[Part]) -> list[Part]:
    """The parts that outlive their turn. An answer becomes a message of its own."""
    pinned = []
    calls = {call["id"]: call["function"] for call in turn[0].message.get("tool_calls") or []}
    for part in turn:
        if part.kind == Kind.WORDS and part.message["role"] == "tool":
            question = json.loads(calls[part.message["tool_call_id"]]["arguments"]).get("question")
            content = f"You asked: {question}\nThe person answered: {part.text}"
            pinned.append(Part({"role": "user", "content": content}, Kind.WORDS))
        elif part.kind in (Kind.WORDS, Kind.FEEDBACK):
            pinned.append(part)
    return pinned


def _superseded(part: Part) -> Part:
    return replace(part, kind=Kind.WORK) if part.kind == Kind.FEEDBACK else part


def _unsigned(part: Part) -> Part:
    """Drop signed reasoning: it is bound to the messages before it, which are about to change."""
    return replace(part, message=without_signed_reasoning(part.message))


def _shortened(
    parts: list[Part], room: int, shortest: int, cut: Callable[[Part, int], Part]
) -> list[Part]:
    """Cuts the longest texts first, and no further than it must."""
    shortened = parts
    for limit in _limits([part.text for part in parts], shortest):
        if size_of(shortened) <= room:
            break
        shortened = [cut(part, limit) for part in parts]
    return shortened


def _limits(texts: Sequence[str], shortest: int) -> Iterator[int]:
    limit = max(map(len, texts), default=0)
    while limit > shortest:
        yield limit
        limit = limit * 9 // 10
    yield shortest


def _feedback_cut(part: Part, limit: int) -> Part:
    return part.saying(_sections_cut(part.text, limit))


def _result_cut(part: Part, limit: int) -> Part:
    if part.kind == Kind.WORDS or len(part.text) <= limit:
        return part
    hint = _SHORTENED if part.message["role"] == "tool" else ""
    return part.saying(clipped(part.text.removesuffix(_SHORTENED), limit) + hint)


def _by_section(part: Part, limit: int, task: str) -> Part:
    """Shorten a prompt's diff or map. The task, the plan and what people said stay whole."""
    if part.message["role"] == "system":
        # The role comes first, and the facts of the repository after it.
        left_out = "\n[The rest is left out, to fit your context.]"
        if facts := _FACTS_HEADING.search(part.text):
            limit = max(limit, facts.end())
        return part if len(part.text) <= limit else part.saying(part.text[:limit] + left_out)
    pieces = part.text.split(task, 1) if task else [part.text]
    return part.saying(task.join(_sections_cut(piece, limit) for piece in pieces))


def _sections_cut(text: str, limit: int) -> str:
    return "".join(_section_cut(section, limit) for section in _HEADING.split(text))


def _section_cut(section: str, limit: int) -> str:
    if section.startswith(quotations.HEADING):
        return quotations.clipped_in_its_fence(section, limit)
    return section if section.startswith(KEPT_SECTIONS) else clipped(section, limit)


def _lines_of(part: Part) -> Iterator[str]:
    speaker = {"assistant": "Agent", "tool": "Result"}.get(part.message["role"], "To the agent")
    if part.text:
        yield f"[{speaker}]\n{part.text}"
    for call in part.message.get("tool_calls") or []:
        yield f"[Call] {call['function']['name']} {call['function']['arguments']}"


def _within(text: str, room: int) -> str:
    """Cut a text to a size in bytes, since one character may be worth several tokens."""
    data, half = text.encode(), int(room * BYTES_PER_TOKEN - len(_GAP)) // 2
    if len(data) <= 2 * half:
        return text
    head, tail = (piece.decode(errors="ignore") for piece in (data[:half], data[-half:]))
    # Whole lines, where there are any.
    return (head.rpartition("\n")[0] or head) + _GAP + (tail.partition("\n")[2] or tail)
