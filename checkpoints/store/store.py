"""The store's public operations. Any number of processes and workspaces may share a directory."""

from __future__ import annotations

import os
import time

from checkpoints.store import attachments, shadow
from checkpoints.store.capture import Capture, relative_paths
from checkpoints.store.errors import StoreError, explain
from checkpoints.store.exclusions import REGENERABLE, Exclusions
from checkpoints.store.files import Lock, is_within
from checkpoints.store.head import read_head
from checkpoints.store.index import AUDIT_OBJECTS, Index
from checkpoints.store.objects import Objects, blob_id
from checkpoints.store.snapshots import Snapshot, SnapshotRefs
from checkpoints.store.stat_checks import activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from checkpoints.store.contents import Contents, PathChange
    from checkpoints.store.restore import RestoreResult
    from checkpoints.store.watch import Watch

    Path = str | os.PathLike[str]


class Store:
    def __init__(
        self,
        directory: Path,
        workspace: Path,
        tracked: Callable[[], Iterable[str]] | None = None,
        exclusions: Exclusions | None = None,
        *,
        may_fork: bool = False,
        index_directory: Path | None = None,
        watch: Watch | None = None,
    ) -> None:
        """`tracked` lists the files never to leave out. With it, no `.git` is ever read.

        `may_fork` lets a single-threaded process check a large workspace on several cores.
        `index_directory` is this workspace's alone, for a store that other hosts share.
        `watch` spares a long-lived process the directories in which nothing has happened.
        """
        self.directory = os.path.realpath(directory)
        self.workspace = os.path.realpath(workspace)
        self._tracked = tracked
        self._may_fork = may_fork
        self._watch = watch
        self._exclusions = exclusions or Exclusions()
        self._objects = Objects(self.directory)
        self._objects.batch.threads = watch.threads if watch else None
        self._refs = SnapshotRefs(self.directory)
        self._own = f"{self.directory}/workspaces/{blob_id(os.fsencode(self.workspace))}"
        self._index_drafts = self._objects.drafts
        if index_directory:  # On another host, the same path is another workspace.
            self._index_drafts = os.path.realpath(index_directory)
            self._own = f"{self._index_drafts}/checkpoints"

    def snapshot(
        self,
        label: str = "",
        always: Iterable[Path] = (),
        *,
        details: dict[str, str] | None = None,
        attach: dict[str, str] | None = None,
    ) -> Snapshot:
        """Checkpoint the workspace.

        The files in `always` are read afresh and never left out, now or later. `attach` names
        files or directories elsewhere to keep with the snapshot.
        """
        paths = relative_paths(always)
        with self._using("take a checkpoint"), self._workspace_lock(), self._objects:
            capture = self._capture()
            return self._pin(capture, capture.scan(paths, attach), label, details)

    def restore(
        self,
        snapshot_id: str,
        paths: Iterable[Path] = (),
        *,
        dry_run: bool = False,
        label: str = "",
        details: dict[str, str] | None = None,
        attach: dict[str, str] | None = None,
        announce: Callable[[Snapshot], object] | None = None,
    ) -> RestoreResult:
        """Make the workspace, or these paths in it, match a snapshot.

        If anything differs or is attached, the present is checkpointed first. That snapshot goes
        to `announce` before any file changes, and is returned as `undo`.
        """
        from checkpoints.store.restore import RestorePlan, RestoreResult
        from checkpoints.store.writer import Writer

        chosen = relative_paths(paths)
        with self._using("restore the checkpoint"), self._workspace_lock(), self._objects:
            target = self._contents(snapshot_id)
            if not dry_run:
                os.makedirs(self.workspace, exist_ok=True)
            writer = Writer(self._objects, self.workspace)
            capture = self._capture()
            left_out = self._refs.load(snapshot_id).left_out
            plan = RestorePlan(self._objects, capture, target, left_out, chosen)
            plan.make(None if dry_run else writer)
            result = RestoreResult(self.workspace, plan, writer)
            if (plan.changes or attach) and not dry_run:
                root = capture.attach(attach)
                label = label or f"before restoring {snapshot_id}"
                result.undo = self._pin(capture, root, label, details)
                if announce:
                    announce(result.undo)
                writer.apply(plan.changes)
                result.leave(set(writer.not_removed) - writer.moved_aside.keys())
            return result

    def diff(
        self, a_id: str, b_id: str | None = None, paths: Iterable[Path] = (), *, text: bool = False
    ) -> bytes:
        """A unified diff, against the workspace if `b_id` is None. `text` shows binaries too."""
        return self.compare(a_id, b_id, paths, ("-p", "--text") if text else ("-p",))[0]

    def compare(
        self, a_id: str, b_id: str | None, paths: Iterable[Path] = (), form: Iterable[str] = ("-p",)
    ) -> tuple[bytes, list[PathChange]]:
        """What `git diff-tree` prints with the options in `form`, and all the `changes`."""
        from checkpoints.store.contents import compare
        from checkpoints.store.git import diff_trees

        chosen = [path or "." for path in relative_paths(paths)]
        with self._using("compare checkpoints"):
            old, new = self._pair(a_id, b_id)
            hidden: list[str] = []
            changes = list(compare(old, new, hidden))
            # Git would show a file that only one side left out as added or deleted.
            hidden += [c.path for c in changes if not c.is_known and c.has_content]
            patch = diff_trees(self.directory, old.tree, new.tree, chosen, hidden, [*form])
            return patch, [change for change in changes if change.is_known]

    def changes(self, a_id: str, b_id: str | None = None) -> list[PathChange]:
        """The paths that differ, with the modes and empty directories that a diff cannot show."""
        from checkpoints.store.contents import compare

        with self._using("compare checkpoints"):
            return [change for change in compare(*self._pair(a_id, b_id)) if change.is_known]

    def status(self, snapshot_id: str) -> tuple[list[PathChange], dict[str, str], int]:
        """The changes since a snapshot, what a new one would leave out, and its number of files."""
        from checkpoints.store.contents import Contents, compare

        with self._using("read the workspace"), self._workspace_lock(), self._objects:
            capture = self._capture()
            changes = compare(self._contents(snapshot_id), Contents(self._objects, capture.scan()))
            return [c for c in changes if c.is_known], capture.left_out, capture.index.file_count()

    def is_behind(self, snapshot_id: str) -> bool:
        """Whether a new snapshot would add anything, if only a file that this one left out."""
        from checkpoints.store.contents import compare

        with self._using("compare checkpoints"):
            changes = compare(*self._pair(snapshot_id, None))
            return any(c.is_known or (c.new and c.new.kind != "unknown") for c in changes)

    def unrecorded(self, snapshot_id: str) -> list[str]:
        """The files that a new snapshot would hold and this one lacks, in regenerable folders.

        A restore leaves them, since it cannot tell whether they were there.
        """
        from checkpoints.store.contents import UNKNOWN, compare

        with self._using("compare checkpoints"):
            left_out = self._refs.load(snapshot_id).left_out
            folders = {path for path, reason in left_out.items() if reason == REGENERABLE}
            changes = compare(*self._pair(snapshot_id, None)) if folders else ()
            new = (c.path for c in changes if c.old == UNKNOWN and c.has_content)
            return [path for path in new if is_within(path, folders)]

    def activity(self) -> int:
        """A number that changes when the workspace does. It reads no file and stores nothing."""
        with self._using("watch the workspace"):
            return activity(self.workspace, self._index().records)

    def snapshots(self, prefix: str = "") -> list[Snapshot]:
        """The snapshots of all workspaces whose ids start with `prefix`, newest first."""
        with self._using("list checkpoints"):
            return self._refs.newest_first(prefix)

    def attached_files(self, snapshot_id: str, name: str) -> dict[str, bytes]:
        """The files of an attached directory, by relative path. Empty if it did not exist."""
        with self._using("read the checkpoint"):
            attached = self._objects.read_tree(self._contents(snapshot_id).attached)
            return attachments.read_files(self._objects, attached.get(name, (0, ""))[1])

    def unpack_attached(self, snapshot_id: str, name: str, directory: str) -> None:
        """Write an attached directory's files into a directory outside the workspace."""
        with self._using("read the checkpoint"):
            attached = self._objects.read_tree(self._contents(snapshot_id).attached)
            attachments.unpack(self._objects, attached[name][1], directory)

    def attached_file(self, snapshot_id: str, name: str) -> bytes:
        return b"".join(self.attached_files(snapshot_id, name).values())

    def sizes(self, snapshot_ids: Iterable[str]) -> list[int]:
        """The bytes on disk that each snapshot needs beyond those listed before it."""
        from checkpoints.store.collect import added_sizes

        with self._using("measure checkpoints"):
            return added_sizes(self._objects, map(self._refs.find_root, snapshot_ids))

    def forget(self, snapshot_ids: Iterable[str]) -> None:
        """Unpin snapshots, ignoring unknown ids. `collect` then frees their space."""
        with self._using("forget checkpoints"):
            for snapshot_id in snapshot_ids:
                self._refs.remove(snapshot_id)

    def collect(self) -> int:
        """Delete the objects that no snapshot needs. Returns the bytes freed."""
        from checkpoints.store.collect import collect

        try:
            shadow.prepare(self.directory)
            return collect(self.directory, self._objects, self._refs)
        except OSError as error:
            raise explain(error, "free the space of old checkpoints", self.directory) from error

    def _using(self, doing: str) -> shadow.OpenStore:
        self._objects.packs.forget()  # `collect` may have run since the last use.
        return shadow.OpenStore(self.directory, doing)

    def _workspace_lock(self) -> Lock:
        return Lock(f"{self._own}.lock")

    def _index(self) -> Index:
        return (self._watch.load_index if self._watch else Index.load)(f"{self._own}.index")

    def _capture(self) -> Capture:
        if is_within(self.directory, {self.workspace}) or self.workspace == "/":
            raise StoreError(
                f"The checkpoint store {self.directory} is inside the workspace that it protects: "
                "set DAEDALUS_HOME to a folder outside it."
            )
        objects, rules, watch = self._objects, self._exclusions, self._watch
        index = self._index()
        capture = Capture(
            objects, index, self.workspace, rules, self._tracked, self._may_fork, watch
        )
        is_pinned = bool(self._refs.find_root(index.snapshot_id))
        index.audit(objects, is_pinned, AUDIT_OBJECTS // 8 if watch else AUDIT_OBJECTS)
        return capture

    def _pin(
        self, capture: Capture, root: str, label: str, details: dict[str, str] | None
    ) -> Snapshot:
        details = (details or {}) | ({} if self._tracked else read_head(self.workspace))
        snapshot = Snapshot(
            self._refs.new_id(), capture.tree, time.time(), label, capture.left_out, details
        )
        self._objects.write_out()
        self._refs.add(snapshot, root, self._objects.batch)
        capture.index.snapshot_id = snapshot.id
        save = self._watch.save_index if self._watch else Index.save
        save(capture.index, f"{self._own}.index", self._index_drafts)
        return snapshot

    def _contents(self, snapshot_id: str) -> Contents:
        from checkpoints.store.contents import Contents

        return Contents(self._objects, self._refs.root(snapshot_id))

    def _pair(self, a_id: str, b_id: str | None) -> tuple[Contents, Contents]:
        from checkpoints.store.contents import Contents

        old = self._contents(a_id)
        if b_id is not None:
            return old, self._contents(b_id)
        with self._workspace_lock(), self._objects:
            return old, Contents(self._objects, self._capture().scan())
