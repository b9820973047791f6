"""How a process shuts down: on a signal, or when its parent is gone."""

import os
import signal
import threading
import time
from dataclasses import dataclass


@dataclass
class Shutdown:
    """How far the shutdown has got. Signal handlers set it, so it has no lock."""

    drains: bool = False  # Nothing new is begun. Calls in flight go on.
    is_immediate: bool = False  # Those are given up too.

    def drain(self) -> None:
        self.drains = True

    def hurry(self) -> None:
        self.drains = self.is_immediate = True


shutdown = Shutdown()


def handle_child_signals() -> None:
    """Drain on SIGTERM, also a second one, which a service manager may send. Stop on SIGINT."""
    signal.signal(signal.SIGTERM, lambda *_: shutdown.drain())
    signal.signal(signal.SIGINT, lambda *_: shutdown.hurry())


def handle_pool_signals() -> None:
    """Drain on the first SIGTERM. Stop on a second one, or on SIGINT."""
    signal.signal(
        signal.SIGTERM, lambda *_: shutdown.hurry() if shutdown.drains else shutdown.drain()
    )
    signal.signal(signal.SIGINT, lambda *_: shutdown.hurry())


def end_with_parent(parent: int, number: signal.Signals = signal.SIGTERM) -> None:
    """Signal this process once `parent` is gone, so that a kill leaves no orphans."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), number)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
