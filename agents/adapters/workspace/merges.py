"""Three-way merges of trees, in the private clone."""

import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import join_paths, split_paths

_OURS, _THEIRS = "the new parent", "your change"
_ANY_MARKER = "^(<{7} |>{7} |={7}\r?$)"
_POSITIONS = re.compile(r"^(?:index |@@ ).*\n", re.MULTILINE)


class Merged(NamedTuple):
    tree: str
    conflicts: list[str]  # Paths. In the tree they hold conflict markers, or one side's version.


def merge_trees(clone: PrivateClone, *, base: str, onto: str, change: str) -> Merged:
    """Put what leads from `base` to `change` on `onto`. Each is a tree or a commit."""
    base, onto, change = map(clone.tree_of, (base, onto, change))
    if base in (onto, change):
        return Merged(change if base == onto else onto, [])
    # Not merge-tree, which takes a base of our choice only from git 2.40 on.
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "files")
        files.mkdir()
        run = partial(clone.run_on, files, Path(folder, "index"))
        run("read-tree", "--reset", "-u", onto)
        labels = {f"GITHEAD_{onto}": _OURS, f"GITHEAD_{change}": _THEIRS}
        run("merge-recursive", base, "--", onto, change, variables=labels, accept=(0, 1))
        unmerged = split_paths(run("ls-files", "-z", "--unmerged"))
        if conflicts := sorted({record.partition("\t")[2] for record in unmerged}):
            run("update-index", "-z", "--force-remove", "--stdin", stdin=join_paths(conflicts))
            # All that is now outside the index: git may have written a side under another name.
            left = run("ls-files", "-z", "--others")
            run("update-index", "-z", "--add", "--replace", "--stdin", stdin=left)
        tree = run("write-tree").decode().strip()
    clone.keep(tree)
    return Merged(tree, conflicts)


def adds_conflict_markers(patch: str) -> bool:
    """Whether a patch adds the markers that `merge_trees` writes."""
    return f"\n+<<<<<<< {_OURS}" in patch or f"\n+>>>>>>> {_THEIRS}" in patch


def with_conflict_markers(clone: PrivateClone, tree: str, *sides: str) -> list[str]:
    """The tree's files that hold a marker of `merge_trees`, or more such lines than its sides."""
    labelled = _line_counts(clone, tree, f"^(<{{7}} {_OURS}|>{{7}} {_THEIRS})")
    dividers, *before = (_line_counts(clone, each, _ANY_MARKER) for each in (tree, *sides))
    added = (path for path in dividers if dividers[path] > sum(c.get(path, 0) for c in before))
    return sorted({*labelled, *added})


def _line_counts(clone: PrivateClone, tree: str, pattern: str) -> dict[str, int]:
    found = clone.run("grep", "-z", "-I", "-c", "-E", pattern, tree, accept=(0, 1))
    counts = re.findall(r"\w+:([^\0]*)\0(\d+)\n", os.fsdecode(found))
    return {path: int(count) for path, count in counts}


def is_same_patch(one: str, other: str) -> bool:
    """Whether two patches differ in nothing but line numbers and the ids of their files."""
    return _POSITIONS.sub("", one) == _POSITIONS.sub("", other)
