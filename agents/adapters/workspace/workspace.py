"""A task's directory. It is a cache: the task's snapshot says what belongs in it."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.adapters.files.attributes import PathAttributes
from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.blobs import CommitBlobs
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.disposable import restore_disposable_git, write_disposable_git
from agents.adapters.workspace.lfs_files import lfs_pointers, own_lfs_rules, write_contents
from agents.adapters.workspace.state import State
from agents.adapters.workspace.submodules import Submodules
from agents.adapters.workspace.trees import (
    Unconvertible,
    check_out,
    committable_paths,
    is_ignored,
    write_tree,
)
from agents.disk import file_lock, is_directory, remove
from checkpoints.store import Snapshot, Store

_PATIENCE_SECONDS = 3
_BLOCK_BYTES = 4096


def checkpoint_store(store_directory: Path) -> Path:
    return store_directory / "checkpoints"


def stored_checkpoints(store_directory: Path) -> Store:
    """The checkpoint store, for operations that need no workspace."""
    return Store(checkpoint_store(store_directory), store_directory / "no-workspace")


class Workspace:
    def __init__(
        self,
        directory: Path,
        clone: PrivateClone,
        *,
        base: str,
        parent: str,
        approved: str = "",
        converts: bool = True,
        submodules: Collection[str] = (),
    ) -> None:
        """`approved` is the last approved commit, if `parent` is a provisional one above it.

        `submodules` has the commits of those submodules that the task was given.
        """
        self.files = directory / "files"
        self._directory = directory
        self._index = directory / "index"
        self._submodules_index = directory / "submodules-index"
        self._fetched = submodules
        self._state = directory / "state.json"
        self._clone = clone
        self._base = base
        self._parent = parent
        self._approved = approved or parent
        self._converts = converts
        self._store = Store(
            checkpoint_store(clone.directory),
            self.files,
            tracked=self._committable_paths,
            index_directory=directory,
        )

    @property
    def _git_name(self) -> str:
        return f"git-{self._parent}"  # On a new parent, agents get a fresh one.

    @property
    def attributes(self) -> Attributes:
        """The last approved commit's attributes.

        A change that waits cannot alter how it is read.
        """
        return self._attributes_of(self._approved)

    def _attributes_of(self, commit: str) -> Attributes:
        clone = self._clone
        return Attributes.committed(clone, commit) if self._converts else Attributes(clone)

    @property
    def submodules(self) -> Submodules:
        """The parent's. No agent can change them, but a merge that waits may have moved them."""
        return Submodules.of(self._clone, self._parent, self._fetched)

    @property
    def can_refuse(self) -> bool:
        """Whether there may be files that cannot be committed."""
        return self.attributes.can_refuse or bool(self.submodules.paths)

    def attributes_of_path(self, path: str) -> PathAttributes:
        if submodule := self.submodules.holding(path):
            return replace(self.submodules.attributes.of_path(path), submodule=submodule)
        return self.attributes.of_path(path)

    def convert_for(self, commit: str) -> None:
        """Write the files anew, by the attributes of a commit that was just made of them."""
        check_out(self._attributes_of(commit), commit, self.files, self._index)

    def replace_files(self, tree: str, *, parent: str) -> None:
        """Make the files those of `tree`, as uncommitted work on `parent`."""
        self._parent = parent
        remove(self.files)
        check_out(self.attributes, tree, self.files, self._index)
        self._clone.run_on(self.files, self._index, "read-tree", "--reset", parent)
        self.submodules.check_out(self.files, self._submodules_index)
        self._write_git()

    def bring_to(self, snapshot: str) -> list[str]:
        """Make the files those of the snapshot or, with none, of the parent commit.

        Returns the paths that stay as they are, because a snapshot left them out.
        """
        for left_by_a_kill in self._directory.glob("*.lock"):
            left_by_a_kill.unlink()
        state = State.load(self._state) if snapshot and self.files.is_dir() else None
        if state == State(snapshot, self._parent):
            return []
        afresh, held = state is None, state.snapshot if state and state.is_ours else ""
        if afresh:
            self._state.unlink(missing_ok=True)
            remove(self.files)
            check_out(self.attributes, self._parent, self.files, self._index)
            self.submodules.check_out(self.files, self._submodules_index)
        elif state and not state.is_ours:
            self._drop_indexes()
        self.unsettle()
        untouched, saved_git = [], {}
        if snapshot:
            if held != snapshot:
                restored = self._store.restore(snapshot)
                for in_the_way in restored.moved_aside.values():
                    remove(self.files / in_the_way)  # Or it would end up in the commit.
                untouched = restored.missing + restored.left_alone + restored.held
            saved_git = self._store.attached_files(snapshot, self._git_name)
        if not afresh:
            self._clone.run_on(self.files, self._index, "read-tree", "--reset", self._parent)
        if snapshot and held != snapshot:
            self._remove_strays(snapshot)
        if saved_git:
            restore_disposable_git(self._clone, self.files, saved_git)
        else:
            self._write_git()
        self.settle(snapshot)
        return untouched

    def _write_git(self) -> None:
        """Give the files a disposable `.git` whose HEAD is the parent commit."""
        write_disposable_git(
            self.attributes,
            self.files,
            self._index,
            self.submodules,
            base=self._base,
            head=self._parent,
            staged=self._parent,
        )

    def _drop_indexes(self) -> None:
        """Rebuild the indexes, so that no file is judged by its times. Unsnapshotted files stay."""
        for path in set(self._directory.iterdir()) - {self.files, self._state}:
            remove(path)
        with self.attributes.applied() as variables:
            run = partial(self._clone.run_on, self.files, self._index, variables=variables)
            run("read-tree", self._parent)
            run("update-index", "-q", "--ignore-submodules", "--refresh", accept=(0, 1, 128))

    def _remove_strays(self, snapshot: str) -> None:
        """Remove committable files that the snapshot lacks, even in folders that it leaves out."""
        if unrecorded := set(self._store.unrecorded(snapshot)):
            for path in unrecorded.intersection(self._committable_paths()):
                remove(self.files / path)

    def _committable_paths(self) -> list[str]:
        own = committable_paths(self._clone, self._parent, self.files, self._index)
        return own + self.submodules.files()

    def unsettle(self) -> None:
        """Call before the files change. Until `settle`, a crash undoes whatever happens to them."""
        self.settle("")

    def settle(self, snapshot: str) -> None:
        State(snapshot, self._parent).save(self._state)

    def snapshot(
        self, always: Collection[str] = (), attach: dict[str, str] | None = None
    ) -> Snapshot:
        """Snapshot the files and the disposable `.git`, since a stash may hold the agent's work."""
        git = self.files / ".git"
        own = {self._git_name: str(git)} if is_directory(git) else {}
        return self._store.snapshot(always=always, attach=own | (attach or {}))

    def attached_file(self, snapshot: str, name: str) -> bytes:
        return self._store.attached_file(snapshot, name)

    def changed_paths(self, old_snapshot: str, new_snapshot: str) -> list[str]:
        return [change.path for change in self._store.changes(old_snapshot, new_snapshot)]

    def checkout_bytes(self) -> int:
        """About the space that the task's files took before it began."""
        sizes = []
        for tree in filter(None, (self._base, self.submodules.tree)):
            sizes += [size for _, _, size in CommitBlobs(self._clone, tree).entries()]
            sizes += [each.size for each in lfs_pointers(self._attributes_of(tree), tree).values()]
        return sum(size + _BLOCK_BYTES for size in sizes)

    def is_ignored(self, path: str) -> bool:
        return is_ignored(self._clone, self.files, self._index, path)

    def write_tree(
        self, leave_out: Callable[[str], bool] = lambda path: False, *, strict: bool = False
    ) -> str:
        """The files as a tree. If `strict`, what it cannot hold raises Unconvertible."""
        if strict and (
            why := self.submodules.objection(self.files, self._submodules_index, leave_out)
        ):
            raise Unconvertible(why)
        return write_tree(
            self.attributes, self._parent, self.files, self._index, leave_out, strict=strict
        )

    @contextmanager
    def export(self, tree: str) -> Iterator[Path]:
        """Yield a directory that holds the tree and nothing else: no ignored file, no leftover."""
        files = self._directory / "export"
        remove(files)
        try:
            self.write_export(tree, files, head=self._parent)
            yield files
        finally:
            remove(files)

    def write_export(self, tree: str, files: Path, *, head: str) -> None:
        """Write what a clone of `tree` would get: its own submodules, and its own LFS files."""
        index = self._directory / "export-index"
        rules = self._approved if head == self._parent else head
        attributes = self._attributes_of(rules)
        check_out(attributes, tree, files, index)
        if (own := own_lfs_rules(attributes, tree)) != attributes:
            write_contents(own, tree, files)
        submodules = Submodules.of(self._clone, tree, self._fetched)
        submodules.check_out(files, self._directory / "export-submodules-index")
        write_disposable_git(
            attributes, files, index, submodules, base=self._base, head=head, staged=tree
        )


def discard_workspaces(task_directory: Path) -> bool:
    """Delete a task's workspaces. Returns False if a worker is using one, which then stays."""
    for lock in task_directory.glob("*.lock"):
        directory = lock.with_suffix("")
        try:
            with file_lock(lock, wait=False):
                remove(directory / "state.json")  # First, so that half a workspace is not trusted.
                remove(directory)
        except BlockingIOError:
            return False
    remove(task_directory)
    return True


@contextmanager
def exclusive_directory(task_directory: Path) -> Iterator[Path]:
    """A directory that no other worker writes to.

    A worker that has lost its lease lets go within moments. One that hangs keeps its directory,
    and we take the next.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as stack:
        number = 0
        while True:
            try:
                stack.enter_context(file_lock(task_directory / f"{number}.lock", wait=False))
                break
            except BlockingIOError:
                if time.monotonic() < deadline:
                    time.sleep(0.05)
                else:
                    number += 1
        directory = task_directory / str(number)
        directory.mkdir(exist_ok=True)
        yield directory
