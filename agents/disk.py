"""File operations that hold up against crashes, and against what agent code leaves behind."""

import errno
import fcntl
import os
import shutil
import stat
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
    """A lock that dies with its process. Without `wait`, raises BlockingIOError if it is taken."""
    make_directories(path.parent)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def replace_text(path: Path, text: str, *, drafts: Path | None = None) -> None:
    """Neither a kill nor a power cut leaves it half written, but may leave a file in `drafts`."""
    make_directories(path.parent)
    draft = (drafts or path.parent) / f"draft-{uuid.uuid4().hex}"
    draft.write_text(text)
    rename_flushed(draft, path)


def rename_flushed(draft: Path, place: Path) -> None:
    """Give a finished file or folder its name, which a power cut leaves on all of it or absent."""
    flush_tree(draft)
    draft.replace(place)
    flush([place.parent])


def flush_tree(root: Path) -> None:
    flush(path for path in (root, *root.rglob("*")) if is_file(path) or is_directory(path))


@contextmanager
def drafts_folder(parent: Path) -> Iterator[Path]:
    """A private folder that lasts for the block. If its process is killed, the next removes it."""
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
    """On the disk that holds a path. One that can take no more files counts as having none."""
    status = os.statvfs(path)
    is_out_of_inodes = status.f_files and status.f_favail < _LEAST_INODES
    return 0 if is_out_of_inodes else status.f_bavail * status.f_frsize


def has_room(path: Path) -> bool:
    return not path.exists() or free_bytes(path) >= LEAST_ROOM_BYTES


def no_room() -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def is_directory(path: Path) -> bool:
    """Itself, and not a link to one. So too for `is_file`."""
    return stat.S_ISDIR(_mode(path))


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def remove(path: Path) -> None:
    """Whatever is there, without following a link, and though its folders be read-only."""
    if not is_directory(path):
        path.unlink(missing_ok=True)
        return
    remove_tree(path)
    if os.path.lexists(path):
        shutil.rmtree(path)  # Raises whatever kept the rest there.


def remove_tree(root: Path) -> None:
    """Removes as much as it can, also where a command took its own permissions away."""
    shutil.rmtree(root, ignore_errors=True)
    pending = [root]
    while pending:
        if is_directory(directory := pending.pop()):
            with suppress(OSError):
                directory.chmod(0o700)
                pending += directory.iterdir()
    shutil.rmtree(root, ignore_errors=True)


def _mode(path: Path) -> int:
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0
