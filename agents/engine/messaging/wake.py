"""Wakes other processes of this installation: through Redis if it has one, else through pipes.

A wake-up carries no facts and may be lost: listeners read the database, and also look now and
then unprompted.
"""

import os
import selectors
from typing import Protocol

from django.conf import settings

from agents.engine.messaging import pipes

STEPS = "steps"
EVENTS = "events"
DRAFTS = "drafts"
STOPS = "stops"

ANYTHING = -1  # The subject that a listener hears when it may have missed some.


def wake(topic: str, subject: int = 0) -> None:
    _send(topic, subject)


def anyone_listens(topic: str) -> bool:
    return _send(topic, 0)


def _send(topic: str, subject: int) -> bool:
    if not settings.DAEDALUS_REDIS_URL:
        return pipes.send(topic, subject)
    from agents.engine.messaging import redis_wake

    return redis_wake.send(topic, subject)


class _Source(Protocol):
    descriptor: int

    def close(self) -> None: ...


class Listener:
    """Receives a topic's wake-ups. Among `shared` listeners, only one may get each wake-up."""

    def __init__(self, topic: str, *, shared: bool = False) -> None:
        self._source: _Source
        if settings.DAEDALUS_REDIS_URL:
            from agents.engine.messaging.redis_wake import Subscription

            self._source = Subscription(topic, after_gap=ANYTHING)
        else:
            self._source = pipes.Pipe(topic, shared=shared)

    def fileno(self) -> int:
        return self._source.descriptor

    def wait(self, timeout: float) -> set[int]:
        """Wait for a wake-up, and return the subjects of all that came since the last call."""
        # Not select(), which refuses the high descriptors of a busy process.
        with selectors.PollSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.select(timeout)
        try:
            return set(map(int, os.read(self.fileno(), 1 << 16).split()))
        except BlockingIOError:
            return set()

    def close(self) -> None:
        self._source.close()
