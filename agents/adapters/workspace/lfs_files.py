"""Real files in directories and pointers in trees, as git-lfs's filter has it, but without it."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Literal

from agents.adapters.files.paths import locate
from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.blobs import CommitBlobs
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import is_object_id
from agents.adapters.workspace.lfs_store import (
    LARGEST_POINTER_BYTES,
    LfsStore,
    Pointer,
    pointers_among,
)

_SETTLED_SECONDS = 2  # A younger file could change again and keep its times.
_MOST_REMEMBERED = 100_000
_hashed: dict[tuple[int, ...], Pointer] = {}


def lfs_pointers(attributes: Attributes, tree: str) -> dict[str, Pointer]:
    """A tree's LFS files, by path."""
    if not attributes.has_lfs:
        return {}
    ask = _lfs_pointers if is_object_id(tree) else _lfs_pointers.__wrapped__
    return ask(attributes.clone.directory, attributes.rules, tree)


@lru_cache(maxsize=16)
def _lfs_pointers(directory: Path, rules: bytes, tree: str) -> dict[str, Pointer]:
    clone = PrivateClone(directory)
    entries = CommitBlobs(clone, tree).entries()
    small = {path: blob for path, blob, size in entries if 0 < size < LARGEST_POINTER_BYTES}
    paths = Attributes(clone, rules).in_lfs(list(small))
    pointers = pointers_among(clone.changes, (small[path] for path in paths))
    return {path: pointers[small[path]] for path in paths if small[path] in pointers}


def own_lfs_rules(attributes: Attributes, tree: str) -> Attributes:
    """The tree's own attributes where LFS is in use, since a waiting merge can bring new rules."""
    clone = attributes.clone
    return Attributes.committed(clone, tree) if clone.lfs.objects.exists() else attributes


def write_contents(attributes: Attributes, tree: str, files: Path) -> None:
    """Fill the pointers that git has just checked out. One whose object we lack stays."""
    store = attributes.clone.lfs
    for path, pointer in lfs_pointers(attributes, tree).items():
        if store.has(pointer):
            with store.path(pointer).open("rb") as content, _open(files, path, "wb") as file:
                shutil.copyfileobj(content, file)


def store_contents(
    attributes: Attributes, parent: str, files: Path, paths: Sequence[str]
) -> dict[str, str]:
    """Store the LFS files among `paths`, and return the mode and blob of each one's pointer."""
    clone, found = attributes.clone, {}
    for path in attributes.in_lfs([path for path in paths if not (files / path).is_symlink()]):
        with _open(files, path, "rb") as file:
            status, start = os.fstat(file.fileno()), file.read(LARGEST_POINTER_BYTES)
            if start and not Pointer.parse(start):  # git-lfs leaves those as they are.
                mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
                found[path] = mode, _stored(clone.lfs, file, status)
    if not found:
        return {}
    before = lfs_pointers(attributes, parent)
    blobs = {path: blob for path, blob, _ in CommitBlobs(clone, parent).entries()}
    new = {path: pointer for path, (_, pointer) in found.items() if before.get(path) != pointer}
    blobs |= zip(new, write_blobs(clone, [bytes(each) for each in new.values()]), strict=True)
    return {path: f"{mode} {blobs[path]}" for path, (mode, _) in found.items()}


def write_blobs(clone: PrivateClone, contents: Sequence[bytes]) -> list[str]:
    if not contents:
        return []
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(contents):
            Path(folder, str(number)).write_bytes(content)
        names = "".join(f"{folder}/{number}\n" for number in range(len(contents))).encode()
        return clone.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()


def _open(files: Path, path: str, mode: Literal["rb", "wb"]) -> BinaryIO:
    """Open a file so that no link can lead out of `files`, even one that is made just now."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=place.folder)

    with locate(files, path, follow=False) as place:
        return open(place.name, mode, opener=opener)


def _stored(store: LfsStore, file: BinaryIO, status: os.stat_result) -> Pointer:
    """A file's pointer. Each command is followed by a look at all of them, so they are cached."""
    key = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
    pointer = _hashed.get(key) or Pointer.of_content(file)
    if len(_hashed) > _MOST_REMEMBERED:
        _hashed.clear()
    if is_settled:
        _hashed[key] = pointer
    return pointer if store.has(pointer) else store.add(file)
