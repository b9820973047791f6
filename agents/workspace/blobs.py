"""A commit's files, read from the private clone with no checkout."""

import os
from collections.abc import Sequence

from agents.workspace.clone import PrivateClone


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
