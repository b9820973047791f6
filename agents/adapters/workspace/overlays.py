"""Trees that hold only part of a change, such as its tests or its manifests."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agents.adapters.files.attributes import FILE_NAME
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import is_object_id, split_paths

_LARGEST_READ_BYTES = 1_000_000


@dataclass(frozen=True)
class ChangedEntry:
    path: str
    old_mode: str
    mode: str  # All zeros for a deleted file, as is the id of a blob that is not there.
    old_blob: str
    new_blob: str

    @property
    def is_new(self) -> bool:
        return not self.old_blob.strip("0")

    @property
    def is_deleted(self) -> bool:
        return not self.mode.strip("0")

    @property
    def is_attributes(self) -> bool:
        return self.path.rpartition("/")[2] == FILE_NAME


def changed_entries(clone: PrivateClone, old: str, new: str) -> list[ChangedEntry]:
    ask = _raw_diff if is_object_id(old) and is_object_id(new) else _raw_diff.__wrapped__
    listed = split_paths(ask(clone.directory, old, new))
    return [
        ChangedEntry(path, *record.removeprefix(":").split()[:4])
        for record, path in zip(listed[::2], listed[1::2], strict=True)
    ]


@lru_cache(maxsize=16)
def _raw_diff(directory: Path, old: str, new: str) -> bytes:
    return PrivateClone(directory).run("diff-tree", "-r", "-z", "--raw", "--no-renames", old, new)


def overlay(clone: PrivateClone, commit: str, entries: Sequence[ChangedEntry]) -> str:
    """The commit's tree with only these changes applied."""
    listing = "".join(f"{entry.mode} {entry.new_blob}\t{entry.path}\0" for entry in entries)
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder), Path(folder, "index")
        clone.run_on(*place, "read-tree", commit)
        clone.run_on(*place, "update-index", "-z", "--index-info", stdin=os.fsencode(listing))
        tree = clone.run_on(*place, "write-tree").decode().strip()
    clone.keep(tree)
    return tree


def read_blob(clone: PrivateClone, name: str) -> bytes | None:
    """Read a blob by id, or as COMMIT:PATH. None if there is no such file, or it is over 1 MB."""
    *_, kind, size = clone.text("cat-file", "--batch-check", stdin=f"{name}\n".encode()).split()
    if kind != "blob" or int(size) > _LARGEST_READ_BYTES:
        return None
    return clone.run("cat-file", "blob", name)
