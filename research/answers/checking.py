"""Checks an answer's citations against the commit, and marks those that fail."""

import re
from collections.abc import Mapping, Set
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise

from agents.adapters.files.display import count
from research.answers.citations import Citation, FileNames, could_be_a_host, find_citations
from research.answers.source import Source, Unreadable

MARK = " (unverified)"
_FENCE = re.compile(r"^[ \t>]*(?:```|~~~)", re.MULTILINE)
# The rest of the code span, emphasis or link that a citation stands in.
_CLOSERS = re.compile(r"(?::[0-9]+)?[`*]*(?:\]\([^()\s]*\))?")


def checked_citations(text: str, source: Source, read: Mapping[str, Set[int]]) -> list[Citation]:
    """The answer's citations, checked. `read` has the lines shown to the researcher, by path."""
    lines_of = lru_cache(maxsize=8)(partial(_lines, source))
    checked = []
    for citation in find_citations(text, FileNames(source.paths)):
        was_read = any(citation.first <= n <= citation.last for n in read.get(citation.path, ()))
        problem = citation.problem or _problem(citation, lines_of(citation.path), was_read)
        if not (problem and could_be_a_host(citation.path)):
            checked.append(replace(citation, problem=problem, was_read=was_read))
    return checked


def _lines(source: Source, path: str) -> list[str] | Unreadable:
    try:
        return source.lines(path)
    except Unreadable as why:
        return why


def _problem(citation: Citation, lines: list[str] | Unreadable, was_read: bool) -> str:
    if isinstance(lines, Unreadable):
        return f"it {lines}"
    if citation.first > citation.last:
        return "the range ends before it begins"
    if citation.first < 1:
        return "lines count from 1"
    if citation.last > len(lines):
        return f"the file has {count(len(lines), 'line')}"
    # A citation of blank lines is a guess, unless the researcher has read those lines.
    is_blank = not any(map(str.strip, lines[citation.first - 1 : citation.last]))
    return "the file is blank there" if is_blank and not was_read else ""


def failures(citations: list[Citation]) -> list[str]:
    return list(dict.fromkeys(f"`{each}`: {each.problem}" for each in citations if each.problem))


def marked(text: str, citations: list[Citation], commit: str) -> tuple[str, list[Citation]]:
    """The text with a mark beside each failure and the reasons below, and its citations."""
    if not (failed := failures(citations)):
        return text, citations
    fences = [found.start() for found in _FENCE.finditer(text)]
    places = {
        _mark_place(text, each, citations)
        for each in citations
        # In a block of code, a mark would falsify a quotation.
        if each.problem and not sum(fence < each.start for fence in fences) % 2
    }
    cuts = [0, *sorted(places), len(text)]
    body = MARK.join(text[start:end] for start, end in pairwise(cuts))
    moved = []
    for each in citations:
        shift = len(MARK) * sum(place <= each.start for place in places)
        moved.append(replace(each, start=each.start + shift, end=each.end + shift))
    unclosed = "\n```" if len(fences) % 2 else ""
    heading = f"Unverified, since these citations do not hold at commit {commit[:12]}:"
    return "\n".join([f"{body}{unclosed}\n", heading, *(f"- {each}" for each in failed)]), moved


def _mark_place(text: str, citation: Citation, citations: list[Citation]) -> int:
    if text.endswith("](", 0, citation.start) and text.startswith(")", citation.end):
        return citation.end + 1
    closers = _CLOSERS.match(text, citation.end)
    assert closers  # It matches the empty string too.
    splits_another = any(each.start < closers.end() < each.end for each in citations)
    return citation.end if splits_another else closers.end()
