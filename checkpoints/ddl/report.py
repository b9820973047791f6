"""Says what a restore did, and all that it could not do."""

from checkpoints.ddl import git_state, history
from checkpoints.ddl.text import count, first_few, note, say
from checkpoints.store import Snapshot, processes
from checkpoints.store.capture import relative_paths
from checkpoints.store.exclusions import IRREPLACEABLE
from checkpoints.store.files import is_within
from checkpoints.store.restore import RestoreResult

VERBS = {"added": "create", "deleted": "remove", "modified": "revert"}
LISTED_CHANGES = 20
LISTED_NAMES = 8
BUILT = (".o", ".obj", ".a", ".so", ".dylib", ".class", ".tsbuildinfo")


def report(result: RestoreResult, target: Snapshot, chosen: list[str], dry_run: bool) -> None:
    changes = history.without_implied_directories(result.changes)
    listed = changes if dry_run else changes[:LISTED_CHANGES]
    for change in listed:
        say(f"  {VERBS[change.status]}  {history.shown_path(change)}")
    if len(listed) < len(changes):
        say(f"  and {len(changes) - len(listed)} more")
    missing = sorted({*result.missing, *_never_copied(target, chosen)})
    if not changes and result.held:
        say("Nothing was restored.")
    elif not changes and (missing or result.left_alone):
        say(f"Nothing to restore: the files that {target.id} holds already match.")
    elif not changes:
        say(f"Nothing to restore: the files already match {target.id}.")
    elif dry_run:
        say(f"Would restore {count(len(changes), 'path')}. Nothing was changed.")
    else:
        say(f"Restored {count(len(changes), 'path')} to {target.id} ({target.label}).")
    _name("Left in place, because checkpoints hold no copy", result.left_alone)
    _name("Not brought back, because the checkpoint left them out", missing)
    _name("Left as they are, since restoring only part of a database would damage it", result.held)
    for path, aside in result.moved_aside.items():
        note(f"{path} was in the way and checkpoints hold no copy of it, so it is now {aside}.")
    if not dry_run:
        _name_side_effects(result)
    moved = [] if chosen else git_state.head_lines(target, result.workspace)
    for line in moved:
        say(line)
    if not moved and not dry_run:
        staged = git_state.still_staged(result.changes, result.workspace)
        _name("Git still has the undone version staged, until you `git add` these", staged)


def _name(what: str, paths: list[str]) -> None:
    if paths:
        note(f"{what}: {first_few(paths, LISTED_NAMES)}")


def _name_side_effects(result: RestoreResult) -> None:
    by_effect: dict[str, list[str]] = {}
    for path, effects in result.side_effects.items():
        for effect in effects:
            by_effect.setdefault(f"Restored, but {effect}", []).append(path)
    replaced = {change.path for change in result.changes if change.old}
    for path, program in sorted(processes.holders_of_replaced(result.workspace, replaced).items()):
        by_effect.setdefault(f"Restart {program}, which still uses the former", []).append(path)
    for effect, paths in by_effect.items():
        _name(effect, paths)
    built = [change.path for change in result.changes if change.new and change.path.endswith(BUILT)]
    _name("Rebuild from clean, as these now look newer than their sources", built)


def _never_copied(target: Snapshot, chosen: list[str]) -> list[str]:
    """The paths that the checkpoint left out and no tool can regenerate: they may be lost."""
    places = set(relative_paths(chosen or ["."]))
    return [
        p
        for p, reason in target.left_out.items()
        if reason in IRREPLACEABLE and is_within(p, places)
    ]
