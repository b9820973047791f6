"""The files in a program's home from which it can load its conversation again."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from agents.adapters.outside.programs import Program
from agents.disk import is_directory, is_file

_MOST_FILES = 200
_MOST_BYTES = 200 * 10**6
_LONGEST_PATH = 1000  # So that it can be written again in a home of any name.


@dataclass(frozen=True)
class _Layout:
    folder: str
    patterns: tuple[str, ...]  # Of paths in that folder. A star matches slashes too.
    # For a program that writes late: whether these bytes hold the results of these calls.
    has_results: Callable[[bytes, Sequence[str]], bool] | None = None


def _claude_has_results(written: bytes, calls: Sequence[str]) -> bool:
    return all(f'"tool_use_id":"{call}"'.encode() in written for call in calls)


def _codex_has_results(written: bytes, calls: Sequence[str]) -> bool:
    """A call that it reports may be one of several in a script, which is its model's call."""
    ends = re.findall(rb'"payload":{"type":"(?:function|custom_tool)_call(_output)?"', written)
    return all(call.encode() in written for call in calls) and all(ends[-1:])


_LAYOUTS = {
    "claude": _Layout(".claude/projects", ("*.jsonl",), _claude_has_results),
    "codex": _Layout(".codex/sessions", ("*.jsonl",), _codex_has_results),
    "gemini": _Layout(".gemini", ("projects.json", "tmp/*/.project_root", "tmp/*/chats/*")),
    "opencode": _Layout(".local/share/opencode", ("opencode*.db", "opencode*.db-wal")),
}


def session_files(
    program: Program, home: Path, calls: Sequence[str] = ()
) -> dict[str, Path] | None:
    """The files by their paths in `home`, or None while they lack the result of one of `calls`.

    Empty if they are unknown or too large. The program must be paused, since it owns `home`.
    """
    if not (layout := _LAYOUTS.get(program.name)):
        return {}
    folder, files, size = home / layout.folder, {}, 0
    for path, length in _regular_files(folder):
        if any(fnmatch(str(path.relative_to(folder)), each) for each in layout.patterns):
            files[str(path.relative_to(home))] = path
            size += length
            if len(files) > _MOST_FILES or size > _MOST_BYTES:
                return {}
    if layout.has_results and calls:
        written = b"".join(path.read_bytes() for path in files.values())
        if not layout.has_results(written, calls):
            return None
    return files


def _regular_files(folder: Path) -> Iterator[tuple[Path, int]]:
    """Each with its size. Follows no link, which could lead to a file of the host's."""
    if os.path.realpath(folder) != str(folder):
        return
    pending = [folder]  # `os.walk` recurses, so folders within folders could end the step.
    while pending:
        with suppress(OSError):
            for path in pending.pop().iterdir():
                if len(os.fsencode(path.relative_to(folder))) > _LONGEST_PATH:
                    continue
                if is_directory(path):
                    pending.append(path)
                elif is_file(path) and str(path).isprintable() and os.access(path, os.R_OK):
                    yield path, path.lstat().st_size
