"""One reading of the workspace, as a root tree that holds all that a restore needs."""

from __future__ import annotations

import os

from checkpoints.store import attachments
from checkpoints.store.errors import StoreError
from checkpoints.store.files import is_within
from checkpoints.store.objects import FILE, TREE
from checkpoints.store.scan import Scan
from checkpoints.store.stat_checks import unchanged_directories
from checkpoints.store.tracked import GitFiles, ListedFiles, history_inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from checkpoints.store.exclusions import Exclusions
    from checkpoints.store.index import Index
    from checkpoints.store.objects import Objects
    from checkpoints.store.watch import Watch


class Capture:
    """Scans the workspace, once or more, and updates the index to match."""

    def __init__(
        self,
        objects: Objects,
        index: Index,
        workspace: str,
        exclusions: Exclusions,
        tracked: Callable[[], Iterable[str]] | None,
        may_fork: bool,
        watch: Watch | None,
    ) -> None:
        self.index = index
        self.tree = self._layout = ""
        self.left_out: dict[str, str] = {}
        self._parts: list[tuple[str, int, str]] = []
        self._objects = objects
        self._workspace = workspace
        self._may_fork = may_fork
        self._watch = watch
        self._exclusions = exclusions
        self._tracked = ListedFiles(tracked) if tracked else GitFiles(workspace, index.tracked)
        self._history = "" if tracked else history_inside(workspace)
        if index.exclusions != (fingerprint := exclusions.fingerprint + self._history):
            index.records, index.attached_directories, index.exclusions = {}, {}, fingerprint

    def scan(self, always: Iterable[str] = (), attach: dict[str, str] | None = None) -> str:
        if not os.path.isdir(self._workspace):
            raise StoreError(
                f"The workspace {self._workspace} is missing: restore a checkpoint into it first."
            )
        index, objects = self.index, self._objects
        always = set(always)
        scan = self._walk(always, trusting=True)
        if self._watch and scan.reader.found_link:
            scan = self._walk(always, trusting=False)
        # A file that a tool has edited cannot be regenerated, so later snapshots keep it too.
        index.kept = sorted({*index.kept, *(p for p in always if is_within(p, scan.excluded))})

        kept = objects.write(os.fsencode("\0".join(index.kept))) if index.kept else ""
        self._parts = [
            ("files", TREE, self.tree),
            ("layout", TREE, self._layout),
            ("kept", FILE, kept),
        ]
        return self.attach(attach)

    def _walk(self, always: set[str], trusting: bool) -> Scan:
        index, watch = self.index, self._watch
        unchanged, mapped = watch.unchanged(index.records) if watch else (set(), set())
        scan = Scan(
            self._objects,
            index.records,
            self._exclusions,
            self._tracked.within,
            always,
            index.kept,
            self._history,
            mapped,
        )
        same_tracked = False
        if watch:
            scan.before_reading = watch.add
            if trusting and isinstance(self._tracked, GitFiles):
                same_tracked = self._tracked.reuse_answers(index)
            scan.skip(unchanged if trusting else set(), same_tracked)
        elif self._may_fork:
            scan.skip(unchanged_directories(self._workspace, index.records))
        self.tree, self._layout = scan.run(self._workspace)
        self.left_out = dict(sorted(scan.left_out.items()))
        index.records, index.tracked = scan.records, self._tracked.answers
        return scan

    def attach(self, paths: dict[str, str] | None) -> str:
        """The root tree of the last scan, with these outside files attached."""
        attached = ("attached", TREE, attachments.write(self._objects, self.index, paths or {}))
        return self._objects.write_tree(part for part in [*self._parts, attached] if part[2])


def relative_paths(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The paths in normal form, with "" for the workspace itself. Others are refused."""
    clean = []
    for given in paths:
        path = os.path.normpath(given)
        if path.partition("/")[0] in ("", "..") or "\0" in path:
            raise StoreError(f"{path!r} is not in the workspace: give a path relative to its root.")
        clean.append("" if path == "." else path)
    return clean
