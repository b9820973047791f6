"""A patch as the pages show it. Rows are built here, since a template is too slow for thousands."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import groupby, zip_longest
from typing import cast

from django.core.cache.backends.locmem import LocMemCache
from django.utils.safestring import SafeString

from agents.adapters.workspace.patches import FilePatch, Hunk, Line, parse_patch, split_patch
from agents.web.rendering.syntax import Highlighter
from agents.web.rendering.text import plain

# How much of a diff comes with the page, and with each request for more.
LINES_AT_ONCE = 6000
CHARACTERS_AT_ONCE = 600_000

# Highlighting takes up to a second, and a reviewer returns to a large diff many times.
RENDERED_DIFFS = LocMemCache("diffs", {"TIMEOUT": None, "OPTIONS": {"MAX_ENTRIES": 12}})
_CACHED_FROM_CHARACTERS = 20_000

_UNSEEN_REMARK = "invisible characters"
# The browser lays out a full block only when it comes into view. The stylesheet knows its height.
_ROWS_PER_BLOCK = 200
_ROW_CLASSES = {"+": "row added", "-": "row removed", "\\": "row remark"}
_CARRIAGE_RETURN = '<span class="line-end" title="Ends with a carriage return">CR</span>'


@dataclass(frozen=True)
class ShownFile:
    number: int
    fingerprint: str  # Equal in two review rounds if the file's change is the same.
    path: str
    old_path: str
    status: str
    added: int
    removed: int
    binary: bool
    link_target: str
    remarks: list[str]
    rows: SafeString
    lines_shown: int  # Up to and including `rows`.
    lines_left: int


@dataclass(frozen=True)
class ShownDiff:
    files: list[ShownFile]

    @property
    def path_count(self) -> int:
        """Count distinct paths: a file that became a link is listed as deleted, then added."""
        return len({file.path for file in self.files})

    @property
    def added(self) -> int:
        return sum(file.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed for file in self.files)

    @property
    def lines_left(self) -> int:
        return sum(file.lines_left for file in self.files)

    @property
    def hides_characters(self) -> bool:
        return any(_UNSEEN_REMARK in file.remarks for file in self.files)


@dataclass
class _Room:
    """The lines and characters that one response may still show."""

    lines: float
    characters: float

    def holds(self, lines: list[Line]) -> bool:
        return len(lines) <= self.lines and sum(len(x.text) for x in lines) <= self.characters

    def take(self, lines: list[Line]) -> int:
        """Return how many leading lines fit. The last may overrun, since no line is cut."""
        for taken, line in enumerate(lines):
            if self.lines <= 0 or self.characters <= 0:
                return taken
            self.lines -= 1
            self.characters -= len(line.text)
        return len(lines)


def show_diff(patch: str, *, split: bool = False, whole: bool = True) -> ShownDiff:
    """Render a patch. Unless `whole`, files that do not fit get their rows from `show_more`."""
    if whole or len(patch) < _CACHED_FROM_CHARACTERS:
        return _render(patch, split, whole)
    key = f"{sha256(patch.encode()).hexdigest()}-{split}"
    return cast(ShownDiff, RENDERED_DIFFS.get_or_set(key, partial(_render, patch, split, whole)))


def _render(patch: str, split: bool, whole: bool) -> ShownDiff:
    highlighter, room = Highlighter(), _Room(LINES_AT_ONCE, CHARACTERS_AT_ONCE)
    files = []
    for number, text in enumerate(split_patch(patch), 1):
        [file] = parse_patch(text)
        lines = _lines_of(file)
        count = len(lines) if whole else room.take(lines) if room.holds(lines) else 0
        files.append(_show_file(number, text, file, range(count), highlighter, split))
    return ShownDiff(files)


def show_more(patch: str, number: int, start: int, *, split: bool = False) -> ShownDiff:
    """Render one file from line `start` of its patch. An unknown number gives no files."""
    files = []
    for text in split_patch(patch)[number - 1 : number]:
        [file] = parse_patch(text)
        count = _Room(LINES_AT_ONCE, CHARACTERS_AT_ONCE).take(_lines_of(file)[start:])
        files.append(
            _show_file(number, text, file, range(start, start + count), Highlighter(), split)
        )
    return ShownDiff(files)


def _lines_of(file: FilePatch) -> list[Line]:
    return [line for hunk in file.hunks for line in hunk.lines]


def _show_file(
    number: int, text: str, file: FilePatch, wanted: range, highlighter: Highlighter, split: bool
) -> ShownFile:
    rows = [
        row for hunk in _cut(file, wanted) for row in _rows(file.path, hunk, highlighter, split)
    ]
    blocks = []
    for start in range(0, len(rows), _ROWS_PER_BLOCK):
        block = rows[start : start + _ROWS_PER_BLOCK]
        name = "rows full" if len(block) == _ROWS_PER_BLOCK else "rows"
        blocks.append(f'<div class="{name}">{"".join(block)}</div>')
    return ShownFile(
        number=number,
        fingerprint=sha256(text.encode()).hexdigest()[:16],
        path=file.path,
        old_path=file.old_path,
        status=file.status,
        added=file.count("+"),
        removed=file.count("-"),
        binary=file.binary,
        link_target=file.link_target,
        remarks=[*file.remarks, _UNSEEN_REMARK] if file.invisible else file.remarks,
        rows=SafeString("".join(blocks)),
        lines_shown=wanted.stop,
        lines_left=max(sum(len(hunk.lines) for hunk in file.hunks) - wanted.stop, 0),
    )


def _cut(file: FilePatch, wanted: range) -> Iterator[Hunk]:
    """Cut hunks down to the wanted lines. A hunk that began earlier loses its header."""
    first = 0
    for hunk in file.hunks:
        if lines := hunk.lines[max(wanted.start - first, 0) : max(wanted.stop - first, 0)]:
            yield Hunk(hunk.header if first >= wanted.start else "", lines)
        first += len(hunk.lines)


def _rows(path: str, hunk: Hunk, highlighter: Highlighter, split: bool) -> Iterator[str]:
    # The sides are highlighted apart, so that a removed quote cannot colour added lines.
    html: dict[Line, str] = {}
    for own, others in (("-", "+\\"), ("+", "-\\")):
        side = [line for line in hunk.lines if line.sign not in others]
        if own == "+" or any(line.sign == own for line in side):
            painted = highlighter.lines(path, [_content(line) for line in side])
            html.update(zip(side, painted, strict=True))

    def row(line: Line | None, *, old: bool = True, new: bool = True) -> str:
        if line is None:
            return '<div class="gap"></div>'
        code = html.get(line) or plain(_content(line))
        ending = _CARRIAGE_RETURN if line.text.endswith("\r") else ""
        return (
            f'<div class="{_ROW_CLASSES.get(line.sign, "row")}">'
            f"<span>{(old and line.old) or ''}</span><span>{(new and line.new) or ''}</span>"
            f"<span>{line.sign if line.sign in '+-' else ''}</span>"
            f"<code>{code}{ending}</code></div>"
        )

    if hunk.header:
        yield f'<div class="row hunk"><code>{plain(hunk.header)}</code></div>'
    if split:
        for left, right in _side_by_side(hunk.lines):
            yield f'<div class="halves">{row(left, new=False)}{row(right, old=False)}</div>'
    else:
        yield from map(row, hunk.lines)


def _side_by_side(lines: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    sign = " "
    sided = []
    for line in lines:
        sign = sign if line.sign == "\\" else line.sign  # Git's remark is about the line above it.
        sided.append((sign, line))
    for _, run in groupby(sided, key=lambda each: each[0] == " "):
        together = list(run)
        left = [line for side, line in together if side != "+"]
        right = [line for side, line in together if side != "-"]
        yield from zip_longest(left, right)


def _content(line: Line) -> str:
    return line.text.removesuffix("\r")
