"""Runs a step that keeps crashing in a process of its own, so that only its task is paused.

A process with threads cannot safely fork, so it asks the pool to.
"""

import os
import socket
from dataclasses import dataclass
from multiprocessing.connection import Connection

from agents.engine.leases import Lease


@dataclass(frozen=True)
class Request:
    step_id: int
    attempt: int
    held: Connection  # Whoever asked waits until every copy of it is closed.


class Isolation:
    """The socket over which a process asks the pool to isolate a step. Children inherit it."""

    current: "Isolation | None" = None

    def __init__(self) -> None:
        self._pool_end, self._process_end = socket.socketpair(type=socket.SOCK_DGRAM)
        self._pool_end.setblocking(False)

    def fileno(self) -> int:
        return self._pool_end.fileno()

    def next_request(self) -> Request | None:
        try:
            words, descriptors, *_ = socket.recv_fds(self._pool_end, 100, 1)
        except BlockingIOError:
            return None
        step_id, attempt = map(int, words.split())
        return Request(step_id, attempt, Connection(descriptors[0]))

    def leave_the_pool(self) -> None:
        """Close the pool's end in a child, so that an unanswered request ends with the pool."""
        self._pool_end.close()
        Isolation.current = self

    def run_alone(self, lease: Lease) -> None:
        """Have the step run in its own process, and wait, so that it counts against `--workers`."""
        ended, held = os.pipe()
        with open(ended, "rb") as pipe:
            try:
                words = b"%d %d" % (lease.step.pk, lease.step.attempt)
                socket.send_fds(self._process_end, [words], [held])
            finally:
                os.close(held)
            pipe.read()
