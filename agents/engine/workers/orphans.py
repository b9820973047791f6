import os
import signal
import threading
import time


def end_with_parent(parent: int, number: signal.Signals = signal.SIGTERM) -> None:
    """Signal this process once `parent` is gone, so that a kill leaves no orphans."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), number)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
