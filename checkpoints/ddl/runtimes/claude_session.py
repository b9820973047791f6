"""Turns a checkpoint's conversation into a new Claude Code session."""

import shutil
import uuid
from pathlib import Path

from checkpoints.ddl.runtimes import claude, claude_launch, claude_transcript, command_line
from checkpoints.ddl.runtimes.sessions import Conversation


class Session(Conversation):
    def fork(self) -> None:
        live = self.transcript.read_bytes() if self.transcript.is_file() else b""
        entries = claude_transcript.cut(self.stored(), live, self.snapshot.details.get("call", ""))
        if not claude_transcript.has_messages(entries):
            raise self.nothing_saved()
        self.session = str(uuid.uuid4())
        self._history = Path(claude.history_directory(str(self.transcript), self.session))
        history = self.store.attached_files(self.snapshot.id, claude.FILE_HISTORY)
        self.files = {self._history / name: content for name, content in history.items()}
        copy = self.transcript.with_name(f"{self.session}.jsonl")
        self.files[copy] = claude_transcript.render(entries, self.session)

    def resume_arguments(self, extra: list[str], headless: bool) -> list[str]:
        claude_launch.take_settings(extra, self.run.state.root)  # Raises for a mistake in them.
        mode = self.run.headless if headless else []
        mode = command_line.unless_given(mode, extra, claude_launch.HEADLESS)
        return [*self.run.repeated, *mode, "--resume", self.session, *extra]

    def discard(self) -> None:
        super().discard()
        shutil.rmtree(self._history, ignore_errors=True)
