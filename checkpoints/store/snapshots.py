"""Snapshots by id: a ref pins each one's objects, and a note beside it says what it is.

The id is random and the note is no git object, so an unchanged tree adds no object and two
snapshots of it are still pinned separately.
"""

from __future__ import annotations

import os

from checkpoints.store import quickjson
from checkpoints.store.errors import StoreError
from checkpoints.store.files import Batch, read_if_present, remove

ID_LENGTH = 12


class Snapshot:
    def __init__(
        self,
        id: str,
        tree: str,
        created: float,
        label: str,
        left_out: dict[str, str],
        details: dict[str, str],
    ) -> None:
        self.id = id
        self.tree = tree  # The git tree of the workspace's files, and nothing else.
        self.created = created  # Seconds since the epoch.
        self.label = label
        self.left_out = left_out  # Workspace-relative path -> reason.
        self.details = details  # Whatever the caller recorded, such as the agent.

    def __repr__(self) -> str:
        return f"<Snapshot {self.id} {self.label!r}>"


class SnapshotRefs:
    """The refs and notes of a store's snapshots. A ref pins objects: `collect` keeps them."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def new_id(self) -> str:
        while os.path.exists(self._ref(snapshot_id := os.urandom(ID_LENGTH // 2).hex())):
            pass
        return snapshot_id

    def add(self, snapshot: Snapshot, root: str, batch: Batch) -> None:
        """Commit the batch that holds the snapshot's new objects, with its ref last."""
        batch.write(self._note(snapshot.id), quickjson.dumps(vars(snapshot)).encode())
        batch.write(self._ref(snapshot.id), f"{root}\n".encode())
        batch.commit()

    def remove(self, snapshot_id: str) -> None:
        if _is_hex(snapshot_id, ID_LENGTH):
            remove(self._ref(snapshot_id))
            remove(self._note(snapshot_id))

    def ids(self) -> list[str]:
        names = os.listdir(f"{self._directory}/refs/snapshots")
        return [name for name in names if _is_hex(name, ID_LENGTH)]

    def newest_first(self, prefix: str) -> list[Snapshot]:
        found = []
        for snapshot_id in self.ids():
            try:
                if snapshot_id.startswith(prefix):
                    found.append(self.load(snapshot_id))
            except FileNotFoundError:  # Forgotten just now.
                continue
        return sorted(found, key=lambda snapshot: snapshot.created, reverse=True)

    def find_root(self, snapshot_id: str) -> str:
        """The tree that holds all of a snapshot, or "" if there is no such snapshot."""
        if not _is_hex(snapshot_id, ID_LENGTH):
            return ""
        root = read_if_present(self._ref(snapshot_id)).decode(errors="replace").strip()
        return root if _is_hex(root, 40) else ""

    def root(self, snapshot_id: str) -> str:
        if root := self.find_root(snapshot_id):
            return root
        raise StoreError(
            f"There is no checkpoint {snapshot_id!r} in {self._directory} (it may have expired): "
            "choose another."
        )

    def load(self, snapshot_id: str) -> Snapshot:
        try:
            return Snapshot(**quickjson.loads(read_if_present(self._note(snapshot_id)).decode()))
        except (ValueError, TypeError):
            # The files may have outlived their note, so the snapshot stays on offer.
            created = os.stat(self._ref(snapshot_id)).st_mtime
            return Snapshot(snapshot_id, "", created, "(description lost)", {}, {})

    def _ref(self, snapshot_id: str) -> str:
        return f"{self._directory}/refs/snapshots/{snapshot_id}"

    def _note(self, snapshot_id: str) -> str:
        return f"{self._directory}/notes/{snapshot_id}"


def _is_hex(text: str, length: int) -> bool:
    return len(text) == length and not text.strip("0123456789abcdef")
