"""Turns a checkpoint's conversation into a new Claude Code session."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from checkpoints.ddl.runtimes import TRANSCRIPT, claude, command_line
from checkpoints.ddl.runtimes.claude import launch, transcript
from checkpoints.ddl.runtimes.sessions import Conversation
from checkpoints.store import StoreError


class Session(Conversation):
    def fork(self) -> None:
        call_id, time = self.snapshot.details.get("call", ""), self.snapshot.created
        entries = transcript.caught_up(self.stored(), self._later_copies(), call_id, time)
        entries = transcript.cut(entries, call_id)
        if not transcript.has_messages(entries):
            raise self.nothing_saved()
        self.session = str(uuid.uuid4())
        self._history = Path(claude.history_directory(str(self.transcript), self.session))
        history = self.store.attached_files(self.snapshot.id, claude.FILE_HISTORY)
        self.files = {self._history / name: content for name, content in history.items()}
        copy = self.transcript.with_name(f"{self.session}.jsonl")
        self.files[copy] = transcript.render(entries, self.session)

    def resume_arguments(self, extra: list[str], headless: bool) -> list[str]:
        launch.take_settings(extra, self.run.state.root)  # Raises for a mistake in them.
        mode = self.run.headless if headless else []
        mode = command_line.unless_given(mode, extra, launch.HEADLESS)
        return [*self.run.repeated, *mode, "--resume", self.session, *extra]

    def discard(self) -> None:
        super().discard()
        shutil.rmtree(self._history, ignore_errors=True)

    def _later_copies(self) -> Iterator[bytes]:
        """The transcript as it is now, then as later checkpoints hold it: Claude may delete it."""
        if self.transcript.is_file():
            yield self.transcript.read_bytes()
        for other in reversed(self.store.snapshots()):
            is_later = other.created > self.snapshot.created
            if is_later and other.details.get("transcript") == str(self.transcript):
                with contextlib.suppress(StoreError):  # Damage there must not stop this rewind.
                    yield self.store.attached_file(other.id, TRANSCRIPT)
