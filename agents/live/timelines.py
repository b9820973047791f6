"""Reads each watched task once, however many sockets watch it. The database is the only source."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import Error

from agents.live.watchers import BROKEN, Watcher, encoded
from agents.models import Task
from agents.queries.access import get_task
from agents.queries.activity import output_of, work_in
from agents.queries.status import events_after, latest_task, task_status
from agents.queries.usage import draft_of
from agents.refusals import NotFound

logger = logging.getLogger(__name__)

# Readers of the messages that are never stored in the timeline, by message type.
_TRANSIENT: dict[str, Callable[[int], dict[str, Any] | None]] = {
    "draft": draft_of,
    "output": output_of,
}
# Lines come in bursts. A running task's status waits for the end of one, so as not to delay it.
_STATUS_WAITS_SECONDS = 0.05
_STATUS_WAITS_AT_MOST_SECONDS = 0.3
_REREAD_AT_EACH_POLL = 2


class TaskWatcher(Watcher):
    def __init__(
        self,
        scope: dict[str, Any],
        *,
        named: int | None,
        after: int,
        tail: int | None,
        transient: Collection[str],
    ) -> None:
        super().__init__(scope)
        self.named = self.task_id = named
        self.seq, self.tail, self.transient = after, tail, transient
        self._shown: dict[str, str] = {}

    def check_access(self) -> None:
        self.is_fresh = self.is_fresh or self.named is None  # The user's latest task may differ.
        try:
            if self.task_id is not None:
                get_task(self.user, self.task_id)
        except NotFound:
            if self.named is not None:
                raise
            self.unsent.clear()
            self.follow(None)

    def follow(self, task_id: int | None) -> None:
        if task_id != self.task_id:
            if self.task_id is not None:
                self.seq = 0
            self.task_id, self.is_fresh = task_id, True
            self._shown.pop("status", None)

    def show(self, kind: str, text: str, *, is_empty: bool = False) -> None:
        """Queue a message, unless it repeats the last one of its kind."""
        shown = "" if is_empty else text
        if shown != self._shown.get(kind, ""):
            self._shown[kind] = shown
            self.unsent.append(text)


@dataclass
class _Feed:
    """The state of one watched task, and the reads that are pending for its watchers."""

    task: Task | None = None
    watchers: list[TaskWatcher] = field(default_factory=list)
    is_stale: bool = True
    has_newcomer: bool = False
    status_due: float | None = None
    status_pending_since: float = 0
    transient_due: bool = False
    shows_transient: bool = False
    status_time: float = 0
    transient_time: float = 0

    def schedule_status(self, task: Task) -> None:
        now = time.monotonic()
        if self.status_due is None:
            self.status_pending_since = now
        self.task, self.status_due = task, self.status_pending_since
        if task.is_running and not self.has_newcomer:
            latest = self.status_pending_since + _STATUS_WAITS_AT_MOST_SECONDS
            self.status_due = min(now + _STATUS_WAITS_SECONDS, latest)


class Timelines:
    def __init__(self) -> None:
        self._feeds: dict[int, _Feed] = {}

    def update(
        self, watchers: list[TaskWatcher], changed: Collection[int], drafted: Collection[int]
    ) -> None:
        _follow_latest([watcher for watcher in watchers if watcher.named is None], changed)
        watched = defaultdict(list)
        for watcher in watchers:
            if watcher.task_id is None:
                watcher.is_fresh = False
            else:
                watched[watcher.task_id].append(watcher)
        self._feeds = {pk: self._feeds.get(pk) or _Feed() for pk in watched}
        for pk, feed in self._feeds.items():
            feed.watchers = watched[pk]
            feed.is_stale |= pk in changed
            feed.transient_due |= pk in drafted or (pk in changed and feed.shows_transient)
            for watcher in feed.watchers:
                if watcher.is_fresh:
                    feed.is_stale = feed.transient_due = feed.has_newcomer = True
                    watcher.is_fresh = False

    def poll(self) -> None:
        """Poll for lost wake-ups, and for changes that send none, such as a repository's policy."""
        known = {pk: feed for pk, feed in self._feeds.items() if feed.task}
        for pk, seq in Task.objects.filter(pk__in=known).values_list("pk", "last_seq"):
            feed = known[pk]
            assert feed.task
            feed.is_stale |= seq != feed.task.last_seq
            feed.transient_due |= feed.task.is_running or feed.shows_transient
        by_age = sorted(known.values(), key=lambda feed: feed.status_time)
        for feed in by_age[:_REREAD_AT_EACH_POLL]:
            feed.is_stale = True

    def read_lines(self) -> None:
        stale = [pk for pk, feed in self._feeds.items() if feed.is_stale]
        tasks = Task.objects.select_related("repository").defer("context").in_bulk(stale)
        for pk in stale:
            feed = self._feeds[pk]
            if task := tasks.get(pk):
                feed.schedule_status(task)
                feed.is_stale = not _read_lines(task, feed.watchers)
            else:
                _close(feed, BROKEN)

    def pending_reads(self) -> Iterator[tuple[float, Callable[[], None]]]:
        """Yield each pending read, with the time at which it is due."""
        for feed in self._feeds.values():
            if feed.task is None:
                continue
            if feed.status_due is not None:
                yield feed.status_due, partial(_guarded, _read_status, feed, feed.task)
            if feed.transient_due and any(watcher.transient for watcher in feed.watchers):
                yield feed.transient_time, partial(_guarded, _read_transient, feed, feed.task)

    @property
    def is_behind(self) -> bool:
        return any(feed.is_stale for feed in self._feeds.values())


def _follow_latest(watchers: list[TaskWatcher], changed: Collection[int]) -> None:
    if not watchers:
        return
    busy = set(Task.objects.filter(pk__in=changed).values_list("submitter", flat=True))
    latest: dict[int, Task | None] = {}
    for watcher in watchers:
        if watcher.is_fresh or watcher.user.pk in busy:
            if watcher.user.pk not in latest:
                latest[watcher.user.pk] = latest_task(watcher.user)
            task = latest[watcher.user.pk]
            watcher.follow(task.pk if task else None)


def _read_lines(task: Task, watchers: list[TaskWatcher]) -> bool:
    """Queue the next page of events for each watcher. Return whether all have caught up."""
    behind = defaultdict(list)
    for watcher in watchers:
        if watcher.tail:
            watcher.seq = max(watcher.seq, task.last_seq - watcher.tail)
        if watcher.seq < task.last_seq:
            behind[watcher.seq].append(watcher)
    was_all = True
    for seq, together in behind.items():
        events = events_after(task.pk, seq)
        lines = [encoded("log", task_id=task.pk, **event) for event in events]
        reached = events[-1]["seq"] if events else task.last_seq
        was_all &= reached >= task.last_seq
        for watcher in together:
            watcher.unsent += lines
            watcher.seq = reached
    return was_all


def _read_status(feed: _Feed, task: Task) -> None:
    text = encoded("status", **task_status(task), working=str(work_in(task) or "") or None)
    for watcher in feed.watchers:
        if watcher.seq >= task.last_seq:  # A status never comes before the lines that led to it.
            watcher.show("status", text)
    feed.status_due, feed.has_newcomer, feed.status_time = None, False, time.monotonic()


def _read_transient(feed: _Feed, task: Task) -> None:
    feed.shows_transient = False
    for kind, read in _TRANSIENT.items():
        if asking := [watcher for watcher in feed.watchers if kind in watcher.transient]:
            now = read(task.pk)
            text = encoded(kind, task_id=task.pk, **{kind: now})
            for watcher in asking:
                watcher.show(kind, text, is_empty=now is None)
            feed.shows_transient |= now is not None
    feed.transient_due, feed.transient_time = False, time.monotonic()


def _guarded(read: Callable[[_Feed, Task], None], feed: _Feed, task: Task) -> None:
    """Run a read. If it fails, close only the sockets that watch this task."""
    try:
        read(feed, task)
    except Error:
        raise
    except Exception:
        logger.exception("Task %s could not be sent to its sockets", task.pk)
        _close(feed, BROKEN)


def _close(feed: _Feed, code: int) -> None:
    feed.is_stale, feed.transient_due, feed.status_due = False, False, None
    for watcher in feed.watchers:
        watcher.closing = code
