"""Turns a checkpoint's conversation into a new Claude Code session. The old one is not touched."""

import shutil
import uuid
from pathlib import Path

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runtimes import claude, claude_transcript
from checkpoints.store import Snapshot, Store


def present_session(snapshot: Snapshot) -> tuple[dict[str, str], dict[str, str]]:
    """The details and attachments that keep a checkpoint's conversation as it stands now."""
    earlier = snapshot.details
    payload = {"session_id": earlier["session"], "transcript_path": earlier["transcript"]}
    details, attach = claude.read_session(payload)
    return details | {"agent": "claude", "run": earlier.get("run", "")}, attach


class Fork:
    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        """Reads all that is needed, and writes nothing."""
        original = Path(snapshot.details["transcript"])
        self._entries = claude_transcript.cut(
            store.attached_file(snapshot.id, claude.TRANSCRIPT),
            original.read_bytes() if original.is_file() else b"",
            snapshot.details.get("call", ""),
        )
        if not claude_transcript.has_messages(self._entries):
            raise DdlError(
                f"Claude had saved no conversation by checkpoint {snapshot.id}: "
                f"`ddl restore {snapshot.id}` brings back its files."
            )
        self._history = store.attached_files(snapshot.id, claude.FILE_HISTORY)
        self.session = str(uuid.uuid4())
        self._transcript = original.with_name(f"{self.session}.jsonl")
        self._history_directory = Path(claude.history_directory(str(original), self.session))

    def write(self) -> None:
        for name, content in self._history.items():
            _write_private(self._history_directory / name, content)
        _write_private(self._transcript, claude_transcript.render(self._entries, self.session))

    def discard(self) -> None:
        shutil.rmtree(self._history_directory, ignore_errors=True)
        if self._transcript.is_file():
            self._transcript.unlink()


def _write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_bytes(content)
