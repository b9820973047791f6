"""Puts what was written on the disk itself, so that a power cut cannot take it back."""

from __future__ import annotations

import errno
import fcntl
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from concurrent.futures import Executor

    Path = str | os.PathLike[str]

# Past this many paths, one flush of their whole file system is quicker than one for each.
MANY_PATHS = 100


def flush(paths: Iterable[Path], threads: Executor | None = None) -> None:
    """Flush files' contents, or the names in directories. All must be on one file system.

    On a busy machine each wait for the disk is also a wait for a core. With `threads` they overlap.
    """
    paths = list(paths)
    if len(paths) > MANY_PATHS and sys.platform == "linux":
        flush_file_system(paths[0])
        return
    if threads and sys.platform == "linux":
        list(threads.map(_flush_each, [[path] for path in paths]))
        return
    for start in range(0, len(paths), MANY_PATHS):
        _flush_each(paths[start : start + MANY_PATHS])


def flush_file_system(path: Path) -> None:
    """Flush all that anyone has written to the file system that holds this path."""
    if sys.platform != "linux":
        os.sync()
        flush([path])
        return
    import ctypes

    fd = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(fd):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code), os.fspath(path))
    finally:
        os.close(fd)


def make_directories(path: Path) -> None:
    """Create a private directory and its missing parents, and flush their names."""
    path = os.path.abspath(path)
    if not os.path.isdir(path):
        parent = os.path.dirname(path)
        make_directories(parent)
        os.makedirs(path, 0o700, exist_ok=True)
        flush([parent])


def _flush_each(paths: list[Path]) -> None:
    fds = []
    try:
        for path in paths:
            fds.append(fd := os.open(path, os.O_RDONLY))
            if sys.platform == "linux":
                # This starts the write, so that the first fsync's journal commit serves all files.
                os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        for fd in fds:
            _fsync(fd, is_last=fd == fds[-1])
    finally:
        for fd in fds:
            os.close(fd)


def _fsync(fd: int, is_last: bool) -> None:
    try:
        os.fsync(fd)
        if sys.platform == "darwin" and is_last:  # There, fsync stops at the drive's own cache.
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network mounts have no flush.
            raise
