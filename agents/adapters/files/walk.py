"""Visits the files that git would not ignore, in a stable order and never through a link."""

import os
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from agents.adapters.files.paths import FOLDER_FLAGS, Place, is_git
from agents.adapters.files.patterns import Deadline, Patterns
from agents.adapters.files.storage import read_bytes
from agents.text.decoding import decoded

_DEEPEST = 100
_ALWAYS_IGNORED = {
    *("__pycache__", "node_modules", ".venv", ".tox", ".hypothesis"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache"),
}


class Found(NamedTuple):
    path: str
    folder: int  # Open only until the walk moves on.
    name: str
    is_link: bool


def walk(
    place: Place, deadline: Deadline, only: Iterable[str] | None = None
) -> Generator[Found, None, None]:
    """Everything below a folder, or `only` these files.

    The folder itself was asked for, so it may be an ignored one.
    """
    wanted = None if only is None else _with_folders(only)
    ignores: list[Patterns] = []
    for depth, ancestor in enumerate(place.folders if place.parts else ()):
        ignores = _with_ignore_file(ignores, ancestor, _as_base(place.parts[:depth]))
    yield from _walk(place.folder, place.name, _as_base(place.parts), ignores, deadline, wanted)


def _with_folders(paths: Iterable[str]) -> set[str]:
    wanted: set[str] = set()
    for path in paths:
        while path and path not in wanted:
            wanted.add(path)
            path = path.rpartition("/")[0]
    return wanted


def _as_base(parts: tuple[str, ...]) -> str:
    return "".join(f"{part}/" for part in parts)


def _walk(
    parent: int,
    name: str,
    base: str,
    ignores: list[Patterns],
    deadline: Deadline,
    wanted: set[str] | None,
) -> Iterator[Found]:
    try:
        folder = os.open(name, FOLDER_FLAGS, dir_fd=parent)
    except OSError:
        return  # Removed, swapped or unreadable since it was listed.
    try:
        ignores = _with_ignore_file(ignores, folder, base)
        with os.scandir(folder) as listing:
            entries = sorted(
                (e.is_dir(follow_symlinks=False), e.name, e.is_symlink())
                for e in listing
                if wanted is None or base + e.name in wanted
            )
        for is_folder, entry, is_link in entries:
            path = base + entry
            if is_git(entry) or _is_ignored(ignores, path, is_folder, deadline):
                continue
            if not is_folder:
                yield Found(path, folder, entry, is_link)
            elif not _is_litter(entry) and base.count("/") < _DEEPEST:
                yield from _walk(folder, entry, f"{path}/", ignores, deadline, wanted)
    finally:
        os.close(folder)


def _is_litter(folder: str) -> bool:
    return folder in _ALWAYS_IGNORED or folder.endswith(".egg-info")


def _with_ignore_file(ignores: list[Patterns], folder: int, base: str) -> list[Patterns]:
    try:
        data = read_bytes(folder, ".gitignore") or b""
    except OSError:
        return ignores
    return [
        Patterns(decoded(data).text[:200_000].splitlines(), base),
        *ignores,
    ]


def _is_ignored(ignores: list[Patterns], path: str, is_folder: bool, deadline: Deadline) -> bool:
    deadline.left()
    for patterns in ignores:
        if (verdict := patterns.verdict(path, is_folder, deadline)) is not None:
            return verdict
    return False
