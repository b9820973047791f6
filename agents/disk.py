"""File operations that hold up against crashes, and against what agent code leaves behind."""

import errno
import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from checkpoints.store.flushing import flush, make_directories

LEAST_ROOM_BYTES = 1_000_000
_LEAST_INODES = 20
_DRAFTS_PREFIX = ".daedalus-draft-"


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that dies with its process. Without `wait`, a taken lock is a BlockingIOError."""
    make_directories(path.parent)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def is_locked(path: Path) -> bool:
    """Whether someone holds the `file_lock`. Two who ask at once do not see each other."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, BlockingIOError) as error:
        return isinstance(error, BlockingIOError)
    return False


def replace_text(path: Path, text: str, *, drafts: Path | None = None) -> None:
    replace_bytes(path, text.encode(), drafts=drafts)


def replace_bytes(path: Path, data: bytes, *, drafts: Path | None = None) -> None:
    """Write a file atomically and durably. A crash may leave a temporary file in `drafts`."""
    make_directories(path.parent)
    draft = (drafts or path.parent) / f"draft-{uuid.uuid4().hex}"
    draft.write_bytes(data)
    rename_flushed(draft, path)


def rename_flushed(draft: Path, place: Path) -> None:
    """Flush a finished file or folder and rename it, so that a power cut leaves all or nothing."""
    flush_tree(draft)
    draft.replace(place)
    flush([place.parent])


def flush_tree(root: Path) -> None:
    flush(path for path in (root, *root.rglob("*")) if is_file(path) or is_directory(path))


@contextmanager
def drafts_folder(parent: Path) -> Iterator[Path]:
    """A private temporary folder. If its process is killed, the next caller removes the folder."""
    remove_abandoned_drafts(parent)
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=_DRAFTS_PREFIX))
    with directory_lock(folder):
        try:
            yield folder
        finally:
            remove_tree(folder)


def remove_abandoned_drafts(parent: Path) -> None:
    for folder in parent.glob(f"{_DRAFTS_PREFIX}*"):
        with suppress(OSError):
            if os.listdir(folder):  # An empty one may be new, and not yet locked.
                with directory_lock(folder):
                    remove_tree(folder)


@contextmanager
def directory_lock(directory: Path) -> Iterator[None]:
    """A lock that dies with its process. Raises BlockingIOError if it is taken."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def free_bytes(path: Path) -> int:
    """The free space on the disk that holds `path`. A disk without free inodes counts as full."""
    status = os.statvfs(path)
    is_out_of_inodes = status.f_files and status.f_favail < _LEAST_INODES
    return 0 if is_out_of_inodes else status.f_bavail * status.f_frsize


def has_room(path: Path) -> bool:
    return not path.exists() or free_bytes(path) >= LEAST_ROOM_BYTES


def no_room() -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def is_directory(path: Path) -> bool:
    """Whether `path` is itself a folder, and not a link to one. Nor does `is_file` follow links."""
    return stat.S_ISDIR(_mode(path))


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def remove(path: Path) -> None:
    """Remove whatever is at `path`, without following links, even if its folders are read-only."""
    if not is_directory(path):
        path.unlink(missing_ok=True)
        return
    remove_tree(path)
    if os.path.lexists(path):
        shutil.rmtree(path)  # Raises whatever kept the rest there.


def remove_tree(root: Path) -> None:
    """Remove as much of a folder as possible, also where a command took permissions away."""
    _remove_quietly(root)
    pending = [root]
    while pending:
        if is_directory(directory := pending.pop()):
            with suppress(OSError):
                directory.chmod(0o700)
                pending += directory.iterdir()
    _remove_quietly(root)


def _remove_quietly(root: Path) -> None:
    try:
        shutil.rmtree(root, ignore_errors=True)
    except RecursionError:  # A command can nest folders more deeply than Python recurses.
        subprocess.run(["rm", "-rf", "--", root], capture_output=True, check=False)


def _mode(path: Path) -> int:
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0
