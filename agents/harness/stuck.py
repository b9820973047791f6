"""Noticing an agent that gets nowhere. It is nudged first, and then a person is asked."""

import hashlib
import json
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

MALFORMED_IN_A_ROW = 5
REPEATS_BEFORE_NUDGE = 3
REPEATS_BEFORE_ASKING = 6
IDLE_BEFORE_NUDGE = 5
IDLE_BEFORE_ASKING = 10
REPLIES_BEFORE_ASKING = 100

# Durations, clock times and addresses, which differ between two runs of one command.
_NOISE = re.compile(r"\b(?:\d+\.\d+ ?m?s|\d+ ?ms|\d+:\d\d:\d\d(?:\.\d+)?|0x[0-9a-f]{6,})\b")
_SHORT_RESULT = 300
_FILE_NAME = re.compile(r"(?<![\w./-])[\w.-]{0,200}(?:/|\w\.[A-Za-z])[\w./-]*")


@dataclass
class Turn:
    """A reply and its results. Replies are counted, not calls, so a nudge is always read."""

    malformed: bool = False
    acts: set[str] = field(default_factory=set)
    outcomes: set[str] = field(default_factory=set)  # Of the calls that did not fail.


def act_of(tool: str, arguments: Mapping[str, Any], result: str, files: str) -> str:
    """A digest that is equal for the same call with the same result and the same `files`."""
    return _digest(tool, arguments, _NOISE.sub("", result), files)


def outcome_of(arguments: Mapping[str, Any], result: str, files: str) -> str:
    """A digest that is equal for results that show the same about the same paths, by any call."""
    paths = [arguments.get("path") or ".", *_FILE_NAME.findall(str(arguments.get("command")))]
    if len(result) <= _SHORT_RESULT:
        paths += _FILE_NAME.findall(result)
        result = re.sub(r"[\W\d_]+", "", result.casefold())
    places = sorted(set(map(posixpath.normpath, paths)))
    return _digest(_NOISE.sub("", result), files, places, arguments.get("offset") or 1)


def reason_to_nudge(turns: Sequence[Turn]) -> str | None:
    if (repeats := _repeats(turns)) >= REPEATS_BEFORE_NUDGE:
        return f"You have made this same call {repeats} times with the same result."
    if (idle := _idle(turns)) >= IDLE_BEFORE_NUDGE:
        return f"Your last {idle} replies changed nothing and showed you nothing new."
    return None


def reason_to_ask(turns: Sequence[Turn]) -> str | None:
    """Why a person must help, given the turns since the step began or a person last spoke."""
    latest = turns[-MALFORMED_IN_A_ROW:]
    if len(latest) == MALFORMED_IN_A_ROW and all(turn.malformed for turn in latest):
        return (
            f"gave {MALFORMED_IN_A_ROW} replies in a row that could not be used. "
            "Tell it what to do, or choose a stronger model and resume."
        )
    if (repeats := _repeats(turns)) >= REPEATS_BEFORE_ASKING:
        return f"made the same call {repeats} times with the same result. What should it try?"
    if (idle := _idle(turns)) >= IDLE_BEFORE_ASKING:
        return f"has changed nothing and found nothing new in {idle} replies. What should it try?"
    return None


def reason_to_pause(replies: int) -> str | None:
    if replies >= REPLIES_BEFORE_ASKING:
        return f"has made {replies} model calls without finishing. Should it go on, and how?"
    return None


def _repeats(turns: Sequence[Turn]) -> int:
    """How often the last turn's most repeated call was made. 0 if that turn made progress."""
    if not _idle(turns):
        return 0
    counts = Counter(act for turn in turns for act in turn.acts)
    return max((counts[act] for act in turns[-1].acts), default=0)


def _idle(turns: Sequence[Turn]) -> int:
    seen: set[str] = set()
    idle = 0
    for turn in turns:
        idle = idle + 1 if turn.outcomes <= seen else 0
        seen |= turn.outcomes
    return idle


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
