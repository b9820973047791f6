"""The layout: what a git tree cannot hold, such as modes, owners, chunks and left-out paths.

It is kept in a second tree of the same shape, which has an entry only for the directories where
there is something to say, so it is shared between snapshots just as the files are.
"""

from __future__ import annotations

import stat

from checkpoints.store import quickjson
from checkpoints.store.objects import EXECUTABLE, FILE, LINK, TREE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store.extras import Extras
    from checkpoints.store.index import Node
    from checkpoints.store.objects import Objects

USUAL_DIRECTORY_MODE = 0o755
ATTRIBUTES = "attributes"
SUBDIRECTORY = "+"  # A prefix, so that no directory's name collides with ATTRIBUTES.
CHUNKS = "="  # The prefix for the tree of a large file's chunks.


def write_directory(
    objects: Objects,
    mode: int,
    files: dict[str, tuple[int, str]],
    children: dict[str, Node],
    left_out: dict[str, str],
    extras: dict[str, Extras],
) -> tuple[str, str]:
    """Store one directory. Returns its tree and its layout, either of which may be ""."""
    entries = []
    modes = {}
    for name, (file_mode, object_id) in files.items():
        if stat.S_ISLNK(file_mode):
            git_mode = LINK
        else:
            git_mode = EXECUTABLE if file_mode & stat.S_IXUSR else FILE
            if file_mode != git_mode:
                modes[name] = stat.S_IMODE(file_mode)
        entries.append((name, git_mode, object_id))
    layouts = []
    left_out = dict(left_out)
    for name, (tree, layout, reason) in children.items():
        if tree:
            entries.append((name, TREE, tree))
        if layout:
            layouts.append((SUBDIRECTORY + name, TREE, layout))
        if reason:
            left_out[name] = reason
    unusual = {}
    for name, values in sorted(extras.items()):
        if "chunks" in values:
            layouts.append((CHUNKS + name, TREE, values["chunks"]))
        if rest := {key: value for key, value in values.items() if key != "chunks"}:
            unusual[name] = rest
    if modes or left_out or unusual or mode != USUAL_DIRECTORY_MODE or not entries:
        attributes = {
            "mode": mode,
            "modes": dict(sorted(modes.items())),
            "left_out": dict(sorted(left_out.items())),
        } | ({"extras": unusual} if unusual else {})
        layouts.append((ATTRIBUTES, FILE, objects.write(quickjson.dumps(attributes).encode())))
    return (
        objects.write_tree(entries) if entries else "",
        objects.write_tree(layouts) if layouts else "",
    )
