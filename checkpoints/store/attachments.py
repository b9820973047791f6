"""Files outside the workspace that belong with a snapshot, such as an agent's transcript."""

from __future__ import annotations

import os
import sys
import zlib

from checkpoints.store.chunks import write_tree
from checkpoints.store.exclusions import Exclusions
from checkpoints.store.files import open_regular
from checkpoints.store.objects import BLOCK, FILE, TREE
from checkpoints.store.scan import Scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store.index import Chunk, Index
    from checkpoints.store.objects import Objects

REMEMBERED_FILES = 8
_EVERYTHING = Exclusions((), (), sys.maxsize, sys.maxsize, sys.maxsize)


def write(objects: Objects, index: Index, paths: dict[str, str]) -> str:
    """Store each named file or directory that exists. Returns a tree of them, or ""."""
    entries = []
    directories = {}
    for name, path in paths.items():
        path = os.path.realpath(path)
        if os.path.isdir(path):
            previous = index.attached_directories.get(path, {})
            scan = Scan(objects, previous, _EVERYTHING)
            entries.append((name, TREE, scan.run(path)[0]))
            directories[path] = scan.records
        elif os.path.isfile(path):
            chunks = _write_chunks(objects, path, index.attached_files.pop(path, []))
            index.attached_files[path] = chunks
            entries.append((name, TREE, write_tree(objects, [chunk[2] for chunk in chunks])))
    index.attached_directories = directories  # Only these stay pinned along with the index.
    index.attached_files = dict(list(index.attached_files.items())[-REMEMBERED_FILES:])
    return objects.write_tree(entries) if entries else ""


def read_files(objects: Objects, tree: str, prefix: str = "") -> dict[str, bytes]:
    """The regular files below a tree. For an attached file, they are its chunks in order."""
    files = {}
    for name, (mode, object_id) in objects.read_tree(tree).items():
        if mode == TREE:
            files.update(read_files(objects, object_id, f"{prefix}{name}/"))
        elif mode & FILE == FILE:
            files[prefix + name] = objects.read(object_id)
    return files


def unpack(objects: Objects, tree: str, directory: str) -> None:
    """Write out the regular files below a tree, readable by their owner alone."""
    os.makedirs(directory, 0o700, exist_ok=True)
    for name, (mode, object_id) in objects.read_tree(tree).items():
        if mode == TREE:
            unpack(objects, object_id, f"{directory}/{name}")
        elif mode & FILE == FILE:
            with open(f"{directory}/{name}", "wb") as file:
                file.writelines(objects.stream(object_id))
                os.fchmod(file.fileno(), mode & 0o700)


def _write_chunks(objects: Objects, path: str, earlier: list[Chunk]) -> list[Chunk]:
    """Store a file in chunks, reusing the earlier ones that it still starts with."""
    chunks = []
    offset = 0
    with open(open_regular(path)[0], "rb") as file:
        for size, crc, object_id in earlier:
            if zlib.crc32(file.read(size)) != crc or not objects.has(object_id):
                break
            chunks.append((size, crc, object_id))
            offset += size
        file.seek(offset)
        while data := file.read(BLOCK):
            chunks.append((len(data), zlib.crc32(data), objects.write(data)))
    return chunks
