"""Reading a git patch into files, hunks and numbered lines."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from agents.text.cleaning import UNSEEN, code_point

_FILE_HEADER = "diff --git "
_FILE_START = re.compile(rf"\n(?={_FILE_HEADER})")
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[abtnvfr"\\])')
_ESCAPED = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))
_MODES = {
    "100644": "regular file",
    "100755": "executable",
    "120000": "symbolic link",
    "160000": "submodule",
}


class Line(NamedTuple):
    sign: str  # "+", "-", " ", or a backslash for git's remark on a missing final newline.
    old: int | None
    new: int | None
    text: str


@dataclass
class Hunk:
    header: str
    lines: list[Line] = field(default_factory=list)


@dataclass
class FilePatch:
    path: str
    status: str = "modified"
    old_mode: str = ""
    mode: str = ""
    binary: bool = False
    hunks: list[Hunk] = field(default_factory=list)
    old_path: str = ""  # If it was renamed.

    def count(self, sign: str) -> int:
        return sum(line.sign == sign for hunk in self.hunks for line in hunk.lines)

    @property
    def link_target(self) -> str:
        return "\n".join(self._added()) if self.mode == "120000" else ""

    @property
    def invisible(self) -> list[str]:
        """The characters in the file's name and added lines that a reader cannot see."""
        added = "\n".join(text.removesuffix("\r") for text in self._added())
        found = {*UNSEEN.findall(f"{self.path}\n{added}"), *(set(self.path) & set("\t\n"))}
        return [code_point(character) for character in sorted(found)]

    def _added(self) -> list[str]:
        return [line.text for hunk in self.hunks for line in hunk.lines if line.sign == "+"]

    @property
    def remarks(self) -> list[str]:
        """What the diff's lines do not show, such as a changed mode or a binary file."""
        remarks = ["binary"] if self.binary else []
        kind = _MODES.get(self.mode, self.mode)
        if self.old_mode:
            was = _MODES.get(self.old_mode, self.old_mode)
            remarks.append(f"{was} ({self.old_mode}) \N{RIGHTWARDS ARROW} {kind} ({self.mode})")
        elif self.mode not in ("", "100644"):
            remarks.append(kind)
        return remarks


def split_patch(patch: str) -> list[str]:
    """The patch of each file."""
    parts = _FILE_START.split(patch.removesuffix("\n"))
    return [f"{part}\n" for part in parts if part.startswith(_FILE_HEADER)]


def parse_patch(patch: str) -> list[FilePatch]:
    files: list[FilePatch] = []
    old = new = 0
    # Git puts a sign before each line of content, and only "\n" ends one. str.splitlines would
    # also split at "\r" or a form feed, and so let content pose as a header.
    for text in patch.removesuffix("\n").split("\n"):
        if text.startswith(_FILE_HEADER):
            files.append(FilePatch(_path(text.removeprefix(_FILE_HEADER))))
        elif not files:
            continue
        elif start := _HUNK_HEADER.match(text):
            old, new = int(start[1]), int(start[2])
            files[-1].hunks.append(Hunk(text))
        elif files[-1].hunks:
            sign = text[:1] or " "
            in_old, in_new = sign in " -", sign in " +"
            line = Line(sign, old if in_old else None, new if in_new else None, text[1:])
            files[-1].hunks[-1].lines.append(line)
            old, new = old + in_old, new + in_new
        else:
            _read_header(files[-1], text)
    return files


def _read_header(file: FilePatch, text: str) -> None:
    match text.split(" "):
        case ["new", "file", "mode", mode]:
            file.status, file.mode = "added", mode
        case ["deleted", "file", "mode", mode]:
            file.status, file.mode = "deleted", mode
        case ["old", "mode", mode]:
            file.old_mode = mode
        case ["new", "mode", mode] | ["index", _, mode]:
            file.mode = mode
        case ["rename", "from", *words]:
            file.status, file.old_path = "renamed", _unquoted(" ".join(words))
        case ["rename", "to", *words]:
            file.path = _unquoted(" ".join(words))
        case ["Binary", "files", *_]:
            file.binary = True


def _path(both: str) -> str:
    # The header names one path twice, so its middle is the only sure place to cut.
    # A rename has two paths, and names each on a later line of its own.
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return _ESCAPE.sub(_unescape, name[1:-1].encode()).decode(errors="backslashreplace")


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPED[code[0]]])


@dataclass(frozen=True)
class FileChange:
    path: str
    status: str  # added, modified, deleted or renamed
    added: int
    removed: int
    binary: bool = False
    # As git writes them: 100644, 100755 (executable), 120000 (symbolic link), 160000 (submodule),
    # and empty on the side where there is no file.
    old_mode: str = ""
    new_mode: str = ""
    link_target: str = ""
    # Such as "U+202E", for the characters in its name and added lines that a reader cannot see.
    invisible: list[str] = field(default_factory=list)
    old_path: str = ""  # If it was renamed.
