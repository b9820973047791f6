"""Walks a directory and stores what changed since the last walk.

Every step is relative to an open directory and follows no link, so nothing in the workspace can
lead the walk outside it. Git never sees the workspace, so no filter or hook can run.
"""

from __future__ import annotations

import os
import stat

from checkpoints.store import listings
from checkpoints.store.exclusions import HISTORY, REGENERABLE, TOO_DEEP, holds_user_files
from checkpoints.store.files import DIRECTORY_FLAGS
from checkpoints.store.layout import USUAL_DIRECTORY_MODE, write_directory
from checkpoints.store.reading import Reader, reason_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from checkpoints.store.exclusions import Exclusions
    from checkpoints.store.index import Node, Records
    from checkpoints.store.listings import Listing
    from checkpoints.store.objects import Objects

MAX_DEPTH = 200
_EXCLUDED = ("", "", REGENERABLE)


class Scan:
    def __init__(
        self,
        objects: Objects,
        previous: Records,
        exclusions: Exclusions,
        tracked_within: Callable[[str], list[str]] = lambda path: [],
        always: Iterable[str] = (),
        kept: Iterable[str] = (),
        history: str = "",
        reread: Iterable[str] = (),
    ) -> None:
        """`always` and `kept` are not left out. `always` and `reread` are read in any case."""
        self.records: Records = {}
        self.left_out: dict[str, str] = {}
        self.excluded: set[str] = set()  # What the rules would leave out, whether it was or not.
        self._objects = objects
        self._previous = previous
        self._exclusions = exclusions
        self._tracked_within = tracked_within
        self._history = history  # A git directory that is not named `.git`.
        self.before_reading: Callable[[str, int], None] = lambda path, fd: None
        files = {*always, *reread}
        self.reader = Reader(objects, exclusions, files, self._must_keep)
        self._reread = {path.rpartition("/")[0] for path in files}
        self._wanted: dict[str, set[str]] = {}  # Directory -> names that must be kept in it.
        self._want([*always, *kept])
        self._unchanged: set[str] = set()
        self._clean_subtrees: set[str] = set()  # Directories with no change in or below them.

    def skip(self, unchanged: set[str], same_tracked: bool = False) -> None:
        """Trust these directories' listings without checking them again.

        With `same_tracked`, a directory that was left out by its name is not asked about again.
        """
        self._unchanged = unchanged = unchanged - self._reread
        self._clean_subtrees = set(unchanged)
        for path, (listing, children, _) in self._previous.items():
            if path not in unchanged:
                self._mark_ancestors_dirty(path)
            elif listing[4]:
                # A subdirectory with no listing was left out or damaged, and is judged anew.
                for name, child in zip(listing[4], children, strict=True):
                    if (below := f"{path}/{name}") not in unchanged and not (
                        same_tracked
                        and child == _EXCLUDED
                        and below not in self._wanted
                        and below not in self._previous
                        and self._exclusions.covers(below, name)
                    ):
                        self._mark_ancestors_dirty(path)

    def run(self, root: str) -> tuple[str, str]:
        """Scan a directory. Returns its tree and its layout."""
        fd = os.open(root, DIRECTORY_FLAGS)
        try:
            tree, layout, _ = self._directory(fd, "", partial=False)
        finally:
            os.close(fd)
        return tree or self._objects.write_tree([]), layout

    def _mark_ancestors_dirty(self, path: str) -> None:
        while path:
            self._clean_subtrees.discard(path)
            path = path.rpartition("/")[0]

    def _want(self, paths: Iterable[str]) -> None:
        for path in paths:
            while path:
                path, _, name = path.rpartition("/")
                names = self._wanted.setdefault(path, set())
                if name in names:
                    break
                names.add(name)

    def _wants_part_of(self, excluded_path: str) -> bool:
        self._want(self._tracked_within(excluded_path))
        self.excluded.add(excluded_path)
        return excluded_path in self._wanted

    def _must_keep(self, excluded_file: str) -> bool:
        self._wants_part_of(excluded_file)
        directory, _, name = excluded_file.rpartition("/")
        return name in self._wanted.get(directory, ())

    def _carry_over(self, path: str) -> Node:
        listing, _, node = self.records[path] = self._previous[path]
        for name in listing[4]:
            if (below := f"{path}/{name}") in self._previous:
                self._carry_over(below)
            else:
                self.left_out[below] = REGENERABLE
        return node

    def _subdirectory(self, parent: int, path: str, name: str, partial: bool) -> Node:
        reason = ""
        if not partial and (path == self._history or self._exclusions.covers(path, name)):
            reason, partial = HISTORY if path == self._history else REGENERABLE, True
            if not self._wants_part_of(path):
                return "", "", reason
        if not partial and path in self._clean_subtrees:
            return self._carry_over(path)
        if path.count("/") >= MAX_DEPTH:
            return "", "", TOO_DEEP
        try:
            fd = os.open(name, DIRECTORY_FLAGS, dir_fd=parent)
        except OSError as error:
            return "", "", reason_for(error)
        try:
            node = self._directory(fd, path, partial)
        finally:
            os.close(fd)
        return (node[0], node[1], reason) if reason else node

    def _directory(self, fd: int, path: str, partial: bool) -> Node:
        """Scan one directory. If the rules leave it out (`partial`), only wanted names count."""
        self.before_reading(path, fd)
        old = self._previous.get(path)
        prefix = f"{path}/" if path else ""
        reason = ""
        left_out: dict[str, str] = {}
        if old and not partial and self._still_holds(fd, path, old[0]):
            listing = old[0]
        else:
            try:
                status = os.lstat(".", dir_fd=fd)  # Before listing: a later change must show.
                names = [] if partial else os.listdir(fd)
            except OSError as error:  # A directory can be readable but not searchable.
                if not path:
                    raise
                return "", "", reason_for(error)
            if path and not partial and self._is_regenerable(fd, path, names):
                reason, partial = REGENERABLE, True
                if not self._wants_part_of(path):
                    return "", "", reason
            if partial:
                names = list(self._wanted.get(path, ()))
            listing, left_out = self.reader.read(fd, prefix, status, names, old[0] if old else None)
            if partial:
                listing = listings.distrusted(listing)

        subdirectories = listing[4]
        children = [self._subdirectory(fd, prefix + n, n, partial) for n in subdirectories]
        for name, child in zip(subdirectories, children, strict=True):
            if child[2]:
                self.left_out[prefix + name] = child[2]
        if old and listing is old[0] and children == old[1]:
            self.records[path] = old
            return old[2]

        self.left_out.update({prefix + name: why for name, why in left_out.items()})
        tree, layout = write_directory(
            self._objects,
            stat.S_IMODE(os.fstat(fd).st_mode) if path else USUAL_DIRECTORY_MODE,
            dict(zip(listings.names(listing), listings.contents(listing), strict=True)),
            dict(zip(subdirectories, children, strict=True)),
            left_out,
            listing[5],
        )
        self.records[path] = (listing, children, (tree, layout, reason))
        return tree, layout, reason

    def _is_regenerable(self, fd: int, path: str, names: list[str]) -> bool:
        if not self._exclusions.may_be_regenerable(path, names) or holds_user_files(fd, names):
            return False
        # One that held work last time stays in, so that the work's deletion shows as a change.
        if (old := self._previous.get(path)) and not old[2][2]:
            return not self._exclusions.may_be_regenerable(
                path, [*listings.names(old[0]), *old[0][4]]
            )
        return True

    def _still_holds(self, fd: int, path: str, listing: Listing) -> bool:
        if path in self._unchanged:
            return True
        return path not in self._reread and listings.is_unchanged(fd, listing)
