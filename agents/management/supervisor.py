"""Runs `daedalus` commands as child processes, and restarts those that die."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_RESTART_DELAY_SECONDS = 2
_MAX_RESTART_DELAY_SECONDS = 60
_DRAIN_SECONDS = 3
_GRACE_SECONDS = 6


def start_child(arguments: list[str], stdout: TextIO | None = None) -> subprocess.Popen[bytes]:
    """Start a `daedalus` command line as a child that ends with this process."""
    # -P keeps the working directory, which may have an `agents` of its own, off the path.
    program = [sys.executable, "-P", "-m", "daedalus_site"]
    command = [*program, *arguments, "--parent", str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout)


class _Child:
    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self.restart_delay = _RESTART_DELAY_SECONDS
        self.start()

    def restart_if_ended(self) -> None:
        """Restart after a delay, which doubles for an error exit, but not for a kill."""
        code, since = self.process.poll(), time.monotonic() - self.started
        if code is None:
            if since > _MAX_RESTART_DELAY_SECONDS:
                self.restart_delay = _RESTART_DELAY_SECONDS
            return
        if since > (self.restart_delay if code > 0 else _RESTART_DELAY_SECONDS):
            logger.warning("%s ended with code %s: restarting it", self.arguments[0], code)
            if code > 0:
                self.restart_delay = min(2 * self.restart_delay, _MAX_RESTART_DELAY_SECONDS)
            self.start()

    def start(self) -> None:
        self.started = time.monotonic()
        self.process = start_child(self.arguments)


def supervise(commands: list[list[str]], *, until_true: Callable[[], bool]) -> None:
    """Run each `daedalus` command line, and restart it when it dies, until SIGTERM or Ctrl-C.

    `until_true` is called now and then until it returns True.
    """
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # For nohup.
            signal.signal(number, lambda received, _: signals.append(received))
    running = [_Child(arguments) for arguments in commands]
    satisfied = False
    try:
        while not signals:
            satisfied = satisfied or until_true()
            for child in running:
                if not signals:
                    child.restart_if_ended()
            time.sleep(_POLL_SECONDS)
    finally:
        stop_children([child.process for child in running])


def stop_children(processes: list[subprocess.Popen[bytes]]) -> None:
    """Signal twice, then kill. A worker drains at the first, and requeues at the second."""
    for seconds in (_DRAIN_SECONDS, _GRACE_SECONDS):
        deadline = time.monotonic() + seconds
        for process in processes:
            process.terminate()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
    for process in processes:
        process.kill()
