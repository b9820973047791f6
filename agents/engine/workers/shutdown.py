"""The state of this process's shutdown. Signal handlers set it, so it has no lock."""

import signal
from dataclasses import dataclass


@dataclass
class Ending:
    drains: bool = False  # Nothing new is begun. Calls in flight go on.
    is_now: bool = False  # Those are given up too.

    def drain(self) -> None:
        self.drains = True

    def hurry(self) -> None:
        self.drains = self.is_now = True


ending = Ending()


def obey_the_pool() -> None:
    """Drain on SIGTERM, also a second one, which a service manager may send. Stop on SIGINT."""
    signal.signal(signal.SIGTERM, lambda *_: ending.drain())
    signal.signal(signal.SIGINT, lambda *_: ending.hurry())


def obey_the_operator() -> None:
    signal.signal(signal.SIGTERM, lambda *_: ending.hurry() if ending.drains else ending.drain())
    signal.signal(signal.SIGINT, lambda *_: ending.hurry())
