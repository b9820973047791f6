"""How a message names the files that came with it.

The names are part of its words, so they go wherever those go: into a question's answer, a request
for changes, another agent's assignment, a rewind and a fork.
"""

import re
from collections.abc import Iterable
from typing import Protocol

PREFIX = "attachment://"
KEY_PATTERN = "[0-9a-f]{24}"
OPENING = "[Attached: "

_REFERENCE = re.compile(rf"{re.escape(OPENING)}.{{1,200}}?, at {PREFIX}({KEY_PATTERN})\]")


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...


def path_of(key: str) -> str:
    return PREFIX + key


def is_attachment(path: str | None) -> bool:
    return (path or "").strip().startswith(PREFIX)


def with_references(text: str, files: Iterable[Named]) -> str:
    lines = "\n".join(f"{OPENING}{file.name}, at {path_of(file.key)}]" for file in files)
    return "\n\n".join(filter(None, [text, lines]))


def without_references(text: str) -> str:
    return _REFERENCE.sub("", text).strip()


def keys_in(text: str) -> list[str]:
    return _REFERENCE.findall(text)
