"""What a restore leaves as it is in git: HEAD, the index, and an unfinished merge or rebase."""

import contextlib
import os
import shlex

from checkpoints.store import Snapshot
from checkpoints.store.contents import PathChange
from checkpoints.store.git import list_staged
from checkpoints.store.head import read_head
from checkpoints.store.tracked import repository_of

# Git writes each of these files when it starts the operation, and removes it at the end.
OPERATIONS = {
    "rebase-merge/onto": "rebase",
    "rebase-apply/onto": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def head_lines(target: Snapshot, root: str) -> list[str]:
    """Lines that say how HEAD has moved since a checkpoint, and how to move it back."""
    then, now = target.details, read_head(root)
    if "head" not in then or "head" not in now:
        return []
    branch, commit = then["branch"], then["head"][:12]
    lines, steps = [], []
    if (branch, then["head"]) != (now["branch"], now["head"]):
        lines = [f"HEAD was {describe(then)}, and is now {describe(now)}. ddl does not change it."]
    if operation := _operation_since(target.created, root):
        lines.append(f"Git is still in a {operation}, and would take these files for its result.")
        steps.append([operation, "--quit"])
    if not lines:
        return []
    if not branch:
        steps.append(["update-ref", "--no-deref", "HEAD", commit])
    elif branch != now["branch"]:
        steps.append(["symbolic-ref", "HEAD", f"refs/heads/{branch}"])
    if commit:
        steps.append(["reset", "-q", commit])
    else:
        steps += [["update-ref", "-d", "HEAD"], ["read-tree", "--empty"]]
    commands = " && ".join(shlex.join(["git", *step]) for step in steps)
    return [*lines, f"To take git back too, keeping these files: {commands}"]


def still_staged(changes: list[PathChange], root: str) -> list[str]:
    """The restored files whose undone version the next commit would take from the index."""
    top, directory = repository_of(f"{root}/")
    staged = list_staged(directory, top) if directory and changes else {}
    prefix = f"{root}/".removeprefix(f"{top}/")
    return [
        change.path
        for change in changes
        if staged.get(prefix + change.path) == (change.old.object_id if change.old else "")
    ]


def _operation_since(moment: float, root: str) -> str:
    directory = repository_of(f"{root}/")[1]
    for name, operation in OPERATIONS.items():
        with contextlib.suppress(OSError):
            if os.path.getmtime(f"{directory}/{name}") > moment:
                return operation
    return ""


def describe(head: dict[str, str]) -> str:
    where = f"on {head['branch']}" if head["branch"] else "detached"
    return f"{where} at {head['head'][:12]}" if head["head"] else f"{where} with no commit"
