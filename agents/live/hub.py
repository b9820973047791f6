"""Serves all the sockets of the web process from one listener and one reading thread."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from asgiref.sync import sync_to_async
from django.db import Error, connections

from agents.accounts.actions.sockets import ACCESS
from agents.engine.messaging import wake
from agents.live.rounds import Rounds, Wakeups
from agents.live.wakeups import listen
from agents.live.watchers import BROKEN, Watcher

logger = logging.getLogger(__name__)

_POLL_SECONDS = 3.0
_RETRY_SECONDS = 0.5
_LONGEST_REST_SECONDS = 0.025


class Hub:
    """Runs from when the first socket opens until the last has closed."""

    def __init__(self) -> None:
        self._watchers: set[Watcher] = set()
        self._running: asyncio.Task[None] | None = None

    @contextmanager
    def serving(self, watcher: Watcher) -> Iterator[None]:
        if self._running is None or self._running.done():
            self._wakeups, self._has_work = Wakeups(), asyncio.Event()
            self._running = asyncio.create_task(self._run())
        self._watchers.add(watcher)
        self._has_work.set()
        try:
            yield
        finally:
            self._watchers.discard(watcher)
            if not self._watchers:
                self._has_work.set()

    def has_sent(self, watcher: Watcher) -> None:
        """Mark a socket as idle. The hub skips busy sockets, so a slow one builds no backlog."""
        watcher.is_sending = False
        if watcher.skipped:
            self._has_work.set()

    async def _run(self) -> None:
        while self._watchers:  # Repeats if a socket opened during the clean-up below.
            listening = asyncio.create_task(
                listen((wake.EVENTS, wake.DRAFTS, ACCESS), self._on_wakeup)
            )
            listening.add_done_callback(_log_failure)
            try:
                await self._keep_reading()
            finally:
                listening.cancel()
                await asyncio.wait([listening])
                await sync_to_async(connections.close_all)()

    def _on_wakeup(self, topic: str, subjects: Collection[int]) -> None:
        if wake.ANYTHING in subjects:
            self._wakeups.poll = True
        elif topic == wake.EVENTS:
            self._wakeups.changed.update(subjects)
        elif topic == wake.DRAFTS:
            self._wakeups.drafted.update(subjects)
        else:
            self._wakeups.access_changed = True
        self._has_work.set()

    async def _keep_reading(self) -> None:
        rounds, due, has_database = Rounds(), 0.0, True
        next_poll = time.monotonic() + _POLL_SECONDS
        while self._watchers:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(due, next_poll) - time.monotonic()):
                    await self._has_work.wait()
            self._has_work.clear()
            wakeups, self._wakeups = self._wakeups, Wakeups()
            if wakeups.poll or time.monotonic() >= next_poll:
                wakeups.poll = True
                next_poll = time.monotonic() + _POLL_SECONDS
            watchers, began = self._ready(), time.monotonic()
            try:
                due = await sync_to_async(rounds.read)(watchers, wakeups)
            except Error as error:
                if has_database:
                    logger.warning("Open sockets wait for the database: %s", error)
                has_database, due = False, 0
                self._wakeups.add(wakeups)
                await sync_to_async(connections.close_all)()
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            except Exception:
                logger.exception("The open sockets could not be served")
                rounds = Rounds()
                for watcher in watchers:
                    watcher.closing = BROKEN
            has_database = True
            for watcher in watchers:
                _flush(watcher)
            # The sockets send meanwhile. Resting also leaves most of the process to requests, and
            # lets the next round serve many busy tasks with the same queries.
            await asyncio.sleep(min(2 * (time.monotonic() - began), _LONGEST_REST_SECONDS))

    def _ready(self) -> list[Watcher]:
        ready = []
        for watcher in self._watchers:
            if watcher.is_sending:
                watcher.skipped = True
            else:
                watcher.is_fresh |= watcher.skipped
                watcher.skipped = False
                ready.append(watcher)
        return ready


def _flush(watcher: Watcher) -> None:
    if watcher.closing or watcher.unsent:
        watcher.outbox.put_nowait(watcher.closing or watcher.unsent)
        watcher.unsent, watcher.is_sending = [], True


def _log_failure(listening: asyncio.Task[None]) -> None:
    if not listening.cancelled():
        logger.error("Open sockets are no longer woken", exc_info=listening.exception())


hub = Hub()
