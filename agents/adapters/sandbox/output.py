"""A command's output as text of bounded size."""

import codecs
import re

from agents.adapters.sandbox.terminal import Terminal

HEAD = 10_000
TAIL = 20_000  # Test runners put their verdict last.

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(\[[0-9;?]{0,40}|\(|\][^\x07\x1b\n]{0,2000}\x1b?)?\Z")


class BoundedOutput:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._terminal = Terminal(self._keep)
        self._held = ""
        self._head = ""
        self._tail = ""
        self._length = 0

    def add(self, chunk: bytes) -> str:
        """Takes the next bytes, or none at the end, and returns them as text for a Terminal."""
        text = self._held + self._decoder.decode(chunk, final=not chunk).replace("\0", "\ufffd")
        unfinished = _UNFINISHED_ESCAPE.search(text[-2003:]) if chunk else None
        self._held = unfinished[0] if unfinished else ""
        if "\x1b" in text:  # Far quicker than the pattern, which tells in a flood.
            text = _COLOUR.sub("", text.removesuffix(self._held))
        self._terminal.write(text)
        return text

    def text(self) -> str:
        self._terminal.flush()
        dropped = self._length - len(self._head) - len(self._tail)
        marker = f"\n[... {dropped:,} characters left out ...]\n" if dropped else ""
        return self._head + marker + self._tail

    def _keep(self, text: str) -> None:
        room = HEAD - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-TAIL:]
        self._length += len(text)
