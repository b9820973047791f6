"""A patch as the pages show it. Rows are built here, since a template is too slow for thousands."""

from dataclasses import dataclass

from django.utils.safestring import SafeString

from agents.rules.patches import FilePatch, Hunk, Line, parse_patch
from agents.web.rendering.syntax import Painter
from agents.web.rendering.text import plain

_UNSEEN_REMARK = "invisible characters"
# The browser lays out a full block only when it comes into view. The stylesheet knows its height.
_ROWS_PER_BLOCK = 200
_ROW_CLASSES = {"+": "row added", "-": "row removed", "\\": "row remark"}
_CARRIAGE_RETURN = '<span class="line-end" title="Ends with a carriage return">CR</span>'


@dataclass(frozen=True)
class ShownFile:
    path: str
    status: str
    added: int
    removed: int
    binary: bool
    link_target: str
    remarks: list[str]
    rows: SafeString


@dataclass(frozen=True)
class ShownDiff:
    files: list[ShownFile]

    @property
    def path_count(self) -> int:
        """A file that became a link, or the reverse, is shown twice: deleted, then added."""
        return len({file.path for file in self.files})

    @property
    def added(self) -> int:
        return sum(file.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed for file in self.files)

    @property
    def hides_characters(self) -> bool:
        return any(_UNSEEN_REMARK in file.remarks for file in self.files)


def show_diff(patch: str) -> ShownDiff:
    painter = Painter()
    return ShownDiff([_show_file(file, painter) for file in parse_patch(patch)])


def _show_file(file: FilePatch, painter: Painter) -> ShownFile:
    rows = [row for hunk in file.hunks for row in _rows(file.path, hunk, painter)]
    blocks = []
    for start in range(0, len(rows), _ROWS_PER_BLOCK):
        block = rows[start : start + _ROWS_PER_BLOCK]
        name = "rows full" if len(block) == _ROWS_PER_BLOCK else "rows"
        blocks.append(f'<div class="{name}">{"".join(block)}</div>')
    return ShownFile(
        path=file.path,
        status=file.status,
        added=file.count("+"),
        removed=file.count("-"),
        binary=file.binary,
        link_target=file.link_target,
        remarks=[*file.remarks, _UNSEEN_REMARK] if file.invisible else file.remarks,
        rows=SafeString("".join(blocks)),
    )


def _rows(path: str, hunk: Hunk, painter: Painter) -> list[str]:
    # Each side is coloured as the text that it is: a removed quote must not colour added lines.
    html: dict[Line, str] = {}
    for own, others in (("-", "+\\"), ("+", "-\\")):
        side = [line for line in hunk.lines if line.sign not in others]
        if own == "+" or any(line.sign == own for line in side):
            painted = painter.lines(path, [_content(line) for line in side])
            html.update(zip(side, painted, strict=True))
    return [
        f'<div class="row hunk"><code>{plain(hunk.header)}</code></div>',
        *(_row(line, html.get(line) or plain(_content(line))) for line in hunk.lines),
    ]


def _row(line: Line, html: str) -> str:
    ending = _CARRIAGE_RETURN if line.text.endswith("\r") else ""
    return (
        f'<div class="{_ROW_CLASSES.get(line.sign, "row")}">'
        f"<span>{line.old or ''}</span><span>{line.new or ''}</span>"
        f"<span>{line.sign if line.sign in '+-' else ''}</span><code>{html}{ending}</code></div>"
    )


def _content(line: Line) -> str:
    return line.text.removesuffix("\r")
