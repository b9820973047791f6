"""Holds one command to its task's disk limit, and keeps it from filling the disk.

Quotas need root and a prepared file system, so this polls. Reading a disk's free space is nearly
free. The command's files are measured only once enough of that space has gone to matter.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from agents.adapters.sandbox.written import (
    BLOCK_BYTES,
    deleted_files,
    files_below,
    files_to_checkpoint,
    measure,
)
from agents.disk import LEAST_ROOM_BYTES, free_bytes, no_room

_MB = 1024 * 1024
_SPARED_BYTES = 512 * _MB  # Or a quarter of what was free at the start, if that is less.
_SHARE_TO_BLAME = 4  # A command filled a disk if it wrote a quarter of the space that went.
_QUICK_LOOK_FILES = 1000


class TooMuchWritten(Exception):
    """The command has passed the disk limit. The message is for whoever ran it."""


class _Disk:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.free = self._free_at_start = free_bytes(path)
        self._left = self._left_at_start = self._space_and_inodes()

    def newly_taken(self) -> int:
        """The bytes of this disk that any process has used since the last call."""
        before = self._left
        with suppress(FileNotFoundError):  # Whoever removed the place has ended the command too.
            self._left, self.free = self._space_and_inodes(), free_bytes(self._path)
        return max(before - self._left, 0)

    @property
    def taken(self) -> int:
        return self._left_at_start - self._left

    @property
    def is_full(self) -> bool:
        return self.free < LEAST_ROOM_BYTES

    @property
    def is_low(self) -> bool:
        return self.is_full or self.free < min(_SPARED_BYTES, self._free_at_start // 4)

    def _space_and_inodes(self) -> int:
        status = os.statvfs(self._path)
        return status.f_bavail * status.f_frsize + status.f_favail * BLOCK_BYTES


class DiskWatch:
    def __init__(
        self,
        limit_mb: int,
        tree: Path,
        others: Sequence[Path],
        checkout_bytes: Callable[[], int] | None,
    ) -> None:
        """With `checkout_bytes`, the tree is a workspace, and all that exceeds that size counts."""
        self.started = time.time_ns()
        self._limit_mb = limit_mb
        self._tree, self._others = tree, others
        self._checkout_bytes = checkout_bytes
        self._disks = {place.stat().st_dev: _Disk(place) for place in (tree, *others)}
        self._tree_disk = self._disks[tree.stat().st_dev]
        # How much more may go from the disks before the limit can have been passed.
        self._headroom = _MB if checkout_bytes else limit_mb * _MB
        self._next_measure = 0.0
        self._require_room()

    def check(self, process_ids: Callable[[], Iterable[int]]) -> None:
        """Raises TooMuchWritten, or OSError if someone else has filled the disk."""
        if self._read_disks() or (self._headroom <= 0 and time.monotonic() >= self._next_measure):
            began = time.monotonic()
            self._judge(process_ids())
            self._next_measure = began + 5 * (time.monotonic() - began)
        self._require_room()

    def check_at_end(self) -> None:
        is_suspect = self._read_disks() or self._headroom <= 0
        is_suspect |= any(disk.taken > disk.free for disk in self._disks.values())
        # A sparse file takes no space, and what others free can hide a quick command's writes.
        written = self._judge((), most=None if is_suspect else _QUICK_LOOK_FILES)
        self._require_room()
        if self._checkout_bytes and written > self._tree_disk.free:
            kept = measure(files_to_checkpoint(self._tree), self.started).new.total()
            if kept > self._tree_disk.free:
                raise TooMuchWritten("it left the disk no room for a checkpoint of its files")

    def _read_disks(self) -> bool:
        """Update the free space. Returns whether a nearly full disk has lost more."""
        is_urgent = False
        for disk in self._disks.values():
            taken = disk.newly_taken()
            self._headroom -= taken
            is_urgent |= bool(taken) and disk.is_low
        return is_urgent

    def _judge(self, process_ids: Iterable[int], most: int | None = None) -> int:
        """Returns the bytes that the command has written in the tree."""
        tree = measure(files_below(self._tree, most), self.started)
        elsewhere = [status for place in self._others for status in files_below(place, most)]
        elsewhere += (file for file in deleted_files(process_ids) if file.st_dev in self._disks)
        own = tree.new + measure(elsewhere, self.started, counts_holes=False).new

        limit, used = self._limit_mb * _MB, own.total()
        if self._checkout_bytes:
            used += tree.total - tree.new.total()
            if used > limit:
                used -= self._checkout_bytes()
        # A task that is over its limit may still run commands that write next to nothing.
        if used > limit and own.total() > min(_MB, limit // 2):
            raise TooMuchWritten(
                f"the task passed its disk limit of {self._limit_mb} MB, which SANDBOX_DISK_MB sets"
            )
        for device, disk in self._disks.items():
            if disk.is_low and own[device] * _SHARE_TO_BLAME >= disk.taken:
                raise TooMuchWritten("it was filling the server's disk")
        self._headroom = max(limit - used, _MB)
        return tree.new.total()

    def _require_room(self) -> None:
        """Raise if a disk is full, so that the command is not blamed for failing on it."""
        if any(disk.is_full for disk in self._disks.values()):
            raise no_room()
