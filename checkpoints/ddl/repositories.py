"""Keeps a copy of each `.git` that a command is about to delete, and offers it after a restore."""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from checkpoints.ddl import hazards
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import CommandHeld
from checkpoints.ddl.state import State
from checkpoints.ddl.text import note
from checkpoints.store import Exclusions, Snapshot, Store

LINK = "link"  # Starts the name of the attachment for a `.git` that is a file.
_MAY_REACH_ONE = re.compile(r"\s--?\w*r|\.git\b", re.IGNORECASE)
_CLEANS_NESTED = re.compile(r"git clean\b[^;&|\n]*?\s-(\w*f\w*f|[\w-]*f[^;&|\n]*\s-[\w-]*f)")
_FINDS_ALL = re.compile(r"""-name\s+["']?\.git["'*]*\s(?!\s*-prune\s+-o)""")


def copies_before(
    command: str, cwd: str, state: State, config: Config
) -> tuple[dict[str, str], dict[str, str]]:
    """The details and attachments that keep each `.git` that a command names for removal."""
    if not _MAY_REACH_ONE.search(command) and not _CLEANS_NESTED.search(command):
        return {}, {}
    at_risk = sorted(_find(state.root, config.exclusions))
    if not _FINDS_ALL.search(command):
        named = hazards.removed(command, cwd, [f"{path}/objects" for path in at_risk])
        nested = set(at_risk) - {f"{state.root}/.git"} if _CLEANS_NESTED.search(command) else set()
        at_risk = sorted(nested.union(map(os.path.dirname, named)))
    if not at_risk:
        return {}, {}
    files = {os.path.relpath(path, state.root): _files(path) for path in at_risk}
    size = sum(status.st_size for each in files.values() for status in each.values())
    if size > config.exclusions.max_large_bytes:
        raise CommandHeld(
            f"It would delete the history in {', '.join(files)}, which is too large to copy "
            'first. Ask the user to run it, or to raise "max_large_total_mb" with '
            "`ddl config edit`."
        )
    attach = {f"{'git' if os.path.isdir(p) else LINK}-{n}": p for n, p in enumerate(at_risk)}
    copies = list(zip(attach, files, map(_newest_object, files.values()), strict=True))
    return {"repositories": json.dumps(copies)}, attach


def _find(root: str, exclusions: Exclusions) -> Iterator[str]:
    """Each git directory, and each file that links a submodule or a worktree to one."""
    for folder, folders, names in os.walk(root):
        if (".git" in folders or ".git" in names) and not os.path.islink(f"{folder}/.git"):
            yield f"{folder}/.git"
        prefix = f"{folder}/".removeprefix(f"{root}/")
        folders[:] = [n for n in folders if n != ".git" and not exclusions.covers(prefix + n, n)]


def _files(directory: str) -> dict[str, os.stat_result]:
    found = {}
    for folder, _, names in os.walk(directory):
        for path in (f"{folder}/{name}" for name in names):
            with contextlib.suppress(FileNotFoundError):  # Git may be at work.
                found[path.removeprefix(f"{directory}/")] = os.lstat(path)
    return found


def _newest_object(files: dict[str, os.stat_result]) -> str:
    """The newest object's path. A repository that replaces this one will lack that file."""
    objects = [name for name in files if re.fullmatch(r"objects/(../\w+|pack/.*\.pack)", name)]
    return max(objects, key=lambda name: files[name].st_mtime_ns, default="")


def lost_since(snapshot: Snapshot, root: str) -> dict[str, str]:
    """Each `.git` that the snapshot copied and that is gone or replaced, with its attachment."""
    copies = json.loads(snapshot.details.get("repositories", "[]"))
    return {path: name for name, path, proof in copies if not Path(root, path, proof).exists()}


def offer_copies(state: State, store: Store, target: Snapshot) -> None:
    """Write out the repositories deleted since `target`. Moving them back is left to the user."""
    since = [snapshot for snapshot in store.snapshots() if snapshot.created >= target.created]
    # Of a repository that was deleted twice, the oldest copy is the one that `target` knew.
    lost = {p: (s.id, name) for s in since for p, name in lost_since(s, state.root).items()}
    for path, (snapshot_id, attachment) in lost.items():
        place = f"{state.root}/{path}"
        if not os.path.isdir(os.path.dirname(place)):
            continue
        copy = f"{state.recovered_directory}/{snapshot_id}-{attachment}"
        _write_out(store, snapshot_id, attachment, copy)
        moves = [["mv", copy, place]]
        if is_replaced := os.path.lexists(place):
            moves.insert(0, ["mv", place, f"{place}-replaced-{snapshot_id}"])
        what = "replaced" if is_replaced else "deleted"
        note(f"{path} was {what}. To bring it back: {' && '.join(map(shlex.join, moves))}")


def _write_out(store: Store, snapshot_id: str, attachment: str, copy: str) -> None:
    if attachment.startswith(LINK):
        os.makedirs(os.path.dirname(copy), 0o700, exist_ok=True)
        Path(copy).write_bytes(store.attached_file(snapshot_id, attachment))
        return
    store.unpack_attached(snapshot_id, attachment, copy)
    for folder in ("objects", "refs"):  # Git needs them, even if they are empty.
        os.makedirs(f"{copy}/{folder}", exist_ok=True)
