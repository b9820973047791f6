"""Takes the checkpoint that the rules ask for before a tool call or a command."""

from __future__ import annotations

import os

from checkpoints.ddl import handover, retention
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import CommandHeld
from checkpoints.ddl.rules import any_matches
from checkpoints.ddl.text import first_few, shorten
from checkpoints.store import Snapshot
from checkpoints.store.exclusions import HOLDS_COMMANDS, TOO_DEEP, UNREADABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import ToolCall
    from checkpoints.ddl.state import State

LABEL_WIDTH = 300


def checkpoint_before(
    call: ToolCall,
    state: State,
    cwd: str,
    details: dict[str, str],
    attach: dict[str, str] | None = None,
) -> Snapshot | None:
    config = Config(state.config_file)
    named = [os.path.join(cwd, os.path.expanduser(path)) for path in call.paths]
    targets = [os.path.realpath(path) for path in named]  # Where the edits will land.
    inside = [path for path in map(state.relative, targets) if path and path != "."]
    # A rule may name a link as well as the file behind it.
    as_named = filter(None, (state.relative(os.path.normpath(path)) for path in named))
    if not any_matches(config.rules, call, [*inside, *targets, *as_named]):
        return None
    subject = call.command or " ".join(inside or targets)
    label = shorten(f"before {call.tool} {subject}".strip(), LABEL_WIDTH)
    details, attach = details | {"tool": call.tool}, attach or {}
    if _may_delete_a_repository(call.command):
        from checkpoints.ddl.repositories import copies_before

        more_details, copies = copies_before(call.command, cwd, state, config)
        details, attach = details | more_details, attach | copies
    snapshot = checkpoint(state, config, label=label, always=inside, details=details, attach=attach)
    if state.watch and any(words in call.command for words in ("ln ", "link", "cp -")):
        state.watch.mark_all_dirty()  # A new hard link outside the root raises no event.
    _hold_if_destructive(call.command, cwd, state, snapshot)
    return snapshot


def checkpoint(state: State, config: Config, may_fork: bool = True, **arguments: Any) -> Snapshot:
    """Take a checkpoint, through `ddl run` if it is watching. `arguments` are the store's."""
    if not state.watch and (reply := handover.ask(state.directory, "snapshot", arguments)):
        snapshot = Snapshot(**reply)
    else:
        snapshot = state.store(config.exclusions, may_fork).snapshot(**arguments)
    retention.start_if_due(state)
    return snapshot


def _may_delete_a_repository(command: str) -> bool:
    """A quick test of the text, so that most commands need not load the shell parser."""
    return "git clean" in command or ("rm " in command and (" -" in command or ".git" in command))


def _hold_if_destructive(command: str, cwd: str, state: State, snapshot: Snapshot) -> None:
    def left_out_as(*reasons: str) -> dict[str, str]:
        gaps = snapshot.left_out.items() if command else ()
        return {f"{state.root}/{path}": f"{path} ({why})" for path, why in gaps if why in reasons}

    large, unread = left_out_as(*HOLDS_COMMANDS), left_out_as(UNREADABLE, TOO_DEEP)
    if not large and not unread:
        return
    from checkpoints.ddl import hazards

    if paths := hazards.endangered(command, cwd, list(large)):
        names = first_few([large[path] for path in paths])
        raise CommandHeld(
            f"It may destroy {names}, of which checkpoints hold "
            'no copy. Ask the user to run it, or with `ddl config edit` to raise "max_file_mb" '
            'and "max_large_total_mb", or to name the file in "exclude" if it may be lost.'
        )
    if paths := hazards.removed(command, cwd, list(unread)):
        names = first_few([unread[path] for path in paths])
        raise CommandHeld(
            f"It would delete {names}, of which checkpoints hold no copy. "
            "Make it readable first, or ask the user to run the command."
        )
