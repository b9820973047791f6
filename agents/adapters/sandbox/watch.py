"""Follows one command: its output, its time and disk limits, and the caller's wish to stop."""

import time
from collections.abc import Callable, Iterable

from agents.adapters.sandbox.disk_watch import DiskWatch
from agents.adapters.sandbox.output import BoundedOutput
from agents.faults import Cancelled

POLL_SECONDS = 0.05
CHUNK = 262_144


class Watch:
    def __init__(
        self,
        timeout: float,
        cancelled: Callable[[], bool],
        on_output: Callable[[str], None] | None,
    ) -> None:
        self.output = BoundedOutput()
        self.timed_out = False
        self.disk: DiskWatch | None = None  # Set once the sandbox stands.
        self.process_ids: Callable[[], Iterable[int]] = tuple  # The command's, on the host.
        self.on_start: Callable[[], None] = lambda: None  # Called once all mounts are made.
        self._timeout = timeout
        self._cancelled = cancelled
        self._on_output = on_output
        self._deadline: float | None = None
        self._next_check = 0.0

    def has_time(self) -> bool:
        """Whether the command has time left. Raises Cancelled, and what `DiskWatch.check` raises.

        The first call starts the clock, so a slow sandbox costs no time.
        """
        now = time.monotonic()
        self._deadline = self._deadline or now + self._timeout
        # Asking may cost a query, so a flood of output must not make it more frequent.
        if now >= self._next_check:
            if self._cancelled():
                raise Cancelled
            if self.disk:
                self.disk.check(self.process_ids)
            self._next_check = now + POLL_SECONDS
        self.timed_out = now >= self._deadline
        return not self.timed_out

    def record(self, chunk: bytes) -> None:
        """Record the next bytes of output. Empty bytes mark its end."""
        if (text := self.output.add(chunk)) and self._on_output:
            self._on_output(text)

    def remark(self, line: str) -> None:
        self.record(f"\n{line}\n".encode())
