"""Quick checks for changes since the last scan. They read file status, never content."""

from __future__ import annotations

import marshal
import os

from checkpoints.store import listings
from checkpoints.store.files import DIRECTORY_FLAGS, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from checkpoints.store.index import Records

FILES_PER_PROCESS = 2000  # With fewer, forking costs more than it saves.
MOST_PROCESSES = 6
BATCHES = 128
_STAT_FLAGS = DIRECTORY_FLAGS | getattr(os, "O_PATH", 0)  # Cheaper, where it exists.


def unchanged_directories(root: str, records: Records) -> set[str]:
    """The directories that still match their listings. It forks, to use several cores.

    Children report what is unchanged, so if one dies, no change is missed.
    """
    paths = list(records)
    size = len(paths) // BATCHES + 1
    file_count = sum(listings.file_count(record[0]) for record in records.values())
    child_count = min(_cores(), MOST_PROCESSES, file_count // FILES_PER_PROCESS) - 1
    root_fd = os.open(root, DIRECTORY_FLAGS)
    # All take their next batch from one pipe, so a child that gets no core delays nobody.
    queue, queue_input = os.pipe()
    os.write(queue_input, bytes(range(BATCHES)))
    os.close(queue_input)

    def check_batches() -> list[str]:
        found = []
        while batch := os.read(queue, 1):
            for path in paths[batch[0] * size : (batch[0] + 1) * size]:
                try:
                    fd = os.open(path or ".", _STAT_FLAGS, dir_fd=root_fd)
                except OSError:
                    continue
                if listings.is_unchanged(fd, records[path][0]):
                    found.append(path)
                os.close(fd)
        return found

    try:
        children = [_ChildProcess(check_batches) for _ in range(child_count)]
        return set(check_batches()).union(*[child.result() for child in children])
    finally:
        os.close(queue)
        os.close(root_fd)


def activity(root: str, records: Records) -> int:
    """A hash of the status of the recorded directories and their files."""
    stamps = []
    for path, (listing, _, _) in sorted(records.items()):
        for name in (".", *listings.names(listing)):
            try:
                stamps.append(listings.stamp_of(os.lstat(f"{root}/{path}/{name}")))
            except OSError:
                stamps.append(listings.UNTRUSTED)
    return hash(tuple(stamps))


class _ChildProcess:
    """A forked process that does `work` and sends back its result."""

    def __init__(self, work: Callable[[], list[str]]) -> None:
        self._output, pipe = os.pipe()
        try:
            self._pid: int | None = os.fork()
        except OSError:  # Out of processes: the others do its share.
            self._pid = None
        if self._pid == 0:
            try:
                os.close(self._output)  # Or it could wait for ever on a parent that was killed.
                write_all(pipe, marshal.dumps(work()))
            finally:
                os._exit(0)
        os.close(pipe)

    def result(self) -> list[str]:
        with open(self._output, "rb") as output:
            data = output.read()
        try:
            if self._pid:
                os.waitpid(self._pid, 0)
            return marshal.loads(data)
        except (EOFError, ChildProcessError):
            return []


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
