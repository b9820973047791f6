"""Reads a stored snapshot back as entries, and compares two of them."""

import os
import stat
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from checkpoints.store import chunks, quickjson
from checkpoints.store.errors import DamagedObject
from checkpoints.store.layout import ATTRIBUTES, CHUNKS, SUBDIRECTORY, USUAL_DIRECTORY_MODE
from checkpoints.store.objects import LINK, TREE, Objects


class Entry(NamedTuple):
    """A file, link or directory as a snapshot holds it."""

    kind: Literal["file", "link", "directory", "unknown"]  # "unknown" was wholly left out.
    mode: int = 0
    object_id: str = ""
    layout: str = ""
    left_out: str = (
        ""  # Why it was left out. Such a directory holds only the files that had to stay.
    )
    chunks: str = ""  # The tree of a large file's chunks. `object_id` is then a placeholder.
    extras: dict[str, Any] | None = None  # Last, so that comparisons can skip it.

    def blocks(self, objects: Objects) -> Iterator[bytes]:
        for part in self._parts(objects):
            yield from objects.stream(part)

    def is_intact(self, objects: Objects) -> bool:
        """Whether the stored content is whole. Damaged parts are removed, to be stored again."""
        try:
            return all([objects.is_intact(part) for part in set(self._parts(objects))])  # noqa: C419
        except DamagedObject:
            return False

    def _parts(self, objects: Objects) -> list[str]:
        return chunks.ids(objects, self.chunks) if self.chunks else [self.object_id]


UNKNOWN = Entry("unknown")


class PathChange(NamedTuple):
    """One path that differs between two snapshots. None means that it is absent."""

    path: str
    old: Entry | None
    new: Entry | None

    @property
    def status(self) -> Literal["added", "deleted", "modified"]:
        return "added" if self.old is None else "deleted" if self.new is None else "modified"

    @property
    def is_directory(self) -> bool:
        return all(entry.kind == "directory" for entry in (self.old, self.new) if entry)

    @property
    def has_content(self) -> bool:
        return any(entry.kind in ("file", "link") for entry in (self.old, self.new) if entry)

    @property
    def is_known(self) -> bool:
        """False if either side left the path out, so that nobody can tell whether it changed."""
        return all(entry.kind != "unknown" for entry in (self.old, self.new) if entry)

    @property
    def is_restorable(self) -> bool:
        """Whether `new` can take the place of `old`."""
        return self.new.kind != "unknown" if self.new else self.is_known


class Contents:
    """The entries of one snapshot, read from the store on demand."""

    def __init__(self, objects: Objects, root: str) -> None:
        parts = {name: object_id for name, (_, object_id) in objects.read_tree(root).items()}
        self._objects = objects
        self.tree = parts["files"]
        self.attached = parts.get("attached", "")
        self.top = Entry("directory", 0, self.tree, parts.get("layout", ""))
        kept = objects.read(parts["kept"]) if "kept" in parts else b""
        self.kept = set(os.fsdecode(kept).split("\0")) - {""}

    def children(self, directory: Entry | None) -> dict[str, Entry]:
        if directory is None or directory.kind != "directory":
            return {}
        layouts = self._objects.read_tree(directory.layout)
        attributes = self._attributes(layouts)
        entries = {}
        trees = {name[1:]: "" for name in layouts if name.startswith(SUBDIRECTORY)}
        for name, (mode, object_id) in self._objects.read_tree(directory.object_id).items():
            if mode == TREE:
                trees[name] = object_id
            elif mode == LINK:
                entries[name] = Entry("link", 0, object_id)
            else:
                exact_mode = attributes["modes"].get(name, stat.S_IMODE(mode))
                large = layouts.get(CHUNKS + name, (0, ""))[1]
                extras = attributes.get("extras", {}).get(name)
                entries[name] = Entry("file", exact_mode, object_id, chunks=large, extras=extras)
        for name, reason in attributes["left_out"].items():
            entries[name] = Entry("unknown", left_out=reason)
        for name, tree in trees.items():
            layout = layouts.get(SUBDIRECTORY + name, (0, ""))[1]
            own = self._attributes(self._objects.read_tree(layout))
            reason, extras = attributes["left_out"].get(name, ""), own.get("extras", {}).get(".")
            entries[name] = Entry("directory", own["mode"], tree, layout, reason, extras=extras)
        return entries

    def find(self, path: str) -> Entry | None:
        entry: Entry | None = self.top
        for name in filter(None, path.split("/")):
            if entry and entry.kind == "unknown":
                break
            entry = self.children(entry).get(name)
        return entry

    def are_same(self, a: Entry | None, b: Entry | None) -> bool:
        if not a or not b or a[:-1] == b[:-1]:
            return bool(a) == bool(b)
        # Format 1 stored a large file whole.
        if not (
            a.kind == b.kind == "file" and a.mode == b.mode and bool(a.chunks) != bool(b.chunks)
        ):
            return False
        import hashlib

        digests = hashlib.sha256(), hashlib.sha256()
        try:
            for digest, entry in zip(digests, (a, b), strict=True):
                for block in entry.blocks(self._objects):
                    digest.update(block)
        except DamagedObject:
            return False
        return digests[0].digest() == digests[1].digest()

    def _attributes(self, layouts: dict[str, tuple[int, str]]) -> dict:
        if ATTRIBUTES not in layouts:
            return {"mode": USUAL_DIRECTORY_MODE, "modes": {}, "left_out": {}}
        return quickjson.loads(self._objects.read(layouts[ATTRIBUTES][1]).decode())


def compare(old: Contents, new: Contents, alike: list[str] | None = None) -> Iterator[PathChange]:
    """Each path that differs, parents first. Equal subtrees are not read.

    `alike` gains the files that differ only in how they are stored.
    """

    def walk(
        prefix: str, before: Entry | None, after: Entry | None, in_left_out: tuple[bool, bool]
    ) -> Iterator[PathChange]:
        old_entries, new_entries = old.children(before), new.children(after)
        for name in sorted(old_entries.keys() | new_entries.keys()):
            path = prefix + name
            # In a directory that was left out, a missing name may well have existed.
            a = old_entries.get(name) or _absent(path, old, in_left_out[0])
            b = new_entries.get(name) or _absent(path, new, in_left_out[1])
            if old.are_same(a, b):
                if alike is not None and a and b and a.chunks != b.chunks:
                    alike.append(path)
                continue
            if not (a and b and a.kind == b.kind == "directory" and a.mode == b.mode):
                yield PathChange(path, a, b)
            if any(entry and entry.kind == "directory" for entry in (a, b)):
                yield from walk(
                    f"{path}/",
                    a,
                    b,
                    (_is_left_out(a, in_left_out[0]), _is_left_out(b, in_left_out[1])),
                )

    return walk("", old.top, new.top, (False, False))


def _absent(path: str, contents: Contents, in_left_out: bool) -> Entry | None:
    return UNKNOWN if in_left_out and path not in contents.kept else None


def _is_left_out(entry: Entry | None, inherited: bool) -> bool:
    if entry is None or entry.kind in ("file", "link"):
        return False
    return inherited or entry.kind == "unknown" or bool(entry.left_out)
