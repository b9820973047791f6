"""A folder's checkpoints, as the log and the console present them."""

from datetime import datetime
from functools import cached_property

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runtimes.sessions import has_conversation
from checkpoints.ddl.text import first_few
from checkpoints.store import Snapshot, Store, StoreError
from checkpoints.store.contents import PathChange

MARKS = {"added": "+", "deleted": "-", "modified": "~"}


class Row:
    """One checkpoint in the log, with the changes that followed it."""

    def __init__(self, store: Store, snapshot: Snapshot, next_id: str | None) -> None:
        self.store = store
        self.snapshot = snapshot
        self.next_id = next_id  # None for the newest, which is compared with the workspace.

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.snapshot.created).astimezone()

    @property
    def can(self) -> str:
        return "rewind" if has_conversation(self.snapshot) else "restore"

    @cached_property
    def changes(self) -> list[PathChange] | None:
        """The changes up to the next checkpoint: what the action did. None if unreadable."""
        try:
            return without_implied_directories(self.store.changes(self.snapshot.id, self.next_id))
        except StoreError:
            return None

    @property
    def summary(self) -> str:
        return "(unreadable)" if self.changes is None else summary(self.changes)


def summary(changes: list[PathChange]) -> str:
    return first_few([MARKS[change.status] + shown_path(change) for change in changes])


def rows(store: Store) -> list[Row]:
    snapshots = store.snapshots()
    following = [None, *(snapshot.id for snapshot in snapshots)]
    return [Row(store, *pair) for pair in zip(snapshots, following, strict=False)]


def resolve(store: Store, prefix: str | None) -> Snapshot:
    """The checkpoint with this id or unique prefix. None means the latest."""
    if prefix is None:
        if not (snapshots := store.snapshots()):
            raise DdlError("There are no checkpoints yet: take one with `ddl save`.")
        return snapshots[0]
    wanted = prefix.strip().lower()
    found = store.snapshots(wanted) if wanted else []
    if not found:
        raise DdlError(f"Unknown checkpoint {prefix!r}: `ddl log` lists the ids.")
    if len(found) > 1:
        ids = first_few([snapshot.id for snapshot in found], 5)
        raise DdlError(f"{prefix!r} is ambiguous, as it starts {ids}: give more of the id.")
    return found[0]


def without_implied_directories(changes: list[PathChange]) -> list[PathChange]:
    """The changes, without directories that are added or deleted along with listed files."""
    parents = {change.path.rpartition("/")[0] for change in changes}
    return [
        change
        for change in changes
        if not (change.is_directory and change.status != "modified" and change.path in parents)
    ]


def shown_path(change: PathChange) -> str:
    return f"{change.path}/" if change.is_directory else change.path


def lines_missing_from_diff(changes: list[PathChange]) -> list[str]:
    """Lines for what a unified diff cannot show: modes and empty directories."""
    lines = []
    for change in without_implied_directories(changes):
        path, old, new = shown_path(change), change.old, change.new
        if old and new and old.kind == new.kind and old.mode != new.mode:
            lines.append(f"{path}: mode {old.mode:04o} became {new.mode:04o}")
        elif change.is_directory:
            lines.append(f"{path}: empty directory {change.status}")
    return lines
