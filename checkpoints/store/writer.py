"""Applies a restore's changes. It never follows a link, and replaces each file in one step."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Iterator

from checkpoints.store import chunks, extras
from checkpoints.store.contents import Entry, PathChange
from checkpoints.store.files import DIRECTORY_FLAGS, open_regular, write_all
from checkpoints.store.objects import Objects, blob_id


class Writer:
    def __init__(self, objects: Objects, workspace: str) -> None:
        self._objects = objects
        self._workspace = workspace
        self.moved_aside: dict[str, str] = {}
        self.not_removed: list[str] = []
        self.side_effects: dict[str, list[str]] = {}

    def apply(self, changes: list[PathChange]) -> None:
        for path, old, new in reversed(changes):
            if old and (new is None or _is_directory(old) != _is_directory(new)):
                self._remove(path, old)
        for path, old, new in changes:
            if new and not (_is_directory(old) and _is_directory(new)):
                self._create(path, old, new)
        # Last, and children first, because a directory's mode may forbid the steps above.
        for path, _, new in reversed(changes):
            if new and _is_directory(new):
                with self._parent(path) as (parent, name):
                    _chmod(parent, name, new.mode)

    def make_readable(self, path: str) -> None:
        with self._parent(path) as (parent, name):
            status = os.lstat(name, dir_fd=parent)
            if stat.S_ISDIR(status.st_mode):
                _chmod(parent, name, status.st_mode | stat.S_IRWXU)
            elif stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                _chmod(parent, name, status.st_mode | stat.S_IRUSR)

    def _remove(self, path: str, old: Entry) -> None:
        with contextlib.suppress(FileNotFoundError), self._parent(path) as (parent, name):
            if self._holds_copy(parent, name, old):
                os.unlink(name, dir_fd=parent)
            elif old.kind == "directory":
                try:
                    os.rmdir(name, dir_fd=parent)
                except OSError as error:  # It holds a `.git`, or something that was left out.
                    if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                        raise
                    self.not_removed.append(path)
            else:
                self.not_removed.append(path)

    def _holds_copy(self, parent: int, name: str, old: Entry | None) -> bool:
        """Whether the store has this file as it is now: another program may still be writing."""
        mode = os.lstat(name, dir_fd=parent).st_mode
        if old and old.kind == "link" and stat.S_ISLNK(mode):
            return blob_id(os.readlink(os.fsencode(name), dir_fd=parent)) == old.object_id
        if not (old and old.kind == "file" and stat.S_ISREG(mode)):
            return False
        fd, status = open_regular(name, parent)
        try:
            if old.chunks:
                return chunks.write_file(self._objects, fd, status.st_size)[1] == old.chunks
            return self._objects.write_file(fd, status.st_size) == old.object_id
        finally:
            os.close(fd)

    def _create(self, path: str, old: Entry | None, new: Entry) -> None:
        with self._parent(path) as (parent, name):
            try:
                found = os.lstat(name, dir_fd=parent).st_mode
            except FileNotFoundError:
                found = 0
            if stat.S_ISDIR(found) and _is_directory(new):
                return
            if stat.S_ISFIFO(found) or stat.S_ISSOCK(found):
                os.unlink(name, dir_fd=parent)  # It has no content to lose.
                self._warn(path, ["has taken the place of a socket or FIFO"])
            elif found and not self._holds_copy(parent, name, old):
                aside = f"{name[:50]}.kept-{os.urandom(4).hex()}"
                os.rename(name, aside, src_dir_fd=parent, dst_dir_fd=parent)
                self.moved_aside[path] = path.removesuffix(name) + aside
            if _is_directory(new):
                os.mkdir(name, 0o700, dir_fd=parent)
                if new.extras:
                    fd = os.open(name, DIRECTORY_FLAGS, dir_fd=parent)
                    self._warn(path, extras.apply(fd, new.extras, {}))
                    os.close(fd)
            else:
                self._replace(parent, path, old, new)

    def _warn(self, path: str, effects: list[str]) -> None:
        if effects:
            self.side_effects.setdefault(path, []).extend(effects)

    def _replace(self, parent: int, path: str, old: Entry | None, new: Entry) -> None:
        name = path.rpartition("/")[2]
        # If we are killed, the next restore removes the draft like any other new file.
        draft = f".ddl-{os.urandom(8).hex()}"
        try:
            if new.kind == "link":
                os.symlink(self._objects.read(new.object_id), os.fsencode(draft), dir_fd=parent)
            else:
                fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
                try:
                    self._fill(fd, new)
                    _outdate_caches(fd, parent, name)
                    recorded = new.extras or {}
                    replaced = old.extras or {} if old and old.kind == "file" else {}
                    if new.mode & extras.SET_ID:  # It must not come to run as somebody else.
                        replaced = {
                            k: v for k, v in replaced.items() if k not in ("owner", "group")
                        }
                    self._warn(path, extras.apply(fd, recorded, replaced))
                    os.fchmod(fd, new.mode)
                finally:
                    os.close(fd)
            os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft, dir_fd=parent)
            raise

    def _fill(self, fd: int, new: Entry) -> None:
        for block in new.blocks(self._objects):
            if new.chunks and block == bytes(len(block)):  # A sparse file stays sparse.
                os.ftruncate(fd, os.lseek(fd, len(block), os.SEEK_CUR))
            else:
                write_all(fd, block)

    @contextlib.contextmanager
    def _parent(self, path: str) -> Iterator[tuple[int, str]]:
        """The open directory that holds a path, writable for the moment, and the path's name."""
        *directories, name = path.split("/")
        fd = os.open(self._workspace, DIRECTORY_FLAGS)
        try:
            for directory in directories:
                child = os.open(directory, DIRECTORY_FLAGS, dir_fd=fd)
                os.close(fd)
                fd = child
            status = os.fstat(fd)
            read_only = ~status.st_mode & stat.S_IRWXU and status.st_uid == os.geteuid()
            if read_only:
                os.fchmod(fd, status.st_mode | stat.S_IRWXU)
            try:
                yield fd, name
            finally:
                if read_only:
                    os.fchmod(fd, status.st_mode)
        except OSError as error:
            error.filename = path
            raise
        finally:
            os.close(fd)


def _outdate_caches(fd: int, parent: int, name: str) -> None:
    """Advance a restored file's time if caches that go by size and second would miss it."""
    with contextlib.suppress(FileNotFoundError):
        old, new = os.lstat(name, dir_fd=parent), os.fstat(fd)
        if old.st_size == new.st_size and 0 <= int(old.st_mtime) - int(new.st_mtime) < 60:
            os.utime(fd, (time.time(), int(old.st_mtime) + 1))


def _is_directory(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "directory"


def _chmod(parent: int, name: str, mode: int) -> None:
    try:
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except PermissionError:
        try:
            os.chmod(name, stat.S_IMODE(mode), dir_fd=parent, follow_symlinks=False)
        except (NotImplementedError, ValueError) as error:  # A link has taken its place.
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP)) from error
        return
    try:
        os.fchmod(fd, stat.S_IMODE(mode))
    finally:
        os.close(fd)
