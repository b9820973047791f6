"""The branch and commit that a workspace's repository is on. It is only ever read."""

from __future__ import annotations

import os

from checkpoints.store.files import open_regular
from checkpoints.store.tracked import repository_of

BRANCHES = "refs/heads/"


def read_head(workspace: str) -> dict[str, str]:
    """Read HEAD. "branch" is empty if it is detached, and "head" before the first commit.

    Outside a repository there is neither key. Running git would make a hook a third slower.
    """
    _, directory = repository_of(f"{workspace}/")
    if not directory or not (head := _read(f"{directory}/HEAD")):
        return {}
    if not head.startswith("ref:"):
        return {"branch": "", "head": _commit(head)}
    ref = head.removeprefix("ref:").strip()
    shared = os.path.join(directory, _read(f"{directory}/commondir"))  # Of a linked worktree.
    if os.path.isdir(f"{shared}/reftable"):
        from checkpoints.store.git import ask_for_head

        ref, commit = ask_for_head(directory)
    elif not (commit := _read(f"{shared}/{ref}")):
        before, found, _ = f"{_read(f'{shared}/packed-refs')}\n".partition(f" {ref}\n")
        commit = before.rpartition("\n")[2] if found else ""
    return {"branch": ref.removeprefix(BRANCHES), "head": _commit(commit)}


def _commit(text: str) -> str:
    return text if len(text) in (40, 64) and not text.strip("0123456789abcdef") else ""


def _read(path: str) -> str:
    try:
        with open(open_regular(path)[0], "rb") as file:
            return os.fsdecode(file.read()).strip()
    except (OSError, ValueError):
        return ""
