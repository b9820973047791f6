"""The index: a cache of what a workspace's last scan saw. A damaged one is started afresh."""

from __future__ import annotations

import marshal
import os
import sys
import zlib

from checkpoints.store import chunks, listings
from checkpoints.store.errors import DamagedObject
from checkpoints.store.files import Draft, read_if_present, remove, this_boot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store.listings import Listing
    from checkpoints.store.objects import Objects

    # A directory as its parent sees it: its tree, its layout tree, and why it is left out.
    Node = tuple[str, str, str]
    Record = tuple[Listing, list[Node], Node]  # With its subdirectories' nodes and its own.
    Records = dict[str, Record]
    Chunk = tuple[int, int, str]  # An attached file's chunk: size, CRC and object id.
    # Path -> (state of the git index that was read, the tracked files at or below the path).
    Answers = dict[str, tuple[tuple[object, ...], list[str]]]

AUDIT_OBJECTS = 200


class Index:
    def __init__(self) -> None:
        self.records: Records = {}
        self.tracked: Answers = {}
        self.git_index: tuple[object, ...] = ()  # The state of the repository's own index.
        self.kept: list[str] = []  # Paths that were asked for although the rules leave them out.
        self.attached_directories: dict[str, Records] = {}
        self.attached_files: dict[str, list[Chunk]] = {}
        self.snapshot_id = ""  # While this is pinned, so is every object named here.
        self.exclusions = ""
        self.boot_id = b""
        self.audit_epoch = b""
        self.audit_cursor = 0

    @classmethod
    def load(cls, path: str) -> Index:
        index = cls()
        data = memoryview(read_if_present(path))
        if data[:4] == _checksum(data[4:]):
            vars(index).update(marshal.loads(data[4:]))
        return index

    def copy(self) -> Index:
        index = Index()
        vars(index).update(vars(self))
        index.records, index.attached_files = dict(self.records), dict(self.attached_files)
        return index

    def file_count(self) -> int:
        return sum(listings.file_count(record[0]) for record in self.records.values())

    def save(self, path: str, drafts: str) -> None:
        data = marshal.dumps(vars(self), 2)  # Later marshal versions are slower.
        with Draft(drafts) as draft:
            draft.write(_checksum(data))
            draft.write(data)
            remove(path)  # Renaming over a file makes ext4 flush it first.
            os.rename(draft.keep(), path)  # Not flushed: `load` notices a torn one.

    def audit(self, objects: Objects, pinned: bool, share: int = AUDIT_OBJECTS) -> None:
        """Forget files whose objects are gone, so that the scan stores them again.

        All are checked after damage was found, or if they may have been collected. Otherwise
        each snapshot checks the next `share`.
        """
        if self.boot_id != (boot_id := this_boot()):
            # A power cut can keep a file's new stamp and lose its new content.
            self.boot_id, self.records, self.attached_directories = boot_id, {}, {}
        epoch = read_if_present(objects.damage_mark)
        everything = epoch != self.audit_epoch or not pinned
        self.audit_epoch = epoch
        if everything:
            self.attached_directories = {}
        paths = list(self.records)
        checked = 0
        for _ in paths:
            if checked >= share and not everything:
                break
            self.audit_cursor = (self.audit_cursor + 1) % len(paths)
            path = paths[self.audit_cursor]
            listing, _, (tree, layout, _) = self.records[path]
            needed = [object_id for _, object_id in listings.contents(listing)]
            if len(needed) > share and not everything:
                start = int.from_bytes(os.urandom(4)) % len(needed)
                needed = (needed[start:] + needed[:start])[:share]
            needed += filter(None, (tree, layout))
            checked += len(needed) + 1
            large = [
                each["chunks"] for each in listing[5].values() if everything and "chunks" in each
            ]
            if not (
                all(map(objects.has, needed))
                and _has_attributes(objects, layout)
                and all(chunks.are_present(objects, tree) for tree in large)
            ):
                del self.records[path]


def _has_attributes(objects: Objects, layout: str) -> bool:
    try:
        return all(objects.has(object_id) for _, object_id in objects.read_tree(layout).values())
    except DamagedObject:
        return False


def _checksum(data: bytes | memoryview) -> bytes:
    # Marshal's format, tuple hashes and decoded names all depend on the interpreter.
    interpreter = f"2 {sys.version_info[:2]} {sys.getfilesystemencoding()}".encode()
    return zlib.crc32(data, zlib.crc32(interpreter)).to_bytes(4)
