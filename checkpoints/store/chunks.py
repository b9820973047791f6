"""Files stored as a row of chunks, so that a new version costs only the chunks that changed."""

from __future__ import annotations

import os

from checkpoints.store import shadow
from checkpoints.store.errors import DamagedObject
from checkpoints.store.objects import BLOCK, FILE, TREE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from checkpoints.store.objects import Objects

CHUNKS_PER_TREE = 64


def write_file(objects: Objects, fd: int, size: int) -> tuple[str, str]:
    """Store a large file. Returns the blob that stands for it in a git tree, and its chunks."""
    shadow.upgrade_format(os.path.dirname(objects.directory))
    blocks = (os.pread(fd, min(BLOCK, size - at), at) for at in range(0, size, BLOCK))
    tree = write_tree(objects, map(objects.write, blocks))
    # The NUL makes git's diff treat it as the binary file that it mostly stands for.
    return objects.write(b"\0Stored in chunks: %s\n" % tree.encode()), tree


def write_tree(objects: Objects, chunk_ids: Iterable[str]) -> str:
    # Two levels, so that a long file does not store its whole list of chunks each time.
    entries = [(f"{number:08}", FILE, chunk) for number, chunk in enumerate(chunk_ids)]
    return objects.write_tree(
        (f"{start:08}", TREE, objects.write_tree(entries[start : start + CHUNKS_PER_TREE]))
        for start in range(0, len(entries), CHUNKS_PER_TREE)
    )


def ids(objects: Objects, tree: str) -> list[str]:
    """The chunks below a tree, in order."""
    groups = objects.read_tree(tree).values()
    return [chunk for _, group in groups for _, chunk in objects.read_tree(group).values()]


def are_present(objects: Objects, tree: str) -> bool:
    try:
        return all(map(objects.has, ids(objects, tree)))
    except DamagedObject:
        return False
