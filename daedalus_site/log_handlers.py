"""The log's handlers. No trouble with a log may stop or hold up the code that writes to it."""

import fcntl
import logging
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

_LONGEST_WAIT_SECONDS = 1.0


class Console(logging.StreamHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Report a failed record without its arguments, which the default would print unmasked."""
        _complain(f"A record from {record.pathname}:{record.lineno} could not be logged.")


class SharedFile(RotatingFileHandler):
    """One log for all processes and hosts, which take turns under a lock.

    Nothing stays open between records, so nobody writes to a file that another has rotated, and
    a network file system shows each writer the true end.
    """

    def __init__(self, path: Path, most_bytes: int, backups: int) -> None:
        super().__init__(path, maxBytes=most_bytes, backupCount=backups, delay=True)
        self._path = path
        self._lock_is_stuck = False
        self._is_failing = False

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record)
        except Exception:  # The console reports it.
            return
        try:
            self._append(f"{text}\n".encode())
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                _complain(f"{self._path} cannot be written ({error.strerror}): it misses records.")
            self._is_failing = True

    def _append(self, data: bytes) -> None:
        with open(f"{self._path}.lock", "ab") as lock:
            has_lock = self._acquire(lock)
            if self._path.exists() and self._path.stat().st_size + len(data) > self.maxBytes:
                if not has_lock:
                    raise OSError(0, "it is full, and another process holds its lock")
                self.doRollover()
            with self._path.open("ab") as file:
                file.write(data)

    def _acquire(self, lock: IO[bytes]) -> bool:
        """Lock the log. A holder that is frozen, or whose host is gone, is awaited only once."""
        deadline = time.monotonic() + (0 if self._lock_is_stuck else _LONGEST_WAIT_SECONDS)
        while True:
            with suppress(OSError):
                # Unlike flock's, this lock is not inherited by a fork, so it dies with its holder.
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._lock_is_stuck = False
                return True
            if time.monotonic() >= deadline:
                self._lock_is_stuck = True
                return False
            time.sleep(0.002)


def _complain(sentence: str) -> None:
    with suppress(OSError, ValueError):
        print(sentence, file=sys.stderr)
