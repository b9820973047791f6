"""A few connections for all the threads of a process, each lent for a statement or a transaction.

Django's own pool lends one until its thread gives it back, which a step that waits for a model
would not do. It is also for PostgreSQL alone, and is slow to say that the server is down.
"""

import logging
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, cast

from django.db import OperationalError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

from agents.retrying import retry

logger = logging.getLogger(__name__)

WAIT_SECONDS = 20
_RETRY_SECONDS = 0.5
# A thread gives way at every query. By default it then waits 5 ms for one that computes.
_SWITCH_SECONDS = 0.001


def share_connections(count: int, *, waits_while: Callable[[], bool] = lambda: False) -> None:
    """Make this process's threads share `count` connections. The process must not fork afterwards.

    No database session outlasts a transaction. While `waits_while` holds, a query waits for a
    server that is down, and does not fail.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)
    Sharing.shared_pool = ConnectionPool(count, waits_while)


def keep_own_connection() -> None:
    """Exempt this new thread from the pool, so that it never queues behind the others."""
    cast(Sharing, connections["default"]).shared_pool = None


class ConnectionPool:
    def __init__(self, count: int, waits_while: Callable[[], bool]) -> None:
        self.waits_while = waits_while
        self.idle: list[Any] = []
        # Unlike a semaphore, this may be added to by the garbage collector.
        self._permits: SimpleQueue[None] = SimpleQueue()
        for _ in range(count):
            self.return_permit()

    def take_permit(self) -> None:
        while True:
            with suppress(Empty):
                return self._permits.get(timeout=WAIT_SECONDS)
            if not self.waits_while():
                raise OperationalError(f"No connection came free in {WAIT_SECONDS} seconds")

    def return_permit(self) -> None:
        self._permits.put(None)


class _Cursor(CursorWrapper):
    def close(self) -> None:
        try:
            self.cursor.close()
        finally:
            self.db.open_cursors.discard(self)
            self.db.give_back_if_unused()


class Sharing(BaseDatabaseWrapper):
    shared_pool: ConnectionPool | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.open_cursors: weakref.WeakSet[_Cursor] = weakref.WeakSet()
        self._thread = threading.get_ident()
        self._is_connecting = False
        self._return_permit: weakref.finalize[Any, Any] | None = None

    def is_idle(self, connection: Any) -> bool:
        """Whether a raw connection is in no transaction and, as far as is known, still works."""
        raise NotImplementedError

    def give_back_if_unused(self) -> None:
        in_use = self._is_connecting or self.open_cursors or not self.autocommit
        if self._return_permit and not in_use and self._thread == threading.get_ident():
            self.close()

    def connect(self) -> None:
        self._is_connecting = True
        try:
            super().connect()
        except BaseException:
            self.close()
            raise
        finally:
            self._is_connecting = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.shared_pool:
            return super().get_new_connection(conn_params)
        self.shared_pool.take_permit()
        try:
            connection = self._reused(self.shared_pool) or self._opened(
                self.shared_pool, conn_params
            )
        except BaseException:
            self.shared_pool.return_permit()
            raise
        # A finalizer returns the permit even if the thread ends in mid-query.
        self._return_permit = weakref.finalize(self, self.shared_pool.return_permit)
        return connection

    def get_autocommit(self) -> bool:
        return self.connection is None or super().get_autocommit()  # Django's would connect.

    def set_autocommit(self, *arguments: Any, **options: Any) -> None:
        try:
            super().set_autocommit(*arguments, **options)
        finally:
            self.give_back_if_unused()

    def make_cursor(self, cursor: Any) -> CursorWrapper:
        if not self._return_permit:
            return super().make_cursor(cursor)
        self.open_cursors.add(wrapped := _Cursor(cursor, self))
        return wrapped

    def _close(self) -> None:
        return_permit, self._return_permit = self._return_permit, None
        try:
            if self.shared_pool and return_permit and self._is_reusable():
                self.shared_pool.idle.append(self.connection)
            else:
                super()._close()  # type: ignore[misc]
        finally:
            self.open_cursors.clear()
            if return_permit:
                return_permit()

    def _is_reusable(self) -> bool:
        return not (self.in_atomic_block or self.open_cursors) and self.is_idle(self.connection)

    def _reused(self, shared_pool: ConnectionPool) -> Any:
        with suppress(IndexError):
            while not self.is_idle(connection := shared_pool.idle.pop()):
                connection.close()
            return connection
        return None

    def _opened(self, shared_pool: ConnectionPool, parameters: dict[str, Any]) -> Any:
        connect = self.wrap_database_errors(super().get_new_connection)

        def pause_after(error: OperationalError, failures: int) -> float | None:
            if not shared_pool.waits_while():
                return None
            if failures == 1:
                logger.warning("Waiting for the database: %s", error)
            return _RETRY_SECONDS

        return retry(lambda: connect(parameters), OperationalError, pause_after)
