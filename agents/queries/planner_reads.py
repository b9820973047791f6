"""What the planner has read, so that a coder need not look for it again."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, normpath
from typing import NamedTuple

from agents.models import Entry
from agents.queries.history import Link, load_entries

MOST_FILES = 20
_MOST_RANGES = 5
_LONGEST_PATH = 200
_CALLS_AND_RESULTS = (Entry.Kind.REPLY, Entry.Kind.RESULT)
_LINE_NUMBER = re.compile(r"^(\d+)\t", re.MULTILINE)


class FileRead(NamedTuple):
    path: str
    ranges: list[tuple[int, int]]  # First and last line.


def planner_reads(path: list[Link], about: str) -> list[FileRead]:
    """The line ranges that the planner read: files named in `about` first, then the latest."""
    ranges: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for file, lines in reversed(list(_reads(path))):
        ranges[file].append(lines)
    files = sorted(ranges, key=lambda file: (file not in about, basename(file) not in about))
    return [FileRead(file, _merged(ranges[file])) for file in files[:MOST_FILES]]


def _reads(path: list[Link]) -> Iterator[tuple[str, tuple[int, int]]]:
    files = {}
    planning = [link for link in path if link.conversation.startswith("planner:")]
    for entry in load_entries(link for link in planning if link.kind in _CALLS_AND_RESULTS):
        for call in entry.message.get("tool_calls") or []:
            is_read = call["function"]["name"] == "read_file"
            files[call["id"]] = is_read and json.loads(call["function"]["arguments"]).get("path")
        if entry.kind != Entry.Kind.RESULT or entry.details.get("failed"):
            continue
        file = files.get(entry.message["tool_call_id"])
        # The result says which lines were shown, which may be fewer than were asked for.
        numbers = _LINE_NUMBER.findall(entry.message["content"]) if file else []
        if file and numbers and file.isprintable() and len(file) <= _LONGEST_PATH:
            yield normpath(file), (int(numbers[0]), int(numbers[-1]))


def _merged(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and (first <= merged[-1][1] + 1 or len(merged) == _MOST_RANGES):
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged
