"""`ddl status`."""

from datetime import datetime

from checkpoints.ddl import git_state, history, runs
from checkpoints.ddl.config import MEGABYTE, Config, only_warns
from checkpoints.ddl.state import State
from checkpoints.ddl.text import count, left_out_lines, say, shorten
from checkpoints.store.exclusions import HOLDS_COMMANDS
from checkpoints.store.head import read_head


def status() -> int:
    state = State.find()
    config = Config(state.config_file)
    store = state.store(config.exclusions)
    _row("Folder", [state.root])
    if head := read_head(state.root):
        _row("HEAD", [git_state.describe(head)])
    _row("Hook", runs.hook_status(state))
    _row("Rules", [" ".join(config.values["checkpointing"]["before"]) or "none"])
    snapshots = store.snapshots()
    if not snapshots:
        _row("Protected", ["nothing yet: take a checkpoint with `ddl save` or `ddl run -- AGENT`"])
        return 0
    latest = snapshots[0]
    changes, left_out, files = store.status(latest.id)
    time = f"{datetime.fromtimestamp(latest.created):%Y-%m-%d %H:%M:%S}"
    _row("Latest", [f"{latest.id}  {time}  {shorten(latest.label, 60)}"])
    _row(
        "Changed since",
        [history.summary(history.without_implied_directories(changes)) or "nothing"],
    )
    _row("Protected", [f"{count(files, 'file')}, with {count(len(snapshots), 'checkpoint')}"])
    gaps = left_out_lines(left_out)
    if not HOLDS_COMMANDS.isdisjoint(left_out.values()):
        limits = config.exclusions
        effect = "gets a warning" if only_warns(state.config_file) else "is held"
        gaps.append(
            f"A command that may destroy such a large file {effect}. The limits are "
            f"{limits.max_file_bytes / MEGABYTE:g} MB each, and "
            f"{limits.max_large_bytes / MEGABYTE:g} MB together."
        )
    _row("Not protected", [*gaps, "Anything outside the folder, and git's branches and stashes"])
    return 0


def _row(name: str, lines: list[str]) -> None:
    for number, line in enumerate(lines):
        say(f"{'' if number else f'{name}:':15}{line}")
