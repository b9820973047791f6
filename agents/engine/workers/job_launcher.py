"""Starts a process for notifications or forges when work is due, so that the pool never waits."""

import time
from collections.abc import Callable
from datetime import datetime
from multiprocessing.process import BaseProcess

from django.utils import timezone

from agents.engine.messaging import wake
from agents.features.notifications.jobs import next_due

_UNPROMPTED_LOOK_SECONDS = 30


class JobLauncher:
    """While no task changes, it asks the database only now and then."""

    def __init__(
        self, start: Callable[[], BaseProcess], when: Callable[[], datetime | None] = next_due
    ) -> None:
        self._when = when
        self._start = start
        self._changes = wake.Listener(wake.EVENTS)
        self._due: datetime | None = None
        self._next_look = 0.0
        self._not_before = 0.0
        self.process: BaseProcess | None = None

    def tend(self) -> None:
        now = time.monotonic()
        if self._changes.wait(0):
            self._next_look = 0
        if self.process:
            if self.process.is_alive():
                return
            if self.process.exitcode:  # One that cannot work must not be started each second.
                self._not_before = now + _UNPROMPTED_LOOK_SECONDS
            self.process, self._next_look = None, 0
        if now >= self._next_look:
            self._due = self._when()
            self._next_look = now + _UNPROMPTED_LOOK_SECONDS
        if self._due and self._due <= timezone.now() and now >= self._not_before:
            self.process = self._start()

    def close(self) -> None:
        self._changes.close()
