"""`ddl rewind`."""

import shlex
import sys

from checkpoints.ddl import history, runs, runtimes
from checkpoints.ddl.commands import launch, recover
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runtimes.sessions import conversation_of, has_conversation
from checkpoints.ddl.state import State
from checkpoints.ddl.text import say
from checkpoints.store import Snapshot


def rewind(prefix: str, resume: bool, extra: list[str]) -> int:
    state = State.find()
    store = state.store(Config(state.config_file).exclusions)
    target = history.resolve(store, prefix)
    if "transcript" not in target.details:
        raise DdlError(
            f"Checkpoint {target.id} cannot be rewound, because it holds no conversation: "
            f"`ddl restore {target.id}` brings back its files."
        )
    if any(run.agent in runtimes.NAMES for run in runs.running(state)):
        raise DdlError("The agent is still running and would go on editing: quit it, then rewind.")

    conversation = conversation_of(state, store, target)
    run = conversation.run
    if resume:
        run.program = launch.find_program(run.program, state)
    conversation.fork()
    # With no prompt to go on with, a person at a terminal gets the agent's own screen.
    headless = bool(run.headless) and (bool(extra) or not sys.stdin.isatty())
    arguments = conversation.resume_arguments(extra, headless)
    latest = next(filter(has_conversation, store.snapshots()), target)
    details, attach = conversation_of(state, store, latest).present()

    def announce(undo: Snapshot) -> None:
        command = "rewind" if has_conversation(undo) else "restore"
        say(f"Checkpointed the present. To undo: ddl {command} {undo.id}")

    try:
        conversation.write()
        result = store.restore(
            target.id,
            label=f"before rewinding to {target.id}",
            details=details | {"trigger": "rewind"},
            attach=attach,
            announce=announce,
        )
    except BaseException:
        conversation.discard()
        raise
    conversation.write()  # Again: the restore removed it if sessions are kept in the workspace.
    recover.flush_and_report(state, store, result, target, [], dry_run=False)
    say(f"Session {target.details['session']} goes on from there as {conversation.session}.")
    command = [run.program, *arguments]
    if resume:
        say(f"Resuming: {shlex.join(command)}")
        return launch.run_agent(state, run.agent, run.program, arguments)
    say(f"To resume: {shlex.join(['ddl', 'run', '--agent', run.agent, '--', *command])}")
    return 0
