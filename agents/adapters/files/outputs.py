"""The whole output of commands, for the file tools to read where a result was cut short."""

import hashlib
import os
import re
from pathlib import Path

from agents.adapters.files.display import WIDEST_LINE, page, printable
from agents.adapters.files.paths import OUTPUT_PREFIX
from agents.adapters.files.problem import FileProblem
from agents.adapters.files.search import search_text
from agents.adapters.files.text import split_lines
from agents.disk import replace_text

_NAME = re.compile(r"[0-9a-f]{24}")


def wrapped(text: str) -> str:
    """Wrap long lines, so that `read_file` shows all of the text."""
    return "\n".join(
        line[start : start + WIDEST_LINE]
        for line in text.split("\n")
        for start in range(0, len(line) or 1, WIDEST_LINE)
    )


def read_text(path: str, text: str, offset: int | None, limit: int | None) -> str:
    return printable(page(path, split_lines(wrapped(text)), offset, limit))


def search_in_text(path: str, text: str, pattern: str, max_hits: int | None) -> str:
    return printable(search_text(path, wrapped(text), pattern, max_hits))


class SavedOutputs:
    """A repository's saved command outputs. They are stored beside its checkpoints."""

    def __init__(self, store_directory: Path) -> None:
        self.directory = store_directory / "outputs"

    def save(self, text: str) -> str:
        """Save an output and return its path.

        Equal outputs share one, so that repeats are noticed.
        """
        name = hashlib.sha256(text.encode()).hexdigest()[:24]
        self.directory.mkdir(parents=True, exist_ok=True)
        replace_text(self.directory / name, wrapped(text))
        return OUTPUT_PREFIX + name

    def read(self, path: str, offset: int | None = None, limit: int | None = None) -> str:
        return read_text(path, self._text(path), offset, limit)

    def search(self, pattern: str, file_glob: str, max_hits: int | None = None) -> str:
        return search_in_text(file_glob, self._text(file_glob), pattern, max_hits)

    def _text(self, path: str) -> str:
        name = path.strip().removeprefix(OUTPUT_PREFIX)
        if not _NAME.fullmatch(name):
            raise FileProblem(
                "That names no saved output. Copy the path from the command's result."
            )
        try:
            os.utime(self.directory / name)  # Those in use are freed last.
            return (self.directory / name).read_bytes().decode(errors="replace")
        except FileNotFoundError:
            raise FileProblem(f"{path} is not kept any more. Run the command again.") from None
