"""One round of database reads for all sockets: timelines first, the rest as time allows."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import itemgetter

from django.utils import timezone

from agents.live.inboxes import Inboxes, InboxWatcher
from agents.live.timelines import TaskWatcher, Timelines
from agents.live.watchers import Watcher, admit
from agents.queries.overview import changes_since

_SECONDS_FOR_THE_REST = 0.005  # The most that other reads may delay a timeline event.
_CLOCKS_MAY_DIFFER = timedelta(minutes=1)


@dataclass
class Wakeups:
    """The wake-ups since the last round."""

    changed: set[int] = field(default_factory=set)
    drafted: set[int] = field(default_factory=set)
    access_changed: bool = False
    poll: bool = False

    def add(self, other: "Wakeups") -> None:
        self.changed |= other.changed
        self.drafted |= other.drafted
        self.access_changed |= other.access_changed
        self.poll |= other.poll


class Rounds:
    def __init__(self) -> None:
        self._timelines, self._inboxes = Timelines(), Inboxes()
        self._looked = timezone.now()
        self._recent: set[tuple[int, datetime]] = set()

    def read(self, watchers: list[Watcher], wakeups: Wakeups) -> float:
        """Fill each watcher's `unsent` or `closing`, and return when to read next (monotonic).

        After a database error it can be called again with the same wake-ups, and loses nothing.
        """
        admit([watcher for watcher in watchers if watcher.auth_state is None])
        admitted = [watcher for watcher in watchers if not watcher.closing]
        if wakeups.poll:
            wakeups.changed |= self._unannounced_changes()
            self._timelines.poll()
            self._inboxes.poll()
        self._timelines.update(
            [each for each in admitted if isinstance(each, TaskWatcher)],
            wakeups.changed,
            wakeups.drafted,
        )
        self._inboxes.update(
            [each for each in admitted if isinstance(each, InboxWatcher)],
            anything_changed=bool(wakeups.changed),
        )
        self._timelines.read_lines()
        self._read_the_rest()
        # Check access last, so that nobody is sent what was written after they lost it.
        check_all = wakeups.access_changed or wakeups.poll
        admit([watcher for watcher in admitted if check_all or watcher.unsent])
        if self._timelines.is_behind or any(watcher.is_fresh for watcher in admitted):
            return 0
        return min((due for due, _ in self._pending_reads()), default=float("inf"))

    def _read_the_rest(self) -> None:
        began = time.monotonic()
        for due, read in sorted(self._pending_reads(), key=itemgetter(0)):
            if due > began:
                return
            read()
            if time.monotonic() > began + _SECONDS_FOR_THE_REST:
                return

    def _pending_reads(self) -> list[tuple[float, Callable[[], None]]]:
        return [*self._timelines.pending_reads(), *self._inboxes.pending_reads()]

    def _unannounced_changes(self) -> set[int]:
        now, before = timezone.now(), self._recent
        self._recent = changes_since(self._looked - _CLOCKS_MAY_DIFFER)
        self._looked = now
        return {pk for pk, _ in self._recent - before}
