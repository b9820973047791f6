"""Turns the wake-ups that reach the web process into wake-ups of its open sockets."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from agents.journal import wake


class Hub:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._watchers: dict[int | None, set[asyncio.Event]] = defaultdict(set)
        self._listener: wake.Listener | None = None

    @contextmanager
    def watch(self, task_id: int | None) -> Iterator[asyncio.Event]:
        """An event that is set whenever the task changes or, with None, any task."""
        loop = asyncio.get_running_loop()
        if self._listener is None:
            self._listener = wake.Listener(self._topic)
            loop.add_reader(self._listener, self._dispatch, self._listener)
        changed = asyncio.Event()
        self._watchers[task_id].add(changed)
        try:
            yield changed
        finally:
            self._watchers[task_id].discard(changed)
            if not self._watchers[task_id]:
                del self._watchers[task_id]
            if not self._watchers:
                loop.remove_reader(self._listener)
                self._listener.close()
                self._listener = None

    def _dispatch(self, listener: wake.Listener) -> None:
        for subject in (None, *listener.wait(0)):
            for changed in self._watchers.get(subject, ()):
                changed.set()


events_hub = Hub(wake.EVENTS)
drafts_hub = Hub(wake.DRAFTS)
