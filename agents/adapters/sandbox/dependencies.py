"""A finished set-up, as it lies in the cache."""

import filecmp
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agents.adapters.sandbox.availability import SandboxFault
from agents.adapters.sandbox.stale_builds import is_built_file
from agents.adapters.sandbox.virtualenv import is_virtualenv
from agents.disk import is_directory, is_file, remove, replace_text
from checkpoints.store.flushing import flush, flush_file_system

# Where tools write inside node_modules. Without overlay mounts, only these are writable.
NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".astro")

_RECORD = "complete.json"
_LOCK_FILES = "lock-files.json"
_BUILT_FILES = "built-files.json"
_MOST_BUILT_FILES = 500


@dataclass(frozen=True)
class Dependencies:
    root: Path
    paths: list[str]  # What set-up created in the tree, relative to it.
    tree_seen_as: str  # The tree's path during set-up, which editable installs have recorded.

    @property
    def tree(self) -> Path:
        """The folder that holds `paths`, and none of the repository's own files."""
        return self.root / "tree"

    @property
    def tools(self) -> Path:
        """The prefix for what set-up installs outside the tree."""
        return self.root / "tools"

    @property
    def virtualenv(self) -> Path:
        return self.tools / "python"

    def rewritten_lock_files(self) -> dict[str, str]:
        """The new text of each lock file that the set-up command changed, by its path."""
        return json.loads((self.root / _LOCK_FILES).read_text())

    def own_files(self) -> Iterator[str]:
        """The readable files that set-up created in the tree, other than installed packages."""
        pending = list(self.paths)
        while pending:
            path = self.tree / (name := pending.pop())
            if not os.access(path, os.R_OK):
                continue
            if is_file(path):
                yield name
            elif is_directory(path) and path.name != "node_modules" and not is_virtualenv(path):
                pending += (f"{name}/{child}" for child in os.listdir(path))

    def not_rebuilt(self, files: Path) -> list[str]:
        """The files that set-up compiled.

        Empty once a command has rebuilt any of them in `files`.
        """
        record = self.root / _BUILT_FILES
        built = json.loads(record.read_text()) if record.exists() else []
        is_as_built = (is_file(files / path) and self.provided(path, files) for path in built)
        return built if all(is_as_built) else []

    def provided(self, path: str, files: Path) -> bool:
        """Whether the file at `path` in `files` came from set-up, and is not an agent's work."""
        root = next((name for name in self.paths if f"{path}/".startswith(f"{name}/")), None)
        if root is None:
            return False
        if root.endswith("node_modules") or is_virtualenv(self.tree / root):
            return True
        ours, theirs = self.tree / path, files / path
        if ours.is_symlink() or theirs.is_symlink():
            return (
                ours.is_symlink() and theirs.is_symlink() and ours.readlink() == theirs.readlink()
            )
        return ours.is_file() and filecmp.cmp(ours, theirs, shallow=False)


def cache_directories(packages: Path) -> list[str]:
    return [name for name in NODE_CACHES if is_directory(packages / name)]


def cache_entry(cache: Path, key: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", key):
        raise SandboxFault(f"{key!r} cannot name a set-up: use letters, digits, dots and dashes.")
    return cache.resolve() / key


def load_dependencies(cache: Path, key: str) -> Dependencies | None:
    root = cache_entry(cache, key)
    try:
        record = json.loads((root / _RECORD).read_text())
        return Dependencies(root, record["paths"], record["tree_seen_as"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def discard_dependencies(cache: Path) -> None:
    """Delete the cache. Records go first, so that half an entry never passes for a whole one."""
    for record in cache.glob(f"*/{_RECORD}"):
        record.unlink(missing_ok=True)
        flush([record.parent])
    remove(cache)


def mark_complete(dependencies: Dependencies, rewritten_lock_files: dict[str, str]) -> None:
    """Publish the entry by one rename. It is built in place, because installers record paths."""
    built = islice(filter(is_built_file, dependencies.own_files()), _MOST_BUILT_FILES)
    (dependencies.root / _BUILT_FILES).write_text(json.dumps(list(built)))
    flush_file_system(dependencies.root)
    replace_text(dependencies.root / _LOCK_FILES, json.dumps(rewritten_lock_files))
    record = {"paths": dependencies.paths, "tree_seen_as": dependencies.tree_seen_as}
    replace_text(dependencies.root / _RECORD, json.dumps(record))
