"""Renews a process's leases however long their steps take, and notices a lost lease at once."""

import logging
import os
import selectors
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Self

from django.db import connection

from agents.engine.database.sharing import keep_own_connection
from agents.engine.leases import LEASE, Lease, renew_all
from agents.engine.messaging import wake

logger = logging.getLogger(__name__)

_RENEW_SECONDS = LEASE.total_seconds() / 5
_RETRY_SECONDS = 0.5


class Heartbeat:
    """One thread for all the leases that are taken while it is entered."""

    current: "Heartbeat | None" = None

    def __init__(self, *, has_own_connection: bool = False) -> None:
        self._has_own_connection = has_own_connection
        self.kept: dict[Lease, threading.Event] = {}
        self._is_failing = False
        self._stops = wake.Listener(wake.STOPS)
        self._ended, self._end = os.pipe()
        self._thread = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)

    def __enter__(self) -> Self:
        Heartbeat.current = self
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        Heartbeat.current = None
        os.write(self._end, b".")
        self._thread.join()
        self._stops.close()
        os.close(self._end)
        os.close(self._ended)

    def _keep_beating(self) -> None:
        if self._has_own_connection:
            keep_own_connection()
        with selectors.PollSelector() as selector, closing(connection):
            for source in (self._stops, self._ended):
                selector.register(source, selectors.EVENT_READ)
            due = time.monotonic() + _RENEW_SECONDS
            while all(key.fd != self._ended for key, _ in selector.select(due - time.monotonic())):
                concerned = {wake.ANYTHING, *(each.step.task_id for each in self.kept.copy())}
                if self._stops.wait(0) & concerned or time.monotonic() >= due:
                    due = self._beat() + time.monotonic()

    def _beat(self) -> float:
        """Renew the leases, and return the seconds until the next renewal."""
        if not (kept := self.kept.copy()):
            return _RENEW_SECONDS
        try:
            for lost in kept.keys() - renew_all(kept):
                kept[lost].set()
        except Exception as error:  # Whatever it is, all these steps depend on another try.
            if not self._is_failing:
                logger.warning("The leases cannot be renewed: %s", error)
            self._is_failing = True
            connection.close()
            return _RETRY_SECONDS
        self._is_failing = False
        return _RENEW_SECONDS


@contextmanager
def kept_alive(lease: Lease) -> Iterator[threading.Event]:
    """Renew `lease` during the block. The yielded event is set once the lease is lost."""
    with ExitStack() as stack:
        heartbeat = Heartbeat.current or stack.enter_context(Heartbeat())
        heartbeat.kept[lease] = lost = threading.Event()
        try:
            yield lost
        finally:
            del heartbeat.kept[lease]
