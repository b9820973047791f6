"""A file as it may be stored: an image that was drawn anew, or masked text in UTF-8."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property  # noqa: TID251  Nothing here waits.

from agents.adapters.attachments.images import BadImage, picture_from
from agents.adapters.files.outputs import wrapped
from agents.adapters.files.text import decode, split_lines
from agents.text.cleaning import with_unseen_named
from agents.text.quotations import TERMINAL_CODES

LARGEST_FILE = 10_000_000
LARGEST_TOGETHER = 25_000_000
MOST_FILES = 10  # With one request or message.
TEXT = "text/plain"

_LONGEST_NAME = 100

Mask = Callable[[str], str]


class UnfitFile(Exception):
    """The message names the file, what is wrong with it, and the fix."""


@dataclass(frozen=True)
class CheckedFile:
    name: str
    media_type: str
    data: bytes = field(repr=False)
    width: int = 0
    height: int = 0
    lines: int = 0

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:24]

    @property
    def size(self) -> int:
        return len(self.data)


def checked_file(name: str, data: bytes, mask: Mask) -> CheckedFile:
    """An image or a text file, as its bytes say: its name counts for nothing. Raises UnfitFile."""
    if image := checked_image(name, data, mask):
        return image
    name = plain_name(name, mask)
    if (document := decode(data)) is None:
        raise UnfitFile(
            f"{name} is neither text nor a PNG, JPEG, GIF or WebP image: "
            "save it as one of those, with text in UTF-8."
        )
    # Colours go first, since one in the middle of a secret would hide it from the mask.
    text = mask(TERMINAL_CODES.sub("", document.text))
    if not text.strip():
        raise UnfitFile(f"{name} is empty: leave it out, or attach the file that you meant.")
    return CheckedFile(name, TEXT, text.encode(), lines=len(split_lines(wrapped(text))))


def checked_image(name: str, data: bytes, mask: Mask) -> CheckedFile | None:
    """None if the bytes are no image. Raises UnfitFile."""
    name = plain_name(name, mask)
    require_size(name, len(data))
    try:
        picture = picture_from(data)
    except BadImage as problem:
        raise UnfitFile(f"{name} {problem}.") from None
    if picture is None:
        return None
    return CheckedFile(name, picture.media_type, picture.data, picture.width, picture.height)


def require_size(name: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise UnfitFile(
            f"{name} has {size:,} bytes: cut it down to {LARGEST_FILE // 10**6} MB or less."
        )


def plain_name(name: str, mask: Mask) -> str:
    """A file's own name on one line, without folders. A long one keeps its suffix."""
    name = with_unseen_named(" ".join(re.split(r"[/\\]", mask(name))[-1].split())) or "file"
    if len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - 21]}\N{HORIZONTAL ELLIPSIS}{name[-20:]}"
    return name
