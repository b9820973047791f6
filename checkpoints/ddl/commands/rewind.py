"""`ddl rewind`."""

import os
import shlex

from checkpoints.ddl import history, runs
from checkpoints.ddl.commands import launch, recover
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runtimes import claude_launch, claude_session, sessions
from checkpoints.ddl.state import State
from checkpoints.ddl.text import say
from checkpoints.store import Snapshot


def rewind(prefix: str, resume: bool, extra: list[str]) -> int:
    state = State.find()
    config = Config(state.config_file)
    store = state.store(config.exclusions)
    target = history.resolve(store, prefix)
    if not sessions.has_conversation(target):
        raise DdlError(
            f"Checkpoint {target.id} cannot be rewound, because it holds no Claude Code "
            f"conversation: `ddl restore {target.id}` brings back its files."
        )
    snapshots = store.snapshots()
    latest = next(filter(sessions.has_conversation, snapshots))
    claude_runs = {
        s.details.get("run", "") for s in snapshots if s.details.get("agent") == "claude"
    }
    if any(runs.is_running(state, run) for run in claude_runs):
        raise DdlError("The agent is still running and would go on editing: quit it, then rewind.")
    program, arguments = runs.recall(state, target.details.get("run", ""))
    if not os.access(program, os.X_OK):
        program = launch.find_program("claude", state) if resume else "claude"
    if resume:
        claude_launch.take_settings(extra, state.root)  # A mistake must show before files change.

    fork = claude_session.Fork(store, target)
    details, attach = claude_session.present_session(latest)

    def announce(undo: Snapshot) -> None:
        command = "rewind" if sessions.has_conversation(undo) else "restore"
        say(f"Checkpointed the present. To undo: ddl {command} {undo.id}")

    try:
        fork.write()
        result = store.restore(
            target.id,
            label=f"before rewinding to {target.id}",
            details=details | {"trigger": "rewind"},
            attach=attach,
            announce=announce,
        )
    except BaseException:
        fork.discard()
        raise
    fork.write()  # Again: if Claude keeps its sessions in the workspace, the restore removed it.
    recover.report(result, target, [], dry_run=False)
    say(f"Session {target.details['session']} goes on from there as {fork.session}.")
    arguments = [*arguments, "--resume", fork.session, *extra]
    if resume:
        say(f"Resuming: {shlex.join([program, *arguments])}")
        return launch.run_agent(state, "claude", program, arguments)
    say(f"To resume: {shlex.join(['ddl', 'run', '--agent', 'claude', '--', program, *arguments])}")
    return 0
