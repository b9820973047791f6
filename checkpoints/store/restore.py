"""Decides what a restore changes, and proves that it can, before any file is touched."""

import contextlib

from checkpoints.store.capture import Capture
from checkpoints.store.contents import Contents, PathChange, compare
from checkpoints.store.databases import DatabaseGroups
from checkpoints.store.errors import DamagedObject, StoreError
from checkpoints.store.exclusions import UNREADABLE
from checkpoints.store.files import is_within
from checkpoints.store.objects import Objects
from checkpoints.store.snapshots import Snapshot
from checkpoints.store.writer import Writer


class RestoreResult:
    """What a restore changed, and what it could not."""

    def __init__(self, workspace: str, plan: "RestorePlan", writer: Writer) -> None:
        self.workspace = workspace
        self.changes = plan.changes  # From the workspace as it was to the checkpoint.
        self.undo: Snapshot | None = None  # Pinned like any other, until the caller forgets it.
        self.left_alone = plan.left_alone  # Newer paths that stay, as no copy is stored.
        self.missing = plan.missing  # Deleted paths that the checkpoint left out.
        self.held = plan.held  # Databases that stay, since a part of each cannot be restored.
        self.moved_aside = writer.moved_aside  # Paths in the way, of which no copy is stored.
        self.side_effects = writer.side_effects  # What a path lost besides its newer bytes.
        for path in plan.live:
            self.side_effects[path] = ["was copied while its server ran, and may need repair"]

    def leave(self, paths: set[str]) -> None:
        """Record that these paths could not be removed after all."""
        self.changes = [c for c in self.changes if c.new or c.path not in paths]
        parents = {path.rpartition("/")[0] for path in (*paths, *self.left_alone)}
        self.left_alone = sorted({*self.left_alone, *(paths - parents)})


class RestorePlan:
    """Scans the workspace so that the store holds an intact copy of all that will be replaced."""

    def __init__(
        self,
        objects: Objects,
        capture: Capture,
        target: Contents,
        left_out: dict[str, str],
        paths: list[str],
    ) -> None:
        self._objects = objects
        self._capture = capture
        self._target = target
        self._left_out = left_out
        self._paths = set(paths)
        self._read: set[str] = set()
        self._intact: set[str] = set()
        self.root = ""
        self.changes: list[PathChange] = []
        self.left_alone: list[str] = []
        self.missing: list[str] = []
        self.held: list[str] = []
        self.live: list[str] = []
        if not paths:
            capture.index.kept = sorted(target.kept.union(capture.index.kept))

    def make(self, writer: Writer | None) -> None:
        """Work out the changes. Without a writer, not even a mode in the workspace changes."""
        self._find_changes()
        self._check_paths()
        self._check_target()
        unlocked: set[str] = set()
        while True:
            locked = {
                change.path
                for change in self.changes
                if change.new and change.old and change.old.left_out == UNREADABLE
            } - unlocked
            unread = {c.path for c in self.changes if _needs_copy(c)} - self._read
            if not unread and not (locked and writer):
                break
            if writer:
                for path in locked:
                    with contextlib.suppress(OSError):  # Then it is moved aside instead.
                        writer.make_readable(path)
            unlocked |= locked
            for change in self.changes:
                if change.path in unread and change.old and change.old.object_id:
                    change.old.is_intact(self._objects)  # A bad copy is taken anew.
            self._read |= unread
            self._find_changes()
        self._check_target()

    def _find_changes(self) -> None:
        try:
            changes = self._compare()
        except DamagedObject:  # If the workspace has the same content, this mends it.
            self._capture.index.records = {}
            changes = self._compare()
        self.left_alone = [c.path for c in changes if c.new is None and not c.is_known]
        self.missing = [c.path for c in changes if c.old is None and not c.is_known]
        self.changes = [c for c in changes if c.is_restorable]

    def _compare(self) -> list[PathChange]:
        self.root = self._capture.scan(self._read)
        present = Contents(self._objects, self.root)
        groups = DatabaseGroups(present, self._target, self._left_out)
        changes = groups.choose(list(compare(present, self._target)), self._is_asked_for)
        self.held, self.live = groups.held, groups.live
        return changes

    def _is_asked_for(self, change: PathChange) -> bool:
        if not self._paths or is_within(change.path, self._paths):
            return True
        lacks_parent = not (change.old and change.old.kind == "directory")
        return (
            lacks_parent
            and change.new is not None
            and change.new.kind == "directory"
            and any(path.startswith(f"{change.path}/") for path in self._paths)
        )

    def _check_paths(self) -> None:
        present = Contents(self._objects, self.root)
        for path in sorted(self._paths):
            wanted = self._target.find(path)
            if wanted and wanted.kind == "unknown" and path not in self._target.kept:
                raise StoreError(
                    f"{path!r} was left out of that checkpoint ({wanted.left_out}): "
                    "name another path or checkpoint."
                )
            if not wanted and not present.find(path):
                raise StoreError(
                    f"{path!r} is in neither that checkpoint nor the workspace: check its spelling."
                )

    def _check_target(self) -> None:
        for path, _, new in self.changes:
            if new and new.kind != "directory" and new.object_id not in self._intact:
                if not new.is_intact(self._objects):
                    raise DamagedObject(new.object_id, path)
                self._intact.add(new.object_id)


def _needs_copy(change: PathChange) -> bool:
    return change.old is not None and change.old.kind != "directory"
