"""Starts a process for a background job when it is due, so that the pool never waits for it."""

import time
from collections.abc import Callable
from datetime import datetime
from multiprocessing.process import BaseProcess

from django.utils import timezone

from agents.engine.messaging import wake

_POLL_SECONDS = 30


class JobLauncher:
    """Asks when its job is due each time that a task changes, and otherwise only rarely."""

    def __init__(
        self, start: Callable[[], BaseProcess], next_due: Callable[[], datetime | None]
    ) -> None:
        self._next_due = next_due
        self._start = start
        self._changes = wake.Listener(wake.EVENTS)
        self._due: datetime | None = None
        self._next_poll = 0.0
        self._not_before = 0.0
        self.process: BaseProcess | None = None

    def start_if_due(self) -> None:
        now = time.monotonic()
        if self._changes.wait(0):
            self._next_poll = 0
        if self.process:
            if self.process.is_alive():
                return
            if self.process.exitcode:  # A job that crashes must not be restarted every second.
                self._not_before = now + _POLL_SECONDS
            self.process, self._next_poll = None, 0
        if now >= self._next_poll:
            self._due = self._next_due()
            self._next_poll = now + _POLL_SECONDS
        if self._due and self._due <= timezone.now() and now >= self._not_before:
            self.process = self._start()

    def close(self) -> None:
        self._changes.close()
