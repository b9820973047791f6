"""Reading and replacing single files of a tree, with no workspace."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from agents.adapters.files.text import Document, TextEdit, decode, plain_newlines
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import join_paths, split_paths
from agents.adapters.workspace.overlays import ChangedEntry, overlay, read_blob

_REGULAR = ("100644", "100755")


def document_in(clone: PrivateClone, tree: str, path: str) -> Document | None:
    """The tree's text file at that path. None if it is missing, binary, a link or over 1 MB."""
    mode, blob = _entry(clone, tree, path)
    data = read_blob(clone, blob) if mode in _REGULAR else None
    return None if data is None else decode(data, path)


def with_text(document: Document, text: str) -> bytes:
    """The file with new text, in its own encoding and line endings."""
    return document.changed([TextEdit(0, len(document.text), plain_newlines(text))]).to_bytes()


def with_files(clone: PrivateClone, tree: str, contents: Mapping[str, bytes]) -> str:
    """The tree with new contents for some of its files, which keep their modes."""
    entries = []
    for path, content in contents.items():
        mode, old = _entry(clone, tree, path)
        new = clone.text("hash-object", "-w", "--stdin", stdin=content)
        entries.append(ChangedEntry(path, mode, mode, old, new))
    return overlay(clone, tree, entries)


def ignored_in(clone: PrivateClone, tree: str, paths: Sequence[str]) -> list[str]:
    """Those of the paths that the tree's ignore rules leave out."""
    if not paths:
        return []
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder, "files"), Path(folder, "index")
        place[0].mkdir()
        clone.run_on(*place, "read-tree", tree)
        rules = clone.run_on(*place, "ls-files", "-z", ":(glob)**/.gitignore")
        clone.run_on(*place, "checkout-index", "-z", "--stdin", stdin=rules)
        asked = join_paths([f"./{path}" for path in paths])  # Or a leading ":" would be magic.
        check = ("check-ignore", "-z", "--stdin", "--no-index")
        found = split_paths(clone.run_on(*place, *check, stdin=asked, accept=(0, 1)))
    return [path.removeprefix("./") for path in found]


def _entry(clone: PrivateClone, tree: str, path: str) -> tuple[str, str]:
    """The mode and the object at exactly that path, or two empty strings."""
    if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
        return "", ""
    listed = os.fsdecode(clone.run("ls-tree", "-z", tree, "--", f":(literal){path}"))
    mode, _, blob = listed.partition("\t")[0].split() or ("", "", "")
    return mode, blob
