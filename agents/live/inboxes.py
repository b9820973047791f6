"""How many tasks need each watching user, and when their list last changed."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from agents.live.watchers import Watcher, encoded
from agents.queries.overview import last_change, needs_stamp, tasks_needing

_SECONDS_BETWEEN = 1.0  # Every line of every task's timeline is a change.


class InboxWatcher(Watcher):
    shown = ""

    def check_access(self) -> None:
        if self.unsent:
            self.unsent.clear()
            self.shown = ""
        self.is_fresh = True


class Inboxes:
    """Updates every watching user after a change, and recounts only if a count may differ."""

    def __init__(self) -> None:
        self._watchers: dict[int, list[InboxWatcher]] = {}
        self._is_stale = False
        self._began = 0.0
        self._pending: set[int] = set()
        self._stamp: Any = None
        self._counts: dict[int, int] = {}
        self._changes: dict[Any, str | None] = {}  # Users with the same roles see the same list.

    def update(self, watchers: list[InboxWatcher], *, anything_changed: bool) -> None:
        self._watchers = defaultdict(list)
        for watcher in watchers:
            self._watchers[watcher.user.pk].append(watcher)
            if watcher.is_fresh:
                watcher.is_fresh = False
                self._pending.add(watcher.user.pk)
                self._counts.pop(watcher.user.pk, None)
                self._changes.pop(watcher.auth_state.roles, None)
        self._pending &= self._watchers.keys()
        self._is_stale |= anything_changed

    def poll(self) -> None:
        if self._watchers and needs_stamp() != self._stamp:
            self._is_stale = True

    def pending_reads(self) -> Iterator[tuple[float, Callable[[], None]]]:
        """Yield each pending read, with the time at which it is due."""
        for user_id in self._pending:
            yield self._began, partial(self._read, user_id)
        if self._is_stale and self._watchers and not self._pending:
            yield self._began + _SECONDS_BETWEEN, self._begin

    def _begin(self) -> None:
        if (stamp := needs_stamp()) != self._stamp:
            self._stamp, self._counts = stamp, {}
        self._changes, self._pending = {}, set(self._watchers)
        self._is_stale, self._began = False, time.monotonic()

    def _read(self, user_id: int) -> None:
        watchers = self._watchers[user_id]
        if (count := self._counts.get(user_id)) is None:
            count = tasks_needing(watchers[0].user).count()
            if needs_stamp() == self._stamp:  # Cache only if nothing changed during the count.
                self._counts[user_id] = count
        for watcher in watchers:
            roles = watcher.auth_state.roles
            if roles not in self._changes:
                self._changes[roles] = last_change(watcher.user)
            text = encoded("inbox", needs_you=count, changed=self._changes[roles])
            if text != watcher.shown:
                watcher.shown = text
                watcher.unsent.append(text)
        self._pending.discard(user_id)
