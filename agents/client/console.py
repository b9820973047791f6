"""The terminal. All output passes here, so that no outside text can control it."""

import json
import os
import re
import select
import sys
import termios
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple, TextIO

from agents.text.cleaning import UNSEEN, code_point
from agents.text.masking import MASK

# Controls, line separators, and the marks that reorder text. Prose keeps its other invisible
# characters, which some scripts and emoji need.
_CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SHORTEST_TOKEN = 8  # A shorter value opens nothing, and masking it would garble ordinary words.
_LOOK_SECONDS = 2
_PASTE_SECONDS = 0.05


class Style(StrEnum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"


class Line(NamedTuple):
    """Further lines in `text` are indented, so that none can pass for a line of ours."""

    text: str = ""
    style: Style = Style.PLAIN
    indent: int = 0
    is_code: bool = False  # Every invisible character is named, and not only the controls.
    hanging: int = 4


class Overtaken(Exception):
    """What a prompt asks about has changed, or was settled elsewhere."""


class Console:
    def __init__(self, *, as_json: bool = False, may_ask: bool = True) -> None:
        self.as_json = as_json
        self._may_ask = may_ask and not as_json
        self._token = ""

    def hide(self, token: str) -> None:
        """Keep the token out of all output, whoever quotes it."""
        self._token = token if len(token) >= _SHORTEST_TOKEN else ""

    @property
    def is_terminal(self) -> bool:
        return sys.stdout.isatty()

    @property
    def can_ask(self) -> bool:
        if not (self._may_ask and self.is_terminal and sys.stdin and sys.stdin.isatty()):
            return False
        with suppress(OSError):  # A job in the background would be suspended for reading.
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        return True

    def say(self, text: str, style: Style = Style.PLAIN) -> None:
        self.show([Line(text, style, hanging=0)])

    def show(self, lines: Iterable[Line]) -> None:
        """Print for people. With `--json`, nothing."""
        if not self.as_json:
            self._print(sys.stdout, lines)

    def progress(self, lines: Iterable[Line]) -> None:
        """Print what only a person who waits at a terminal cares about."""
        if sys.stderr.isatty() and not self.as_json:
            self._print(sys.stderr, lines)

    def note(self, text: str) -> None:
        """Print what is not the command's result."""
        self._print(sys.stderr, [Line(text)])

    def emit(self, data: dict[str, Any]) -> None:
        """Print for programs, with `--json` only. As ASCII, JSON holds no control character."""
        if self.as_json:
            self._write(sys.stdout, json.dumps(data) + "\n")

    def verbatim(self, text: str) -> None:
        """For a file or a pipe that needs the exact characters."""
        sys.stdout.buffer.write(self._masked(text).encode())
        sys.stdout.buffer.flush()

    def forget_typing(self) -> None:
        """Keys that were pressed before something was shown must not decide on it."""
        termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def ask(
        self, prompt: str, look: Callable[[], list[Line]], *, prose: bool = False
    ) -> str | None:
        """Read a line, or for `prose` all that was pasted. None at the end of input.

        Meanwhile `look` is called now and then. It returns news to show, or raises Overtaken.
        """
        self._write(sys.stdout, prompt)
        typed = b""
        try:
            while not _has_input(_LOOK_SECONDS):
                if news := look():
                    self.show([Line(), *news])
                    self._write(sys.stdout, prompt)
            while more := os.read(sys.stdin.fileno(), 1 << 16):
                typed += more
                if typed.endswith(b"\n") and not (prose and _has_input(_PASTE_SECONDS)):
                    return typed.decode(sys.stdin.encoding, "replace").strip()
            return None
        finally:
            if not typed.endswith(b"\n"):
                self._write(sys.stdout, "\n")

    def _print(self, stream: TextIO, lines: Iterable[Line]) -> None:
        colours = stream.isatty() and not os.environ.get("NO_COLOR")
        colours = colours and os.environ.get("TERM") != "dumb"
        self._write(stream, "".join(_drawn(line, colours) + "\n" for line in lines))

    def _write(self, stream: TextIO, text: str) -> None:
        encoding = stream.encoding or "utf-8"
        stream.write(self._masked(text).encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()

    def _masked(self, text: str) -> str:
        return text.replace(self._token, MASK) if self._token else text


def _drawn(line: Line, colours: bool) -> str:
    named = "\x1b[7m<{}>\x1b[27m" if colours else "<{}>"
    hidden: Any = UNSEEN if line.is_code else _CONTROLS
    text = line.text if line.is_code else line.text.replace("\r\n", "\n")
    text = hidden.sub(lambda found: named.format(code_point(found[0])), text)
    text = " " * line.indent + text.replace("\n", "\n" + " " * (line.indent + line.hanging))
    return f"\x1b[{line.style}m{text}\x1b[0m" if colours and line.style else text


def _has_input(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])
