"""`ddl restore` and `undo`."""

import os
from collections.abc import Iterator

from checkpoints.ddl import history, repositories
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.report import report
from checkpoints.ddl.state import State
from checkpoints.ddl.text import say
from checkpoints.store import Snapshot, Store
from checkpoints.store.exclusions import SPECIAL
from checkpoints.store.flushing import flush_file_system
from checkpoints.store.restore import RestoreResult


def restore(prefix: str, paths: list[str], dry_run: bool) -> int:
    state = State.find()
    store = state.store(Config(state.config_file).exclusions)
    target = history.resolve(store, prefix)
    chosen = state.workspace_paths(paths)
    result = store.restore(
        target.id, chosen, dry_run=dry_run, details={"trigger": "restore"}, announce=_announce
    )
    flush_and_report(state, store, result, target, chosen, dry_run)
    return 1 if result.held else 0


def undo(dry_run: bool) -> int:
    state = State.find()
    store = state.store(Config(state.config_file).exclusions)
    if not dry_run:
        os.makedirs(state.root, exist_ok=True)  # The agent may have deleted it.
    for target, was_undone in _before_changes(store):
        label = f"before undoing to {target.id}"
        details = {"trigger": "undo", "undone_to": target.id}
        result = store.restore(target.id, dry_run=dry_run, label=label, details=details)
        # What ddl cannot put back is reported once, and the next undo goes past it.
        is_lost = result.held or result.missing or repositories.lost_since(target, state.root)
        if result.changes or (is_lost and not was_undone):
            if result.undo:
                say(f"Checkpointed the present. To redo: ddl restore {result.undo.id}")
            elif not dry_run:
                store.snapshot(label, details=details)
            flush_and_report(state, store, result, target, [], dry_run)
            return 1 if result.held else 0
        if result.undo:  # All that differed was a folder that cannot be removed.
            store.forget([result.undo.id])
    raise DdlError("Nothing to undo: no checkpoint comes before a change that is still there.")


def flush_and_report(
    state: State,
    store: Store,
    result: RestoreResult,
    target: Snapshot,
    chosen: list[str],
    dry_run: bool,
) -> None:
    """Make a restore safe from a power cut, and then report it."""
    if result.changes and not dry_run:
        flush_file_system(state.root)
    report(result, target, chosen, dry_run)
    if not dry_run:
        repositories.offer_copies(state, store, target)


def _announce(present: Snapshot) -> None:
    say(f"Checkpointed the present. To undo: ddl restore {present.id}")


def _before_changes(store: Store) -> Iterator[tuple[Snapshot, bool]]:
    """The checkpoints after which something changed, newest first, without what was undone.

    With each comes whether an undo has already gone back to it.
    """
    later: Snapshot | None = None
    skip_to = ""
    for snapshot in _without_mid_action(store.snapshots()):
        if skip_to and snapshot.id != skip_to:
            continue
        was_undone = bool(skip_to)
        if skip_to := snapshot.details.get("undone_to", ""):
            continue
        changes = store.changes(snapshot.id, later.id if later else None)
        if changes or _lost_between(snapshot, later, store.workspace):
            yield snapshot, was_undone
        later = snapshot


def _without_mid_action(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Drop the watcher's checkpoints in runs with a live hook: they may be in mid-action."""
    kept, hooked_runs = [], set()
    for snapshot in reversed(snapshots):
        trigger, run = snapshot.details.get("trigger"), snapshot.details.get("run")
        if trigger == "hook":
            hooked_runs.add(run)
        if trigger != "changes" or run not in hooked_runs:
            kept.append(snapshot)
    return kept[::-1]


def _lost_between(snapshot: Snapshot, later: Snapshot | None, root: str) -> bool:
    """Whether a left-out file or a `.git` was deleted after `snapshot`. No diff shows that."""
    went = snapshot.left_out.keys() - (later.left_out if later else {})
    paths = (f"{root}/{path}" for path in went if snapshot.left_out[path] != SPECIAL)
    return not all(map(os.path.lexists, paths)) or bool(repositories.lost_since(snapshot, root))
