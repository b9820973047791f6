"""The conversation that a checkpoint holds, and the new session that a rewind makes of it."""

import contextlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from checkpoints.ddl import runtimes
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runs import Launch, load_run
from checkpoints.ddl.state import State
from checkpoints.store import Snapshot, Store

Record = dict[str, Any]


def has_conversation(snapshot: Snapshot) -> bool:
    transcript = snapshot.details.get("transcript", "")
    return "conversation" in snapshot.details or os.path.isfile(transcript)


class Conversation(ABC):
    """Resumes one agent from a checkpoint in a new session. The original is not touched."""

    def __init__(self, store: Store, snapshot: Snapshot, run: Launch) -> None:
        self.store = store
        self.snapshot = snapshot
        self.run = run
        self.transcript = Path(snapshot.details["transcript"])
        self.session = ""  # The new session's id, which `fork` sets.
        self.files: dict[Path, bytes] = {}

    @abstractmethod
    def fork(self) -> None:
        """Set `session` and `files` to a copy that ends before the call. Writes nothing."""

    @abstractmethod
    def resume_arguments(self, extra: list[str], headless: bool) -> list[str]:
        """The arguments that resume the new session. `extra` is what the user added."""

    def present(self) -> tuple[dict[str, str], dict[str, str]]:
        """The details and attachments that keep the session as it stands now."""
        earlier = self.snapshot.details
        payload = {"session_id": earlier["session"], "transcript_path": str(self.transcript)}
        details, attach = runtimes.load(earlier["agent"]).read_session(payload)
        return details | {"agent": earlier["agent"], "run": self.run.id}, attach

    def write(self) -> None:
        for path, content in self.files.items():
            write_private(path, content)

    def discard(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)

    def own_file(self, name: str) -> Path:
        """A place in ddl's state for a file that expires with the checkpoint."""
        return Path(self.run.state.recovered_directory, f"{self.snapshot.id}-{name}")

    def stored(self) -> bytes:
        return self.store.attached_file(self.snapshot.id, runtimes.TRANSCRIPT)

    def nothing_saved(self) -> DdlError:
        return DdlError(
            f"The agent had saved no conversation by checkpoint {self.snapshot.id}: "
            f"`ddl restore {self.snapshot.id}` brings back its files."
        )


def conversation_of(state: State, store: Store, snapshot: Snapshot) -> Conversation:
    agent = snapshot.details["agent"]
    run = load_run(state, snapshot.details.get("run", ""), agent)
    return runtimes.module(f"{agent}.session").Session(store, snapshot, run)


def parse_lines(transcript: bytes) -> list[Record]:
    records = []
    for line in transcript.split(b"\n"):  # Not `splitlines`: text may hold other line breaks.
        with contextlib.suppress(ValueError):  # The last line may be half-written.
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict)]


def render_lines(records: Iterable[Record]) -> bytes:
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in records)
    return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_bytes(content)
