"""A file's bytes as text with plain newlines, and back with every untouched byte as it was."""

import bisect
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property  # noqa: TID251  Nothing here waits.

from agents.adapters.files.encodings import as_python_names, declared_in, extends_ascii
from agents.adapters.files.problem import FileProblem
from agents.text.decoding import decoded, has_mark

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# In Shift-JIS, Big5 and GBK, a character may end in a byte that alone would be ASCII.
_MAYBE_CHARACTERS = re.compile(rb"[\x80-\xff]+[0-9@-~]?")
_LINE_FEED = re.compile(r"\r?\n")
_CARRIAGE_RETURN = re.compile(r"\r")


@dataclass(frozen=True)
class TextEdit:
    """Replaces `Document.text[start:end]`."""

    start: int
    end: int
    text: str


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n")


def split_lines(text: str) -> list[str]:
    """Split lines as git does. str.splitlines also splits at form feeds and the like."""
    return text.removesuffix("\n").split("\n") if text else []


@dataclass(frozen=True)
class Document:
    raw: str
    encoding: str = "utf-8"
    mark: bytes = b""
    is_guess: bool = False
    path: str | None = None  # Given if the file may declare its own encoding.

    @cached_property
    def text(self) -> str:
        if "\n" not in self.raw:
            return self.raw.replace("\r", "\n")
        return plain_newlines(self.raw)

    def changed(self, changes: Sequence[TextEdit]) -> "Document":
        """The document with these edits applied. They must be in order, and not overlap."""
        pieces, position = [], 0
        for change in changes:
            start, end = self._in_raw(change.start), self._in_raw(change.end)
            pieces += [self.raw[position:start], self._with_endings(change, start, end)]
            position = end
        return self.with_raw("".join([*pieces, self.raw[position:]]))

    def with_raw(self, raw: str) -> "Document":
        """The same file with new content, in the encoding that the new content declares."""
        if self.is_guess:
            self._refuse_other_characters(raw)
        elif self.path is not None:
            old, new = (declared_in(self.path, text[:2048].encode()) for text in (self.raw, raw))
            if old != new:
                return replace(self, raw=raw, encoding=new)
        return replace(self, raw=raw)

    def holds(self, data: bytes) -> bool:
        """Whether the document would be saved as exactly these bytes."""
        try:
            return self.to_bytes() == data
        except FileProblem:
            return False

    def to_bytes(self) -> bytes:
        try:
            return self.mark + self.raw.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise FileProblem(
                f"This file is encoded as {self.encoding}, which has no "
                f"{error.object[error.start]!r}. Use an escape sequence or another character."
            ) from None

    def _refuse_other_characters(self, raw: str) -> None:
        """Allow only new ASCII in a guessed encoding, so that a wrong guess changes no byte."""
        if added := set(_NOT_ASCII.findall(raw)) - set(_NOT_ASCII.findall(self.raw)):
            raise _unknown_encoding(f"only ASCII can be added, and {min(added)[:20]!r} is not")
        old, new = (
            Counter(_MAYBE_CHARACTERS.findall(each.to_bytes()))
            for each in (self, replace(self, raw=raw))
        )
        if new - old:
            raise _unknown_encoding(
                "what is not ASCII cannot be repeated, and the character after it must stay"
            )

    @cached_property
    def _shortened(self) -> list[int]:
        """The positions in `text` at which a newline stands for CRLF."""
        return [match.start() - n for n, match in enumerate(re.finditer("\r\n", self.raw))]

    @cached_property
    def _usual_ending(self) -> str:
        if "\n" not in self.raw:
            return "\r" if "\r" in self.raw else "\n"
        return "\r\n" if len(self._shortened) * 2 > self.raw.count("\n") else "\n"

    def _in_raw(self, position: int) -> int:
        return position + bisect.bisect_left(self._shortened, position)

    def _with_endings(self, change: TextEdit, start: int, end: int) -> str:
        """The edit's text with line endings: kept lines keep theirs, new ones take the replaced
        ones'.
        """
        ending = _CARRIAGE_RETURN if self._usual_ending == "\r" else _LINE_FEED
        old_lines = self.text[change.start : change.end].split("\n")
        old_endings = ending.findall(self.raw, start, end)
        *lines, last = change.text.split("\n")
        if len(lines) == len(old_endings):
            return "".join(map(str.__add__, lines, old_endings)) + last
        if old_endings:
            usual = Counter(old_endings).most_common(1)[0][0]
        else:
            following = ending.search(self.raw, end)
            usual = following.group() if following else self._usual_ending
        kept: dict[str, list[str]] = {}
        for line, old_ending in reversed(list(zip(old_lines, old_endings, strict=False))):
            kept.setdefault(line, []).append(old_ending)
        return "".join(line + (kept.get(line) or [usual]).pop() for line in lines) + last


def _unknown_encoding(consequence: str) -> FileProblem:
    return FileProblem(
        f"Nothing was changed: this file's encoding is not known, so {consequence}. Use escape "
        "sequences or, if you know the encoding, a command that writes in it."
    )


def decode(data: bytes, path: str = "", working_tree_encoding: str = "") -> Document | None:
    """Decode a file's bytes. None for a binary file."""
    given, mark = as_python_names(working_tree_encoding)
    declared = declared_in(path, data)
    # Bytes beyond ASCII are UTF-8 by no accident, whatever the file says of itself.
    encodings = [declared] if data.isascii() else ["utf-8", declared]
    if b"\0" in data and not given and not has_mark(data):
        return None
    read = decoded(data, [given] if given else encodings)
    if "\0" in read.text:
        return None
    document = Document(
        read.text,
        read.encoding,
        read.mark if data else mark,
        is_guess=read.is_guess or bool(working_tree_encoding and not given),
        path=None if given or read.mark else path,
    )
    is_safe = not document.is_guess or extends_ascii(read.encoding)
    if not data or (is_safe and document.holds(data)):
        return document
    if b"\0" in data:
        return None
    return Document(data.decode(errors="surrogateescape"), is_guess=True)
