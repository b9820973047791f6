"""Wakes other processes of this installation, through one named pipe for each listener.

A wake-up carries no facts and may be lost: listeners read the database, and also look now and
then unprompted.
"""

import os
import select
import uuid
from contextlib import suppress
from pathlib import Path

from django.conf import settings

STEPS = "steps"
EVENTS = "events"
DRAFTS = "drafts"


def wake(topic: str, subject: int = 0) -> None:
    for pipe in _directory(topic).glob("*.pipe"):
        try:
            descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # Nobody reads it: its process is gone.
            with suppress(OSError):
                pipe.unlink()
            continue
        with suppress(OSError):  # A full pipe will wake its reader as it is.
            os.write(descriptor, b"%d\n" % subject)
        os.close(descriptor)


def anyone_listens(topic: str) -> bool:
    wake(topic)  # Clears away the pipes of the dead.
    return any(_directory(topic).glob("*.pipe"))


class Listener:
    def __init__(self, topic: str) -> None:
        directory = _directory(topic)
        directory.mkdir(parents=True, exist_ok=True)
        # Named only once it is open, or a waker would take it for a dead process's.
        draft = directory / uuid.uuid4().hex
        os.mkfifo(draft, 0o600)
        self._descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        self._pipe = draft.rename(draft.with_suffix(".pipe"))

    def fileno(self) -> int:
        return self._descriptor

    def wait(self, timeout: float) -> set[int]:
        """The subjects of the wake-ups since the last call."""
        if not select.select([self], [], [], timeout)[0]:
            return set()
        return set(map(int, os.read(self._descriptor, 1 << 20).split()))

    def close(self) -> None:
        self._pipe.unlink(missing_ok=True)
        os.close(self._descriptor)


def _directory(topic: str) -> Path:
    return settings.DAEDALUS_HOME / "run" / topic
