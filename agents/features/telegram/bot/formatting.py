"""Turns text into messages that Telegram accepts: escaped, and no longer than its limit."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

LONGEST_MESSAGE = 4096  # In UTF-16 units, not counting markup.

_MAX_BLOCKS = 50  # Telegram drops a message's formatting beyond a hundred marked spans.
_BETWEEN = "\n\n"
_FENCE = re.compile(r"^ {0,3}```[\w+#-]{0,20} *$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    text: str
    tag: str = ""


def bold(text: str) -> Block:
    return Block(text, "b")


def quoted(text: str) -> Block:
    """A block for an agent's words, so that they cannot pass for the bot's."""
    return Block(text, "blockquote")


def verbatim(text: str) -> Block:
    """A block in which Telegram makes no links or commands."""
    return Block(text, "pre")


def prose(markdown: str) -> list[Block]:
    pieces = _FENCE.split(markdown)
    return [(verbatim if index % 2 else quoted)(piece) for index, piece in enumerate(pieces)]


def as_messages(blocks: Iterable[Block]) -> list[str]:
    """Pack the blocks into messages, each of them valid HTML."""
    messages: list[list[str]] = []
    room = 0
    for block in blocks:
        for piece in _pieces(block.text):
            room -= units(piece) + len(_BETWEEN)
            if room < 0 or len(messages[-1]) == _MAX_BLOCKS:
                messages.append([])
                room = LONGEST_MESSAGE - units(piece)
            escaped = html.escape(piece, quote=False)
            messages[-1].append(f"<{block.tag}>{escaped}</{block.tag}>" if block.tag else escaped)
    return [_BETWEEN.join(message) for message in messages]


def as_plain_text(message: str) -> str:
    """A message without its HTML, as Telegram quotes it in a reply."""
    return html.unescape(re.sub(r"<[^>]*>", "", message)).strip()


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def start_of(text: str, most_units: int) -> str:
    return text[:most_units].encode("utf-16-le")[: 2 * most_units].decode("utf-16-le", "ignore")


def _pieces(text: str) -> Iterator[str]:
    """Split text at a line or else a word, unless that wastes half of a message."""
    while text:
        piece = start_of(text, LONGEST_MESSAGE)
        if len(piece) < len(text):
            ends = (piece.rfind(mark, len(piece) // 2) + 1 for mark in "\n ")
            piece = piece[: next(filter(None, ends), len(piece))]
        text = text[len(piece) :]
        if piece.strip():
            yield piece.strip("\n")
