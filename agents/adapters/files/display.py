"""How lines are shown to a model: numbered, and bounded in width and count."""

import re
from collections.abc import Iterable, Sequence

from agents.adapters.files.problem import FileProblem

PAGE_LINES = 1000
PAGE_CHARACTERS = 40_000
WIDEST_LINE = 2000
_CONTEXT_LINES = 3
_MOST_CHANGED_LINES = 60


def page(path: str, lines: Sequence[str], offset: int | None, limit: int | None) -> str:
    if not lines:
        return f"{path} is empty."
    if (offset or 0) < 0 or (limit or 0) < 0:
        raise FileProblem("offset is a line number from 1, and limit a positive number of lines.")
    first = offset or 1
    if first > len(lines):
        raise FileProblem(
            f"{path} has {count(len(lines), 'line')}, so offset {first} is past its end."
        )
    shown, size = [], 0
    for number in range(first, min(first + (limit or PAGE_LINES), len(lines) + 1)):
        shown.append(_numbered_line(lines, number))
        size += len(shown[-1]) + 1
        if size >= PAGE_CHARACTERS:
            break
    last = first + len(shown) - 1
    if last < len(lines):
        shown.append(f"[Lines {first}-{last} of {len(lines)}. Read on with offset={last + 1}.]")
    return "\n".join(shown)


def around(lines: Sequence[str], spans: Iterable[tuple[int, int]]) -> str:
    """Show these (first, last) spans of lines with some context, and mark the gaps."""
    numbers = sorted(
        {
            number
            for first, last in spans
            for number in range(
                max(first - _CONTEXT_LINES, 1), min(last + _CONTEXT_LINES, len(lines)) + 1
            )
        }
    )
    if len(numbers) > _MOST_CHANGED_LINES:
        numbers = numbers[: _MOST_CHANGED_LINES // 2] + numbers[-_MOST_CHANGED_LINES // 2 :]
    shown = []
    for previous, number in zip([None, *numbers], numbers, strict=False):
        if previous and number > previous + 1:
            shown.append("[…]")
        shown.append(_numbered_line(lines, number, width=300))
    return "\n".join(shown)


def excerpt(line: str, position: int, width: int) -> str:
    if len(line) <= width:
        return line
    start = max(0, min(position - width // 4, len(line) - width))
    before, after = "…" if start else "", "…" if start + width < len(line) else ""
    shown = f"{before}{line[start : start + width]}{after}"
    return f"{shown} [cut from a line of {len(line):,} characters]"


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def shown_path(path: str) -> str:
    return path if path.isprintable() else repr(path)


def printable(text: str) -> str:
    """Replace NUL and the surrogates of undecodable bytes, which databases and providers refuse."""
    return re.sub("[\x00\ud800-\udfff]", "\ufffd", text)


def _numbered_line(lines: Sequence[str], number: int, width: int = WIDEST_LINE) -> str:
    return f"{number}\t{excerpt(lines[number - 1], 0, width)}"
