"""Runs two writers at once, in the order that is worst for them."""

import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from agents.refusals import Refusal
from tests.support.waiting import wait_until


def race(first, second, *, before):
    """`first` halts before its statement that starts with `before`, so after its checks.

    It goes on once `second` has ended or waits for a lock. Returns what each returned, or the
    Refusal that it raised.
    """
    halted, go_on, beginning = threading.Event(), threading.Event(), threading.Event()

    def halt(execute, sql, *rest):
        if sql.startswith(before):
            halted.set()
            go_on.wait()
        return execute(sql, *rest)

    def halting():
        with connection.execute_wrapper(halt):
            return first()

    def watched():
        # SQLite does not tell who waits, but there a transaction waits as it begins.
        begin = connection.set_autocommit
        if connection.vendor == "sqlite":
            connection.ensure_connection()
            connection.set_autocommit = lambda *given, **named: (
                beginning.set() or begin(*given, **named)
            )
        return second()

    with ThreadPoolExecutor() as threads:
        try:
            one = threads.submit(_run, halting)
            wait_until(lambda: halted.is_set() or one.done(), before, every=0.005)
            assert halted.is_set(), f"It ended with {one.result()!r} before any {before}"
            two = threads.submit(_run, watched)
            wait_until(
                lambda: two.done() or beginning.is_set() or _is_a_lock_awaited(),
                "the second writer",
                every=0.005,
            )
        finally:
            go_on.set()
        return one.result(), two.result()


def _run(work):
    try:
        return work()
    except Refusal as refusal:
        return refusal
    finally:
        connection.close()


def _is_a_lock_awaited():
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0] > 0
