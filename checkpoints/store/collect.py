"""Finds which objects the snapshots need, and deletes the others."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from checkpoints.store.errors import DamagedObject
from checkpoints.store.files import read_if_present, remove
from checkpoints.store.flushing import flush
from checkpoints.store.objects import TREE, Objects
from checkpoints.store.packs import Packs
from checkpoints.store.shadow import objects_lock
from checkpoints.store.snapshots import SnapshotRefs


def collect(directory: str, objects: Objects, pins: SnapshotRefs) -> int:
    """Delete unneeded objects and return the bytes freed. Only the deleting blocks snapshots."""
    needed: set[str] = set()

    def mark_pinned() -> None:
        for snapshot_id in pins.ids():
            _mark(objects, pins.find_root(snapshot_id), needed)

    with objects_lock(directory):
        objects.packs.forget()
        objects.packs.mend_indexes()  # A damaged id would pass for that of an unneeded object.
        damage = read_if_present(objects.damage_mark)
        mark_pinned()
        candidates = [object_id for object_id in _all_ids(objects) if object_id not in needed]
        copies = _copy_without_garbage(objects.packs, needed)
    with objects_lock(directory, exclusive=True):
        objects.packs.forget()
        if read_if_present(objects.damage_mark) != damage:
            needed.clear()  # A tree that could not be read may have been mended since.
        mark_pinned()  # Snapshots taken meanwhile may use some of the candidates.
        garbage = [objects.path(object_id) for object_id in candidates if object_id not in needed]
        garbage += [entry.path for entry in os.scandir(objects.drafts)]
        garbage += objects.packs.stray_indexes()
        pinned = {snapshot_id for snapshot_id in pins.ids() if pins.find_root(snapshot_id)}
        for snapshot_id in {*pins.ids(), *os.listdir(f"{directory}/notes")} - pinned:
            pins.remove(snapshot_id)  # Half-written by a crash.
        flush([f"{directory}/refs/snapshots"])  # No forgotten ref may outlive its objects.
        freed = sum(map(_disk_usage, garbage))
        for path in garbage:
            remove(path)
        for name, copy in copies.items():
            freed += _keep_one(objects.packs, name, copy, needed)
    return freed


def _copy_without_garbage(packs: Packs, needed: set[str]) -> dict[str, str]:
    """Copy what is needed of each pack that holds more. Returns the copies' names by the packs'."""
    copies = {}
    for pack in [*packs.all()]:
        if pack.has_sound_index() and not needed.issuperset(map(bytes.hex, pack.ids())):
            with contextlib.suppress(FileNotFoundError):  # It was damaged, and is replaced.
                copies[pack.name] = packs.copy(pack, lambda raw_id: raw_id.hex() in needed)
    return copies


def _keep_one(packs: Packs, name: str, copy_name: str, needed: set[str]) -> int:
    """Delete a pack or, if its copy lacks what is needed by now, the copy. Returns the saving."""
    present = {pack.name: pack for pack in packs.all()}
    if not (pack := present.get(name)):
        return 0
    copy = present.get(copy_name)
    lost = set(pack.ids()).difference(copy.ids() if copy else ())
    saved = _disk_usage(f"{name}.pack") - (_disk_usage(f"{copy_name}.pack") if copy else 0)
    if needed.isdisjoint(map(bytes.hex, lost)):
        pack.remove()
    else:
        saved = 0
        if copy and pack.is_complete:
            copy.remove()
    packs.forget()
    return saved


def added_sizes(objects: Objects, roots: Iterable[str]) -> list[int]:
    """The disk space that each root needs beyond what the ones before it need."""
    seen: set[str] = set()

    def size_of(object_id: str) -> int:
        packed = objects.packs.size_of(bytes.fromhex(object_id))
        return packed or _disk_usage(objects.path(object_id))

    return [sum(map(size_of, _mark(objects, root, seen))) for root in roots]


def _mark(objects: Objects, root: str, seen: set[str]) -> list[str]:
    """Add all that a tree reaches to `seen`, and return what is new there."""
    found = []
    pending = [(TREE, root)] if root else []
    while pending:
        mode, object_id = pending.pop()
        if object_id in seen:
            continue
        if mode == TREE:
            try:
                pending.extend(objects.read_tree(object_id).values())
            except DamagedObject:  # Not marked as seen: a snapshot may store it again.
                continue
        seen.add(object_id)
        found.append(object_id)
    return found


def _all_ids(objects: Objects) -> Iterator[str]:
    for folder in os.listdir(objects.directory):
        if len(folder) == 2:
            yield from (folder + name for name in os.listdir(f"{objects.directory}/{folder}"))


def _disk_usage(path: str) -> int:
    with contextlib.suppress(FileNotFoundError):
        return os.stat(path).st_blocks * 512
    return 0
