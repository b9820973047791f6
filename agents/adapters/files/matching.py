"""Finds the text that an edit means, forgiving only whitespace."""

import difflib
import heapq
import itertools
import re
from collections import Counter

from agents.adapters.files.display import around, count
from agents.adapters.files.problem import FileProblem
from agents.adapters.files.text import TextEdit, split_lines

_MOST_LISTED = 20
_TOKEN = re.compile(r"\w+|\S")


def find_changes(text: str, old: str, new: str, replace_all: bool) -> tuple[list[TextEdit], bool]:
    """The edits to make, and whether `old` matched exactly."""
    if replace_all and old in text:
        return [TextEdit(*match.span(), new) for match in re.finditer(re.escape(old), text)], True
    starts = _occurrences(text, old)
    if len(starts) > 1:
        raise _ambiguous(text, starts, "or set replace_all to change them all")
    if starts and not _starts_inside_indentation(text, starts[0], old):
        return [TextEdit(starts[0], starts[0] + len(old), new)], True
    loose = _loose_changes(text, old, new)
    if starts:
        loose = [change for change in loose if change.start <= starts[0] < change.end]
        return (loose, False) if loose else ([TextEdit(starts[0], starts[0] + len(old), new)], True)
    if len(loose) > 1:
        raise _ambiguous(text, [change.start for change in loose], "with their exact whitespace")
    if not loose:
        raise _missing(text, old, new)
    return loose, False


def line_numbers(text: str, positions: list[int]) -> list[int]:
    """The line number of each position. `positions` must ascend."""
    steps = (text.count("\n", *pair) for pair in itertools.pairwise([0, *positions]))
    return list(itertools.accumulate(steps, initial=1))[1:]


def _occurrences(text: str, old: str) -> list[int]:
    """Overlapping ones too: `a\\na` is ambiguous in three lines of `a`."""
    starts = [text.find(old)]
    while starts[-1] >= 0 and len(starts) <= 1000:
        starts.append(text.find(old, starts[-1] + 1))
    return starts[:-1]


def _starts_inside_indentation(text: str, start: int, old: str) -> bool:
    """Whether the match begins within indentation, by accident, and would misplace later lines."""
    return bool(_indent(old)) and text[text.rfind("\n", 0, start) + 1 : start].isspace()


def _loose_changes(text: str, old: str, new: str) -> list[TextEdit]:
    """Runs of whole lines that equal `old` but for whitespace and blank lines."""
    wanted = [line for line in old.split("\n") if line.strip()]
    if not wanted:
        return []
    lines = [match for match in re.finditer(r"(?m)^.+", text) if not match[0].isspace()]
    # Tokens cost more, so they are compared only where the bare characters agree.
    bare = ["".join(match[0].split()) for match in lines]
    wanted_bare = ["".join(line.split()) for line in wanted]
    wanted_tokens = [_TOKEN.findall(line) for line in wanted]
    changes = []
    for index, first in enumerate(bare):
        if first != wanted_bare[0] or bare[index : index + len(wanted)] != wanted_bare:
            continue
        found = lines[index : index + len(wanted)]
        if [_TOKEN.findall(match[0]) for match in found] != wanted_tokens:
            continue
        body = _reindent(_trim_like(old, new), wanted, [match[0] for match in found])
        end = found[-1].end() + (0 if body else 1)
        changes.append(TextEdit(found[0].start(), min(end, len(text)), body))
        if len(changes) > _MOST_LISTED:
            break
    return changes


def _trim_like(old: str, new: str) -> str:
    """`new` without the blank lines around it that `old` has too: they were not matched."""
    lines, old_lines = new.split("\n"), old.split("\n")
    for edge in (0, -1):
        while lines and not lines[edge].strip() and not old_lines[edge].strip():
            del lines[edge], old_lines[edge]
    return "\n".join(lines)


def _reindent(new: str, wanted: list[str], found: list[str]) -> str:
    """Convert `new` from the model's indentation to the file's."""
    pairs = [(_indent(mine), _indent(real)) for mine, real in zip(wanted, found, strict=True)]
    known = dict(pairs)
    as_found = dict(zip(wanted, found, strict=True))
    lines = new.split("\n")
    if len(known) != len(set(pairs)):
        if len(dict(pairs[1:])) != len(set(pairs[1:])):
            raise FileProblem(
                "Nothing was changed: `old` matches only with its lines nested differently, so "
                "the indentation of `new` is unclear. Copy the lines with their exact indentation."
            )
        # Only the first line lost its indentation.
        known = dict(pairs[1:])
    their_step = _step([*wanted, *lines]) or 4
    levels = sorted(known.items(), key=lambda pair: len(pair[0]))
    tabs = any("\t" in real for real in known.values())
    our_step = "\t" if tabs else " " * (_step(found) if len(known) > 1 else their_step)

    def carry(number: int, line: str) -> str:
        indent = _indent(line)
        if not line.strip():
            return ""
        if number == 0 and indent == pairs[0][0]:
            real = pairs[0][1]
        elif indent in known:
            real = known[indent]
        else:
            shallower = [level for level in levels if len(level[0]) < len(indent)]
            mine, real = shallower[-1] if shallower else levels[0]
            steps, spaces = divmod(abs(len(indent) - len(mine)), their_step)
            shift = our_step * steps + " " * spaces
            real = real + shift if shallower else real[: max(len(real) - len(shift), 0)]
        return real + as_found.get(line, line).lstrip(" \t")

    return "\n".join(carry(number, line) for number, line in enumerate(lines))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(lines: list[str]) -> int:
    """The commonest change of indentation from one line to the next."""
    widths = [len(_indent(line)) for line in lines if line.strip()]
    steps = Counter(abs(b - a) for a, b in itertools.pairwise(widths) if a != b)
    return min(steps, key=lambda step: (-steps[step], step), default=0)


def _ambiguous(text: str, starts: list[int], advice: str) -> FileProblem:
    numbers = line_numbers(text, starts[:_MOST_LISTED])
    many = len(starts) > _MOST_LISTED
    return FileProblem(
        f"Nothing was changed: `old` has {'at least ' if many else ''}{count(len(starts), 'match')}"
        f", at lines {', '.join(map(str, numbers))}{' and on' if many else ''}. "
        f"Include neighbouring lines to single one out, {advice}.\n"
        + around(split_lines(text), [(number, number) for number in numbers[:5]])
    )


def _missing(text: str, old: str, new: str) -> FileProblem:
    message = "Nothing was changed: `old` is not in the file."
    if all(re.match(r"\s*\d+\t", line) for line in split_lines(old)):
        message += " Leave out the line numbers: they are not part of the file."
    elif len(new.strip()) > 10 and new not in old and new in text:
        line = line_numbers(text, [text.find(new)])[0]
        message += f" `new` is already at line {line}, so this edit may have been made."
    lines, wanted = split_lines(text), split_lines(old)
    if first := _nearest_line(lines, wanted):
        nearest = around(lines, [(first, first + len(wanted) - 1)])
        return FileProblem(f"{message} The nearest lines are:\n{nearest}")
    return FileProblem(f"{message} Nothing resembles it: read the file again.")


def _nearest_line(lines: list[str], wanted: list[str]) -> int | None:
    """The line most like `wanted`.

    Shared words shortlist lines, since difflib is too slow for all.
    """
    position, longest = max(enumerate(wanted), key=lambda pair: len(pair[1].strip()))
    words = set(_TOKEN.findall(longest[:300]))
    shortlist = heapq.nlargest(
        30, range(len(lines)), key=lambda n: len(words.intersection(_TOKEN.findall(lines[n][:300])))
    )

    def likeness(first: int) -> float:
        window = lines[first : first + min(len(wanted), 30)]
        a, b = ("\n".join(line.strip() for line in side)[:600] for side in (window, wanted[:30]))
        return difflib.SequenceMatcher(None, a, b).ratio()

    best = max((max(number - position, 0) for number in shortlist), key=likeness, default=None)
    return best + 1 if best is not None and likeness(best) > 0.3 else None
