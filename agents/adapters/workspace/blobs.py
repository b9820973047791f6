"""A commit's files, read from the private clone with no checkout."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.lfs_store import LARGEST_POINTER_BYTES, Pointer


class CommitBlobs:
    def __init__(self, clone: PrivateClone, commit: str) -> None:
        self._clone = clone
        self.commit = commit

    def entries(self) -> list[tuple[str, str, int]]:
        """Each file's path, blob id and size. The size is 0 for a link or a missing blob."""
        found = []
        for row in self._clone.run("ls-tree", "-r", "-l", "-z", self.commit).split(b"\0")[:-1]:
            facts, _, path = row.partition(b"\t")
            mode, kind, blob, size = facts.decode().split()
            if kind == "blob":
                readable = mode != "120000" and size.isdigit()
                found.append((os.fsdecode(path), blob, int(size) if readable else 0))
        return found

    def named(self, name: str) -> dict[bytes, str]:
        """The blob id of each regular file of that name, in any folder, by its path."""
        listing = self._clone.run("ls-tree", "-r", "-z", self.commit).split(b"\0")
        rows = (row.split(b"\t", 1) for row in listing if row.endswith(name.encode()))
        return {
            path: facts.split()[2].decode()
            for facts, path in rows
            if facts.startswith(b"100") and os.path.basename(path) == name.encode()
        }

    def read(self, blobs: Sequence[str]) -> list[bytes]:
        asked = "".join(f"{blob}\n" for blob in blobs).encode()
        output = self._clone.run("cat-file", "--batch=%(objectsize)", "--buffer", stdin=asked)
        contents, position = [], 0
        for _ in blobs:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start])
            contents.append(output[start:end])
            position = end + 1
        return contents


def mapped_contents(
    clone: PrivateClone, blobs: Iterable[str]
) -> Iterator[tuple[str, bytes | mmap.mmap]]:
    """Yield each blob's id and content. For an LFS pointer, that is the content which it names.

    The content is mapped, and valid until the next is yielded.
    """
    if not (unique := set(blobs)):
        return
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder), Path(folder, "index")
        listing = "".join(f"100644 {blob}\t{blob}\n" for blob in unique)
        clone.run_on(*place, "update-index", "--index-info", stdin=listing.encode())
        clone.run_on(*place, "checkout-index", "--all")
        for blob in unique:
            path = Path(folder, blob)
            with path.open("rb") as file:
                pointer = Pointer.parse(file.read(LARGEST_POINTER_BYTES))
            if pointer and clone.lfs.has(pointer):
                path = clone.lfs.path(pointer)
            with path.open("rb") as file:
                if not os.fstat(file.fileno()).st_size:
                    yield blob, b""
                    continue
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    yield blob, content
