"""`ddl log`, `diff` and `gc`."""

import sys

from checkpoints.ddl import history, retention
from checkpoints.ddl.config import MEGABYTE, Config
from checkpoints.ddl.diffs import coloured, stat_lines
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.state import State
from checkpoints.ddl.text import count, note, printable, say, shorten


def log(as_json: bool, plain: bool, limit: int | None) -> int:
    state = State.find()
    try:
        exclusions = Config(state.config_file).exclusions
    except DdlError as error:  # The log must work even with a broken config.
        note(str(error))
        exclusions = None
    in_console = sys.stdin.isatty() and sys.stdout.isatty() and not plain
    rows = history.rows(state.store(exclusions, may_fork=not in_console))[:limit]
    if as_json:
        import json

        print(json.dumps([_as_json(row) for row in rows], indent=2))
    elif not rows:
        note("There are no checkpoints yet: take one with `ddl save`, or use `ddl run -- AGENT`.")
    elif in_console:
        return _open_console(state, rows)
    else:
        for row in rows:
            label = shorten(row.snapshot.label, 100)
            then = f"  [then {row.summary}]" if row.summary else ""
            say(f"{row.snapshot.id}  {row.time:%Y-%m-%d %H:%M:%S}  {row.can:7}  {label}{then}")
    return 0


def diff(a: str | None, b: str | None, paths: list[str], stat: bool) -> int:
    state = State.find()
    store = state.store(Config(state.config_file).exclusions)
    old = history.resolve(store, a).id
    new = None if b is None else history.resolve(store, b).id
    form = ["--numstat", "-z"] if stat else ["-p"]
    patch, changes = store.compare(old, new, state.workspace_paths(paths), form)
    if stat:
        for line in stat_lines(patch):
            say(line)
    elif sys.stdout.isatty():
        from rich.console import Console

        Console().print(coloured(patch), soft_wrap=True, end="")
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.flush()
    for line in [] if paths else history.lines_missing_from_diff(changes):
        note(line)
    return 0


def gc(state_directory: str | None) -> int:
    state = State.at(state_directory) if state_directory else State.find()
    removed, kept, freed = retention.apply(state, Config(state.config_file))
    say(f"Removed {count(removed, 'checkpoint')}, kept {kept}, freed {freed / MEGABYTE:.1f} MB.")
    return 0


def _open_console(state: State, rows: list[history.Row]) -> int:
    from checkpoints.ddl.commands import recover, rewind
    from checkpoints.ddl.console import RecoveryConsole

    console = RecoveryConsole(printable(state.root), rows)
    match console.run():
        case ("restore", snapshot_id):
            return recover.restore(snapshot_id, [], dry_run=False)
        case ("rewind", snapshot_id):
            return rewind.rewind(snapshot_id, resume=True, extra=[])
    return console.return_code or 0


def _as_json(row: history.Row) -> dict[str, object]:
    snapshot = row.snapshot
    return {
        "id": snapshot.id,
        "created": row.time.isoformat(timespec="milliseconds"),
        "label": snapshot.label,
        "trigger": snapshot.details.get("trigger"),
        "tool": snapshot.details.get("tool"),
        "agent": snapshot.details.get("agent"),
        "session_id": snapshot.details.get("session") or None,
        "rewindable": row.can == "rewind",
        "tree": snapshot.tree,
        "changed_next": None
        if row.changes is None
        else [{"path": history.shown_path(c), "status": c.status} for c in row.changes],
        "branch": snapshot.details.get("branch") or None,
        "head": snapshot.details.get("head") or None,
        "left_out": snapshot.left_out,
    }
