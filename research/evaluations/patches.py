"""Turns the agents' work into a patch that `git apply` takes."""

import tempfile
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import LARGEST_DIFF_BYTES, DiffTooLarge
from agents.adapters.workspace.git import ISOLATED, git
from agents.text.cleaning import storable

_DIFF = ("diff-tree", "-r", "--patch", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv")
_ALL_BINARY = {"diff.default.binary": "true"}


def patch_between(clone: PrivateClone, old: str, new: str) -> str:
    patch = _diff(clone, old, new, {})
    # JSON cannot carry a Latin-1 file's bytes, but it can carry git's binary form of them.
    return patch if storable(patch) == patch else _diff(clone, old, new, _ALL_BINARY)


def _diff(clone: PrivateClone, old: str, new: str, config: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "patch")
        git(
            clone.changes,
            *(*_DIFF, f"--output={output}", old, new),
            environment=ISOLATED | {"GIT_DIR": str(clone.changes)},
            config={"core.quotePath": "true", **config},
        )
        if output.stat().st_size > LARGEST_DIFF_BYTES:
            raise DiffTooLarge
        return output.read_bytes().decode(errors="surrogateescape")
