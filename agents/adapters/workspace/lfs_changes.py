"""What a change does to LFS files: the text to review, and what must not be committed."""

from dataclasses import replace

from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.lfs_files import lfs_pointers, write_blobs
from agents.adapters.workspace.lfs_store import pointers_among
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries, overlay

_LARGEST_SHOWN_BYTES = 1_000_000
_MOST_SHOWN_BYTES = 3_000_000  # With more, the diff could grow too large to approve.


def with_lfs_text(clone: PrivateClone, old: str, new: str) -> tuple[str, str]:
    """Both trees, with the text of changed LFS files. Other LFS files keep their hash and size."""
    if not clone.lfs.objects.exists():
        return old, new
    attributes = Attributes.committed(clone, clone.tree_of(old))
    before, after = lfs_pointers(attributes, old), lfs_pointers(attributes, new)
    if before == after:
        return old, new
    moved = {*before.values()} & {*after.values()}
    gone = {before[path] for path in before.keys() - after.keys()}
    olds, news, room = list[ChangedEntry](), list[ChangedEntry](), _MOST_SHOWN_BYTES
    for entry in changed_entries(clone, old, new):
        was, now = before.get(entry.path), after.get(entry.path)
        if (entry.is_deleted and was in moved) or (entry.is_new and now in gone):
            continue  # As pointers, both sides of a rename stay alike.
        sides = ((was, entry.old_mode, olds), (now, entry.mode, news))
        for pointer, mode, shown in sides if was != now else ():
            if (
                pointer
                and pointer.size <= min(_LARGEST_SHOWN_BYTES, room)
                and clone.lfs.has(pointer)
            ):
                content = clone.lfs.path(pointer).read_bytes()
                if b"\0" not in content:
                    room -= pointer.size
                    [blob] = write_blobs(clone, [content])
                    shown.append(replace(entry, mode=mode, new_blob=blob))
    return overlay(clone, old, olds) if olds else old, overlay(clone, new, news) if news else new


def lfs_objections(clone: PrivateClone, parent: str, tree: str) -> list[str]:
    """Pointers for which a clone of the commit would not get what was tested."""
    committed = Attributes.committed(clone, parent)
    if not (committed.has_lfs or clone.lfs.objects.exists()):
        return []
    entries = changed_entries(clone, parent, tree)
    known, tested = {*lfs_pointers(committed, parent).values()}, lfs_pointers(committed, tree)
    found = [
        f"{path} is a Git LFS pointer whose content is not here. Write the real content instead."
        for path, pointer in tested.items()
        if pointer not in known and not clone.lfs.has(pointer)
    ]
    if any(entry.is_attributes for entry in entries):
        found += [
            f"{path} is stored in Git LFS, so .gitattributes must keep its rule. Put that back."
            for path in sorted(
                tested.keys() - lfs_pointers(Attributes.committed(clone, tree), tree)
            )
        ]
    # The push sends the object of any pointer, and nobody would have reviewed this one's.
    others = [e for e in entries if e.path not in tested and e.new_blob != e.old_blob]
    pointers = pointers_among(clone.changes, (entry.new_blob for entry in others))
    return found + [
        f"{entry.path} is a Git LFS pointer, but has no LFS rule. Write the real content instead."
        for entry in others
        if entry.new_blob in pointers and clone.lfs.has(pointers[entry.new_blob])
    ]
