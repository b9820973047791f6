"""Saving the files and the session of a program that runs, and reading a session back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

from agents.adapters.outside.programs import Program
from agents.adapters.outside.sessions import session_files
from agents.adapters.sandbox.spawned import Process
from agents.harness.environment import TaskEnvironment
from agents.harness.outside.prompt import SavedSession
from agents.harness.outside.record import Record
from checkpoints.store import StoreError

# A program's reports and session files may trail its next model call by a moment.
TRAILING_SECONDS = 3
_RETRY_SECONDS = 0.05


def save_state(
    env: TaskEnvironment,
    program: Program,
    process: Process,
    record: Record,
    session_id: str,
    *,
    hands_in: bool = False,
) -> list[str]:
    """Snapshot the files, and store the calls that led to them. Returns the changed paths.

    The session of that id is saved too, unless a call is under way or its files stay behind.
    """
    has_session = bool(session_id) and (hands_in or not record.open_calls)
    calls = [call.id for call in record.ended_calls]
    deadline = time.monotonic() + TRAILING_SECONDS
    while True:
        with paused(process):
            files = session_files(program, process.home, calls) if has_session else {}
            if files is not None or time.monotonic() > deadline:
                attached = {_flat(name): str(path) for name, path in (files or {}).items()}
                snapshot = env.workspace.snapshot(attach=attached)
                break
        time.sleep(_RETRY_SECONDS)
    changed = env.workspace.changed_paths(env.snapshot, snapshot.id)
    session = SavedSession(program.name, session_id, snapshot.id, list(files)) if files else None
    record.save(snapshot, session, changed=changed, hands_in=hands_in)
    return changed


@contextmanager
def paused(process: Process) -> Iterator[None]:
    """Or the program could swap a file for a link while the host reads it.

    Raises ConnectionError if it has ended, which it is made to if it did not stay paused.
    """
    process.set_paused(True)
    yield
    process.set_paused(False)
    if process.exit_code is not None:
        raise ConnectionError


def files_of(env: TaskEnvironment, session: SavedSession) -> dict[str, bytes]:
    """Empty if retention has freed its snapshot, as it does when no checkpoint names one."""
    with suppress(StoreError):
        read = env.workspace.attached_file
        return {name: read(session.snapshot, _flat(name)) for name in session.files}
    return {}


def _flat(path: str) -> str:
    return quote(path, safe="")
