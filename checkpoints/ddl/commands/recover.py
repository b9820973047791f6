"""`ddl restore`."""

import os

from checkpoints.ddl import history
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.state import State, working_directory
from checkpoints.ddl.text import count, note, say, some
from checkpoints.store import Snapshot
from checkpoints.store.capture import is_within, relative_paths
from checkpoints.store.exclusions import TOO_DEEP, TOO_LARGE, UNREADABLE
from checkpoints.store.restore import Restored

VERBS = {"added": "create", "deleted": "remove", "modified": "revert"}
LISTED_CHANGES = 20


def restore(prefix: str, paths: list[str], dry_run: bool) -> int:
    state = State.find()
    store = state.store(Config(state.config_file).exclusions)
    target = history.resolve(store, prefix)
    chosen = workspace_paths(state, paths)
    result = store.restore(
        target.id,
        chosen,
        dry_run=dry_run,
        details={"trigger": "restore"},
        announce=lambda undo: say(f"Checkpointed the present. To undo: ddl restore {undo.id}"),
    )
    report(result, target, chosen, dry_run)
    return 0


def workspace_paths(state: State, paths: list[str]) -> list[str]:
    """Paths as typed in the current directory, made relative to the root."""
    found = []
    for path in paths:
        absolute = os.path.normpath(os.path.join(working_directory(), path))
        # A link inside the workspace is taken as it is: it may stand where a directory was.
        relative = state.relative(absolute) or state.relative(os.path.realpath(absolute))
        if not path or relative is None:
            raise DdlError(f"{path!r} is not a path inside {state.root}: name one that is.")
        found.append(relative)
    return found


def report(result: Restored, target: Snapshot, chosen: list[str], dry_run: bool) -> None:
    changes = history.without_implied(result.changes)
    listed = changes if dry_run else changes[:LISTED_CHANGES]
    for change in listed:
        say(f"  {VERBS[change.status]}  {history.shown_path(change)}")
    if len(listed) < len(changes):
        say(f"  and {len(changes) - len(listed)} more")
    missing = sorted({*result.missing, *_never_copied(target, chosen)})
    if not changes and (missing or result.left_alone):
        say(f"Nothing to restore: the files that {target.id} holds already match.")
    elif not changes:
        say(f"Nothing to restore: the files already match {target.id}.")
    elif dry_run:
        say(f"Would restore {count(len(changes), 'path')}. Nothing was changed.")
    else:
        say(f"Restored {count(len(changes), 'path')} to {target.id} ({target.label}).")
    if result.left_alone:
        note(f"Left in place, because checkpoints hold no copy: {some(result.left_alone, 8)}")
    if missing:
        note(f"Not brought back, because the checkpoint left them out: {some(missing, 8)}")
    for path, aside in result.moved_aside.items():
        note(f"{path} was in the way and checkpoints hold no copy of it, so it is now {aside}.")


def _never_copied(target: Snapshot, chosen: list[str]) -> list[str]:
    """What may have changed for good, even if something of that name is still there."""
    places = set(relative_paths(chosen or ["."]))
    return [
        path
        for path, reason in target.left_out.items()
        if reason in (TOO_LARGE, TOO_DEEP, UNREADABLE) and is_within(path, places)
    ]
