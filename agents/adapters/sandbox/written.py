"""Measures what a command has written, and removes it. A file's ctime says when it was written."""

import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from checkpoints.store.exclusions import Exclusions

BLOCK_BYTES = 4096


@dataclass
class Usage:
    total: int = 0  # Bytes, whenever they were written.
    new: Counter[int] = field(default_factory=Counter)  # The command's own bytes, by device.

    def add(self, status: os.stat_result, since: int, *, counts_holes: bool) -> None:
        size = max(status.st_size * counts_holes, status.st_blocks * 512, BLOCK_BYTES)
        if stat.S_ISREG(status.st_mode):
            size //= status.st_nlink or 1
        self.total += size
        if status.st_ctime_ns >= since:
            self.new[status.st_dev] += size


def measure(files: Iterable[os.stat_result], since: int, *, counts_holes: bool = True) -> Usage:
    """Sum the files' sizes. With `counts_holes`, a sparse file counts as a checkpoint reads it."""
    usage = Usage()
    for status in files:
        usage.add(status, since, counts_holes=counts_holes)
    return usage


def files_below(root: Path, most: int | None = None) -> Iterator[os.stat_result]:
    """The status of each file below `root`. With `most`, only of those nearest to the top."""
    return (status for _, status in islice(_walk(root), most))


def files_to_checkpoint(root: Path) -> Iterator[os.stat_result]:
    """The files that a checkpoint would hold: no dependencies, builds or very large files."""
    rules = Exclusions()

    def is_left_out(folder: str) -> bool:
        path, names = os.path.relpath(folder, root), os.listdir(folder)
        return rules.covers(path, os.path.basename(path)) or rules.may_be_regenerable(path, names)

    return (each for _, each in _walk(root, is_left_out) if each.st_size <= rules.max_file_bytes)


def deleted_files(process_ids: Iterable[int]) -> Iterable[os.stat_result]:
    """Deleted files that the processes hold open, as with temporary files. Linux only."""
    found = {}
    for process_id in process_ids:
        with suppress(OSError):
            for link in Path(f"/proc/{process_id}/fd").iterdir():
                with suppress(OSError):
                    status = link.stat()
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        found[status.st_dev, status.st_ino] = status
    return found.values()


def remove_written(root: Path, since: int) -> None:
    """Remove files written since then. The command must be dead, or it could swap in a link."""
    written = [(path, status) for path, status in _walk(root) if status.st_ctime_ns >= since]
    for path, status in reversed(written):
        with suppress(OSError):  # A folder that also holds older files stays.
            if stat.S_ISDIR(status.st_mode):
                os.rmdir(path)
            else:
                os.unlink(path)


def _walk(
    root: Path, skips: Callable[[str], bool] = lambda folder: False
) -> Iterator[tuple[str, os.stat_result]]:
    pending = deque([str(root)])
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode) and not skips(entry.path):
                        pending.append(entry.path)
                    yield entry.path, status
