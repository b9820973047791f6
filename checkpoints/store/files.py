"""The file operations that the store's guarantees rest on."""

from __future__ import annotations

import errno
import fcntl
import os
import stat

from checkpoints.store.flushing import flush

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Executor

DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Lock:
    """A file lock held by the kernel. It ends with its process, so it is never stale."""

    def __init__(self, path: str, shared: bool = False) -> None:
        self._path = path
        self._mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX

    def __enter__(self) -> None:
        while True:
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(self._fd, self._mode)
                if os.fstat(self._fd).st_nlink:  # Else its holder deleted it while we waited.
                    return
            except BaseException:
                os.close(self._fd)
                raise
            os.close(self._fd)

    def __exit__(self, *exception: object) -> None:
        fcntl.flock(self._fd, fcntl.LOCK_UN)  # A forked child may share the descriptor.
        os.close(self._fd)


class Draft:
    """A temporary file, to be renamed into place. It is removed on exit unless it was kept."""

    def __init__(self, directory: str) -> None:
        self._path = f"{directory}/tmp_{os.urandom(8).hex()}"
        self._kept = False

    def __enter__(self) -> Draft:
        self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        return self

    def write(self, data: bytes) -> None:
        write_all(self._fd, data)

    def keep(self) -> str:
        """Return the draft's path. The caller must now rename or remove it."""
        self._kept = True
        return self._path

    def __exit__(self, *exception: object) -> None:
        os.close(self._fd)
        if not self._kept:
            remove(self._path)


class Batch:
    """Files that get their names together, and only once their contents are on the disk.

    So after a power cut a name holds the whole file, or is absent. A batch of any size waits
    for the disk twice: for the contents, and for the names.
    """

    def __init__(self, drafts: str) -> None:
        self.waiting: dict[str, str] = {}  # The path that a file will have -> its draft.
        self.threads: Executor | None = None  # For `flush`.
        self._drafts = drafts

    def write(self, path: str, data: bytes) -> None:
        with Draft(self._drafts) as draft:
            draft.write(data)
            self.add(path, draft)

    def add(self, path: str, draft: Draft) -> None:
        self.waiting[path] = draft.keep()

    def commit(self) -> None:
        """Flush the files, and rename them into place in the order in which they were added."""
        flush(self.waiting.values(), self.threads)
        directories = set()
        for path, draft in list(self.waiting.items()):
            directories.add(directory := os.path.dirname(path))
            try:
                os.rename(draft, path)
            except FileNotFoundError:
                os.makedirs(directory, 0o700, exist_ok=True)
                directories.add(os.path.dirname(directory))
                os.rename(draft, path)
            del self.waiting[path]
        flush(directories, self.threads)

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        """Commit the waiting files, or delete them after an error."""
        try:
            if kind is None:
                self.commit()
        finally:
            while self.waiting:
                remove(self.waiting.popitem()[1])


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def write_whole(path: str, data: bytes, drafts: str = "") -> None:
    """Write one private file. Neither a kill nor a power cut leaves it half written."""
    with Batch(drafts or os.path.dirname(path)) as batch:
        batch.write(path, data)


def read_if_present(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        return b""


def this_boot() -> bytes:
    """The id of the machine's current boot. Empty if the system gives none."""
    try:
        return read_if_present("/proc/sys/kernel/random/boot_id")
    except OSError:
        return b""


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        return


def open_regular(name: str, directory: int | None = None) -> tuple[int, os.stat_result]:
    """Open for reading, without following a link or waiting on a FIFO put in the file's place."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    fd = os.open(name, flags, dir_fd=directory)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode):
        os.close(fd)
        raise OSError(errno.ENXIO, "Not a regular file", name)
    return fd, status


def is_within(path: str, places: set[str]) -> bool:
    """Whether the relative path is one of these places, or below one."""
    while path and path not in places:
        path = path.rpartition("/")[0]
    return path in places
