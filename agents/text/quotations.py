"""Text from a forge. Anyone may have written it, so it is only ever quoted."""

import re
from collections.abc import Callable, Sequence
from typing import TypedDict

from agents.text.cleaning import clipped, headline, with_unseen_named

HEADING = "# Quoted from the forge"
ROOM = 24_000  # Characters, for all of a task's quotations together.
MOST_QUOTATIONS = 60
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

_LONGEST_SOURCE = 200
_AFTER_A_CUT = re.compile(r"(?<= left out \.\.\.\]\n)(?!> )")


class Quotation(TypedDict):
    source: str  # Who wrote it, and where. This comes from the forge too.
    text: str


def bounded(quotations: Sequence[Quotation], mask: Callable[[str], str]) -> list[Quotation]:
    """Fit quotations in ROOM, cutting the longest first. Masks first, or half a key could stay."""
    kept = list(quotations)
    if (extra := len(kept) - MOST_QUOTATIONS) > 0:
        middle = MOST_QUOTATIONS // 2
        gap = Quotation(source="Left out", text=f"{extra + 1} more comments")
        kept[middle : middle + extra + 1] = [gap]
    texts = [legible(mask(TERMINAL_CODES.sub("", each["text"]))) for each in kept]
    limit = ROOM
    while sum(min(len(text), limit) for text in texts) > ROOM:
        limit = limit * 9 // 10
    return [
        Quotation(
            source=headline(legible(mask(each["source"])), _LONGEST_SOURCE),
            text=clipped(text, limit),
        )
        for each, text in zip(kept, texts, strict=True)
    ]


def fenced(quotations: Sequence[Quotation]) -> str:
    """Quote by marking every line, so that no text can close the quotation or pass as ours."""
    blocks = ([f"[{each['source']}]", *each["text"].splitlines()] for each in quotations)
    return "\n\n".join("\n".join(f"> {line}" for line in lines) for lines in blocks)


def clipped_in_its_fence(section: str, limit: int) -> str:
    """Clip a quoted section, and mark the rest of the line in which the cut falls."""
    return _AFTER_A_CUT.sub("> ", clipped(section, limit))


def legible(text: str) -> str:
    """Name invisible characters, so that a model reads nothing that the approver cannot see."""
    lines = "\n".join(text.replace("\N{NO-BREAK SPACE}", " ").splitlines())
    return with_unseen_named(lines).strip()
