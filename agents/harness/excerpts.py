"""The lines that the planner read, for a coder whose first call would be to read them again."""

from collections.abc import Iterable
from contextlib import suppress

from agents.adapters.files.operations import Files
from agents.adapters.files.problem import FileProblem
from agents.queries.planner_reads import Reading

MOST_CHARACTERS = 8000


def with_excerpts(
    files: Files, readings: Iterable[Reading]
) -> tuple[list[tuple[str, str]], list[Reading]]:
    """Each range that fits, as its path and present text, and the readings that are left."""
    excerpts, left, room = [], [], MOST_CHARACTERS
    for reading in readings:
        unshown = []
        for first, last in reading.ranges:
            text = ""
            with suppress(FileProblem):
                text = files.read(reading.path, first, last - first + 1)
            if text and (size := len(reading.path) + len(text)) <= room:
                excerpts.append((reading.path, text))
                room -= size
            else:
                unshown.append((first, last))
        if unshown:
            left.append(Reading(reading.path, unshown))
    return excerpts, left
