"""Reads the files of one directory, and stores those that changed since its last listing."""

from __future__ import annotations

import errno
import os
import stat
import time

from checkpoints.store import chunks, exclusions, extras, listings
from checkpoints.store.files import open_regular
from checkpoints.store.listings import UNTRUSTED, stamp_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from checkpoints.store.exclusions import Exclusions
    from checkpoints.store.extras import Extras
    from checkpoints.store.listings import File, Files, Listing
    from checkpoints.store.objects import Objects

SECOND = 10**9
TICK = SECOND // 50  # Twice the longest tick of the Linux clock that stamps files.
DATABASE_LOGS = ("-wal", "-journal", ".wal")  # Of SQLite and DuckDB, after the database's name.
DATABASE_READS = 5
_SQLITE = b"SQLite format 3\0"
_REPLACED = (errno.ELOOP, errno.ENOTDIR, errno.ENXIO, errno.EINVAL)


class Reader:
    """Reads directories during one scan, and counts its large files against one limit."""

    def __init__(
        self,
        objects: Objects,
        rules: Exclusions,
        reread: set[str],
        must_keep: Callable[[str], bool],
    ) -> None:
        """`must_keep` is asked about each file that the rules would leave out."""
        self.found_link = False  # A file has gained a hard link, so another may have changed too.
        self._objects = objects
        self._rules = rules
        self._reread = reread
        self._must_keep = must_keep
        self._large: dict[str, int] = {}  # Path -> size, of the large files that are stored.
        self._started = time.time_ns()

    def read(
        self, fd: int, prefix: str, status: os.stat_result, names: list[str], old: Listing | None
    ) -> tuple[Listing, dict[str, str]]:
        """The listing of these names, and why any of them is left out."""
        known = listings.files(old) if old else {}
        for _ in range(DATABASE_READS):
            found = _DirectoryEntries(fd, prefix)
            for name in sorted(names):
                if name != ".git":
                    self._look_at(found, name, known.get(name))
            # A database copied in mid-write, or at another moment than its log, would not open.
            changed = [name for name in found.databases() if found.has_changed(name)]
            logs = [name + log for name in found.databases() for log in DATABASE_LOGS]
            if not changed and not any(map(found.has_changed, logs)):
                break
            known, names = found.files, [*{*names, *logs}]
        for name in changed:
            if name in found.files and not self._must_keep(prefix + name):
                del found.files[name]
                found.left_out[name] = exclusions.BUSY
        # `git add` and other large files change a large file's fate without touching it.
        stamp = UNTRUSTED if found.left_out or found.has_large else self._stamp(status)
        own = extras.read(fd, status) if prefix else {}
        return listings.pack(stamp, found.files, found.subdirectories, own), found.left_out

    def _look_at(self, found: _DirectoryEntries, name: str, earlier: File | None) -> None:
        path = found.prefix + name
        try:
            status = os.lstat(name, dir_fd=found.fd)
        except OSError as error:
            found.leave_out(name, reason_for(error))
            return
        found.stamps[name] = stamp_of(status)
        if stat.S_ISDIR(status.st_mode):
            found.subdirectories.append(name)
            return
        if status.st_size > self._rules.small_bytes and stat.S_ISREG(status.st_mode):
            found.has_large = True
            reason = self._why_too_large(path, name, status.st_size, is_new=earlier is None)
            if reason and not self._must_keep(path):
                found.leave_out(name, reason)
                return
            self._large[path] = status.st_size
        if earlier and earlier[0] == found.stamps[name] and path not in self._reread:
            found.files[name] = earlier
            return
        self._store(found, name, status)
        if name in found.files and "links" in found.files[name][2]:
            self.found_link |= not earlier or "links" not in earlier[2]

    def _why_too_large(self, path: str, name: str, size: int, is_new: bool) -> str:
        if size > self._rules.whole_bytes and self._rules.covers(path, name):
            return exclusions.EXCLUDED
        others = sum(self._large.values()) - self._large.get(path, 0)
        if size > self._rules.max_file_bytes or others + size > self._rules.max_large_bytes:
            return exclusions.TOO_LARGE
        disk = os.statvfs(self._objects.directory)
        return exclusions.NO_ROOM if is_new and 2 * size > disk.f_bavail * disk.f_frsize else ""

    def _store(self, found: _DirectoryEntries, name: str, status: os.stat_result) -> None:
        stamp = self._stamp(status)
        is_link = stat.S_ISLNK(status.st_mode)
        if not is_link and not stat.S_ISREG(status.st_mode):
            found.leave_out(name, exclusions.SPECIAL)
            return
        try:
            if is_link:
                target = os.readlink(os.fsencode(name), dir_fd=found.fd)
            else:
                fd, status = open_regular(name, found.fd)
        except OSError as error:
            found.leave_out(name, reason_for(error))
            return
        if is_link:
            found.files[name] = stamp, (stat.S_IFLNK, self._objects.write(target)), {}
            return
        try:
            unusual: Extras = extras.read(fd, status)
            if status.st_size > self._rules.whole_bytes:
                object_id, unusual["chunks"] = chunks.write_file(self._objects, fd, status.st_size)
            else:
                object_id = self._objects.write_file(fd, status.st_size)
            if status.st_size % 512 == 0 and os.pread(fd, len(_SQLITE), 0) == _SQLITE:
                found.sqlite.add(name)
        finally:
            os.close(fd)
        # Restored by us, another user's setuid file could run as us.
        mode = status.st_mode & ~extras.SET_ID if "set_id" in unusual else status.st_mode
        found.files[name] = stamp, (mode, object_id), unusual

    def _stamp(self, status: os.stat_result) -> int:
        # A second change within one tick of the file system's clock would leave the same stamp.
        tick = 2 * SECOND if status.st_ctime_ns % SECOND == 0 else TICK
        return stamp_of(status) if status.st_ctime_ns + tick < self._started else UNTRUSTED


class _DirectoryEntries:
    """The files, subdirectories and left-out names found in one reading of a directory."""

    def __init__(self, fd: int, prefix: str) -> None:
        self.fd = fd
        self.prefix = prefix
        self.files: Files = {}
        self.subdirectories: list[str] = []
        self.left_out: dict[str, str] = {}
        self.stamps: dict[str, int] = {}  # Each name's stamp from before it was read.
        self.sqlite: set[str] = set()
        self.has_large = False

    def leave_out(self, name: str, reason: str) -> None:
        if reason:
            self.left_out[name] = reason

    def databases(self) -> set[str]:
        logs = [name for name in self.files if name.endswith(DATABASE_LOGS)]
        names = {name.removesuffix(log) for name in logs for log in DATABASE_LOGS} - {*logs}
        return self.sqlite | (names & self.files.keys())

    def has_changed(self, name: str) -> bool:
        try:
            return stamp_of(os.lstat(name, dir_fd=self.fd)) != self.stamps.get(name)
        except OSError:
            return name in self.stamps


def reason_for(error: OSError) -> str:
    """Why an entry that cannot be opened is left out, or "" if it has just been deleted."""
    if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
        return ""
    if error.errno in (errno.EACCES, errno.EPERM, *_REPLACED):
        return exclusions.UNREADABLE
    raise error
