"""What other threads hand to the step's thread while an outside agent runs."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from agents.adapters.outside.connection import Update
from agents.faults import Cancelled

T = TypeVar("T")

_POLL_SECONDS = 0.05


class Inbox:
    def __init__(self) -> None:
        self._updates: deque[Update] = deque()
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._has_news = threading.Event()
        self._closing = threading.Lock()
        self._is_closed = False

    def tell(self, update: Update) -> None:
        self._updates.append(update)
        self.wake()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # So that only `close` can end it early.
        with self._closing:
            if self._is_closed:
                future.set_exception(Cancelled())
            else:
                self._jobs.append((job, future))
        self.wake()
        return future

    def wake(self) -> None:
        self._has_news.set()

    def wait(self) -> None:
        self._has_news.wait(_POLL_SECONDS)
        self._has_news.clear()

    def updates(self) -> list[Update]:
        return [self._updates.popleft() for _ in range(len(self._updates))]

    def run_job(self) -> bool:
        """Returns whether there was one.

        If it raises, its thread waits on until `close`. By then the program is dead, so it never
        acts on the error, or keeps it in its session.
        """
        if not self._jobs:
            return False
        job, future = self._jobs[0]
        future.set_result(job())
        self._jobs.popleft()
        return True

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
        while self._jobs:
            self._jobs.popleft()[1].set_exception(Cancelled())
