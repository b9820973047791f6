"""A diff as lines for the terminal, with the marks that say which hunks the tests check."""

import re
from collections.abc import Iterator

from agents.client.api import Data
from agents.client.console import Line, Style
from agents.text.cleaning import listing

_HUNK = re.compile(r"@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_SIGNS = {"+": Style.GREEN, "-": Style.RED}
_VERDICTS = {
    "checked": "checked by a test",
    "unchecked": "checked by no test",
    "not_tried": "not tried",
    "pending": "still being tried",
}


def diff_lines(diff: str, approval: Data) -> Iterator[Line]:
    """A mark stands after its hunk's header, where git ignores it."""
    hunks = approval.get("hunks") or []
    marks: list[Data] = []
    in_hunks = False
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        style = _SIGNS.get(text[:1], Style.PLAIN) if in_hunks else Style.BOLD
        if text.startswith("diff --git "):
            in_hunks, style = False, Style.BOLD
            marks = [mark for mark in hunks if text.endswith(f" b/{mark['path']}")]
        elif header := _HUNK.match(text):
            first = int(header[1])
            last = first + int(header[2] or 1)
            own = [mark for mark in marks if mark["start"] <= last and mark["end"] >= first]
            text += "".join(f" [{_span(mark)}: {_in_words(mark)}]" for mark in own)
            is_unchecked = any(mark["verdict"] == "unchecked" for mark in own)
            in_hunks, style = True, Style.YELLOW if is_unchecked else Style.CYAN
        yield Line(text, style, is_code=True)


def has_pending_marks(approval: Data) -> bool:
    return any(mark["verdict"] == "pending" for mark in approval.get("hunks") or ())


def marks_summary(approval: Data) -> Iterator[Line]:
    if summary := approval.get("hunk_summary"):
        yield Line(summary, indent=2)
    for mark in approval.get("hunks") or ():
        if mark["verdict"] == "unchecked":
            yield Line(f"unchecked: {mark['path']}, {_span(mark)}", Style.YELLOW, 4, is_code=True)


def _span(mark: Data) -> str:
    start, end = mark["start"], mark["end"]
    if not end:
        return "removed"
    if mark.get("is_removal"):
        return f"removed at line {start}"
    return f"lines {start}-{end}" if end > start else f"line {start}"


def _in_words(mark: Data) -> str:
    if mark["verdict"] == "checked" and mark.get("tests"):
        return f"checked by {listing(mark['tests'], 2)}"
    return _VERDICTS.get(mark["verdict"]) or mark["verdict"]
