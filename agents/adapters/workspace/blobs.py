"""A commit's files, read from the private clone with no checkout."""

import mmap
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.lfs_store import Pointer

_SEARCH_SECONDS = 20
_LARGEST_UNMAPPED, _UNMAPPED_AT_ONCE = 64_000, 500  # Mapping a blob takes a file on the disk.
_OCCURRENCE = re.compile(r"[^:]*:([^\0]*)\0(.*)\n")  # The commit comes first.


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
        return _read(self._clone, blobs)

    def occurrences(self, words: Sequence[str]) -> list[tuple[str, str]]:
        """The path and the word, each time that one of these lower-case words is in a text file.

        Empty if git takes too long.
        """
        if not words:
            return []
        options = ("-I", "--only-matching", "--ignore-case", "--fixed-strings", "-z")
        patterns = [part for word in words for part in ("-e", word)]
        try:
            found = self._clone.run(
                *("grep", *options, *patterns, self.commit), accept=(0, 1), timeout=_SEARCH_SECONDS
            )
        except GitFailed:
            return []
        rows = _OCCURRENCE.findall(os.fsdecode(found))
        return [(path, word.lower()) for path, word in rows]


def mapped_contents(
    clone: PrivateClone, blobs: Iterable[str]
) -> Iterator[tuple[str, bytes | mmap.mmap]]:
    """Yield each blob's id and content. For an LFS pointer, that is the content which it names.

    Large content is mapped, and valid until the next is yielded.
    """
    if not (unique := list(set(blobs))):
        return
    asked = "".join(f"{blob}\n" for blob in unique).encode()
    sizes = clone.run("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=asked)
    is_small = {
        blob: size.isdigit() and int(size) <= _LARGEST_UNMAPPED
        for blob, size in zip(unique, sizes.splitlines(), strict=True)
    }
    small = [blob for blob in unique if is_small[blob]]
    for start in range(0, len(small), _UNMAPPED_AT_ONCE):
        batch = small[start : start + _UNMAPPED_AT_ONCE]
        for blob, content in zip(batch, _read(clone, batch), strict=True):
            if (pointer := Pointer.parse(content)) and clone.lfs.has(pointer):
                yield from _mapped(blob, clone.lfs.path(pointer))
            else:
                yield blob, content
    if large := [blob for blob in unique if not is_small[blob]]:
        with tempfile.TemporaryDirectory() as folder:
            place = Path(folder), Path(folder, "index")
            listing = "".join(f"100644 {blob}\t{blob}\n" for blob in large)
            clone.run_on(*place, "update-index", "--index-info", stdin=listing.encode())
            clone.run_on(*place, "checkout-index", "--all")
            for blob in large:
                yield from _mapped(blob, Path(folder, blob))


def _mapped(blob: str, path: Path) -> Iterator[tuple[str, bytes | mmap.mmap]]:
    with path.open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            yield blob, b""
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            yield blob, content


def _read(clone: PrivateClone, blobs: Sequence[str]) -> list[bytes]:
    asked = "".join(f"{blob}\n" for blob in blobs).encode()
    output = clone.run("cat-file", "--batch=%(objectsize)", "--buffer", stdin=asked)
    contents, position = [], 0
    for _ in blobs:
        start = output.index(b"\n", position) + 1
        end = start + int(output[position:start])
        contents.append(output[start:end])
        position = end + 1
    return contents
