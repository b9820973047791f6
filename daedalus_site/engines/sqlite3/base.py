"""SQLite with a fair queue of writers, and room reserved for commits on a full disk.

Left to SQLite, writers sleep ever longer between tries, and an unlucky one fails. Here the threads
of a process take turns. The thread whose turn it is waits for SQLite's lock while it holds a lock
on the database's folder, so that a process that has just written cannot overtake it.
"""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

from agents.engine.database.sharing import Sharing

_WRITES = ("INSERT", "UPDATE", "DELETE")
_POLL_SECONDS = 0.001
# As much log as the first page of its index covers, so that the index need not grow either.
_RESERVED_LOG_BYTES = 16 * 1024 * 1024

_turn = threading.Lock()


class DatabaseWrapper(Sharing, base.DatabaseWrapper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute_wrappers.append(self._queue_lone_write)
        self._has_turn = False

    def is_idle(self, connection: Any) -> bool:
        return not connection.in_transaction

    def _start_transaction_under_autocommit(self) -> None:
        try:
            with self._first_in_line():
                super()._start_transaction_under_autocommit()  # type: ignore[misc]
            self._reserve_room()
        except BaseException:
            self._end_turn()
            raise

    def _reserve_room(self) -> None:
        """Allocate the write-ahead log in advance, since a commit writes to nothing else.

        SQLite ignores the zeros at its end. Only the holder of the write lock may lengthen it.
        """
        log = f"{self.settings_dict['NAME']}-wal"
        with suppress(OSError):
            if sys.platform == "linux" and (size := os.path.getsize(log)) < _RESERVED_LOG_BYTES:
                with open(log, "r+b") as file:  # SQLite holds no lock on this file.
                    os.posix_fallocate(file.fileno(), size, _RESERVED_LOG_BYTES - size)

    def _set_autocommit(self, autocommit: bool) -> None:
        try:
            super()._set_autocommit(autocommit)  # type: ignore[misc]
        finally:
            self._end_turn()

    def _close(self) -> None:
        try:
            super()._close()
        finally:
            self._end_turn()

    def _queue_lone_write(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if not (self.autocommit and sql.startswith(_WRITES)):
            return execute(sql, *rest)
        try:
            with self._first_in_line():
                return execute(sql, *rest)
        finally:
            self._end_turn()

    @contextmanager
    def _first_in_line(self) -> Iterator[None]:
        patience = self.settings_dict["OPTIONS"]["timeout"]
        self._has_turn = _turn.acquire(timeout=patience)
        if not self._has_turn:
            raise OperationalError("database is locked")
        # Not the file itself: closing a descriptor of it would drop SQLite's locks.
        folder = os.open(os.path.dirname(self.settings_dict["NAME"]), os.O_RDONLY)
        try:
            _lock_folder(folder, time.monotonic() + patience)
            yield
        finally:
            os.close(folder)

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _turn.release()


def _lock_folder(folder: int, deadline: float) -> None:
    """Lock the folder, or go on without if a frozen process holds it or locks are unsupported."""
    with suppress(OSError):
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(_POLL_SECONDS)
