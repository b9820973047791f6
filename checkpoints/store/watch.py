"""Lets a long-lived process skip the directories in which nothing has happened.

The kernel queues an inotify event before the call that caused it returns. A scan first reads that
queue to its end, so no finished change can still be in flight. A directory is trusted only if it
was watched before it was last read, and has had no event since. Any other is checked as usual.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from checkpoints.store import listings
from checkpoints.store.files import is_within, read_if_present
from checkpoints.store.index import Index
from checkpoints.store.processes import MappedFiles

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    _NAMES = int(flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    _EVENTS = int(_NAMES | flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.EXCL_UNLINK)
    _GONE = int(flags.IGNORED | flags.UNMOUNT)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store.index import Records

# On other file systems, such as NFS or a shared folder, files can change with no event.
LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"),
}
SPOT_CHECKS = 2  # Trusted directories that each scan checks all the same, in turn.
SAVE_SECONDS = 60
FLUSHING_THREADS = 12  # About as many files as a small snapshot writes.


class Watch:
    """One workspace's events, and its index in memory. For one thread at a time."""

    def __init__(self, workspace: str) -> None:
        self.is_complete = False  # Whether every directory of the last scan raises events.
        self.threads = ThreadPoolExecutor(FLUSHING_THREADS)
        self._workspace = os.path.realpath(workspace)
        self._inotify: INotify | None = None
        self._descriptors: dict[str, int] = {}  # Watched directory -> its inotify descriptor.
        self._paths: dict[int, str] = {}
        self._children: dict[str, set[str]] = {}
        self._dirty: set[str] = set()  # Directories to scan. Cleared once a snapshot holds them.
        self._identity: object = None
        self._remote: set[str] = set()
        self._maps = MappedFiles(self._workspace)
        self._mapped: set[str] = set()
        self._mapped_since: set[str] = set()
        self._index = Index()
        self._index_stamp: int | None = None
        self._saved_at = 0.0
        self._turn = 0

    def fileno(self) -> int | None:
        """The descriptor that is readable when there are events. Any other call may replace it."""
        return self._inotify.fileno() if self._inotify else None

    def close(self) -> None:
        """Forget everything, so that the next scan is a full pass."""
        if self._inotify:
            self._inotify.close()
        self._inotify, self._identity, self.is_complete = None, None, False
        self._descriptors, self._paths, self._children = {}, {}, {}

    def mark_all_dirty(self) -> None:
        """Have the next snapshot check every directory."""
        self._dirty.update(self._descriptors)

    def read_events(self) -> bool:
        """Process the kernel's queued events. Returns whether there were any."""
        events = self._inotify.read(timeout=0) if self._inotify else []
        seen = False
        for number, mask, _, name in events:
            if number == -1:  # The queue overflowed.
                self.close()
                return True
            if (path := self._paths.get(number)) is None:
                continue
            seen = True
            self._dirty.add(path)
            if mask & _GONE or (name == ".git" and mask & _NAMES):
                self._drop(path)  # A new repository changes what is tracked below it.
            elif name and mask & flags.ISDIR.value:
                self._drop(f"{path}/{name}" if path else name)
        return seen

    def unchanged(self, records: Records) -> tuple[set[str], set[str]]:
        """The directories whose listings still hold, and the files to read whatever their stamp."""
        self._mapped = self._maps.find()  # First: a mapping that ends later leaves an event.
        self._mapped_since |= self._mapped
        self.read_events()
        self._reset_if_remounted()
        self.is_complete = self._inotify is not None
        trusted = [
            path
            for path in self._descriptors
            if path in records and listings.changes_raise_events(records[path][0])
        ]
        self._turn = (self._turn + SPOT_CHECKS) % max(1, len(trusted))
        if len(trusted) > SPOT_CHECKS:
            del trusted[self._turn : self._turn + SPOT_CHECKS]
        return set(trusted) - self._dirty, self._mapped_since

    def add(self, path: str, fd: int) -> None:
        """Watch an open directory. Call before reading it."""
        if path in self._descriptors or not self._inotify:
            return
        parent = path.rpartition("/")[0]
        number = None
        # Only its parent's events can tell that a directory was moved or replaced.
        if (not path or parent in self._descriptors) and not is_within(path, self._remote):
            with contextlib.suppress(OSError):  # The user's limit on watches may be used up.
                number = self._inotify.add_watch(f"/proc/self/fd/{fd}", _EVENTS)
        if number is None or number in self._paths:  # The same directory under a second name.
            self.is_complete = False
            return
        self._descriptors[path], self._paths[number] = number, path
        self._dirty.add(path)
        if path:
            self._children.setdefault(parent, set()).add(path)

    def load_index(self, path: str) -> Index:
        """A copy of the index, so that a scan that fails or pins nothing leaves no trace."""
        if (stamp := _stamp(path)) != self._index_stamp:  # Another process has saved one.
            self._index, self._index_stamp = Index.load(path), stamp
            self.mark_all_dirty()
        return self._index.copy()

    def save_index(self, index: Index, path: str, drafts: str) -> None:
        """Keep a pinned scan's index. It is seldom written: a stale file only slows a reader."""
        same_rules = (index.kept, index.tracked) == (self._index.kept, self._index.tracked)
        if not same_rules or time.monotonic() - self._saved_at > SAVE_SECONDS or not self._saved_at:
            index.save(path, drafts)
            self._index_stamp, self._saved_at = _stamp(path), time.monotonic()
        self._index, self._dirty, self._mapped_since = index, set(), set(self._mapped)

    def _drop(self, path: str) -> None:
        if (number := self._descriptors.pop(path, None)) is None:
            return
        del self._paths[number]
        self._children.get(path.rpartition("/")[0], set()).discard(path)
        for child in self._children.pop(path, ()):
            self._drop(child)
        if self._inotify:
            with contextlib.suppress(OSError):  # The kernel has dropped it already.
                self._inotify.rm_watch(number)

    def _reset_if_remounted(self) -> None:
        """Start afresh if the workspace itself was replaced, or anything was mounted in it."""
        if sys.platform != "linux":
            return
        status = os.stat(self._workspace)
        mounts = _mounts(self._workspace)
        if (identity := (status.st_dev, status.st_ino, mounts)) != self._identity:
            self.close()
            self._identity = identity
            self._remote = {path for path, kind in mounts.items() if kind not in LOCAL_FILE_SYSTEMS}
            # A file that is mounted in its own right raises no event in its directory.
            files = (p for p in mounts if not os.path.isdir(f"{self._workspace}/{p}"))
            self._remote.update(path.rpartition("/")[0] for path in files)
            with contextlib.suppress(OSError):  # The user's limit on queues may be used up.
                self._inotify = INotify()


def _mounts(workspace: str) -> dict[str, str]:
    """The kind of file system at the workspace, as "", and at each mount point in it."""
    found = {"": ""}
    nearest = ""
    for line in read_if_present("/proc/self/mounts").splitlines():
        _, escaped, kind, _ = line.split(b" ", 3)
        point = os.fsdecode(escaped.decode("unicode_escape").encode("latin-1")).rstrip("/")
        if point.startswith(f"{workspace}/"):
            found[point.removeprefix(f"{workspace}/")] = os.fsdecode(kind)
        elif f"{workspace}/".startswith(f"{point}/") and len(point) >= len(nearest):
            nearest, found[""] = point, os.fsdecode(kind)
    return found


def _stamp(path: str) -> int:
    try:
        return listings.stamp_of(os.stat(path))
    except FileNotFoundError:
        return listings.UNTRUSTED
