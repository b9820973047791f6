"""Starts the pool's processes: by a fork where that is safe, and otherwise as new interpreters.

On macOS, system libraries can crash in a forked child. Every HTTP client calls one to find the
system's proxies, and so do name look-ups, certificate checks and libpq.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable
from functools import partial
from multiprocessing.process import BaseProcess

from django.db import connections

from agents.engine.leases import Lease
from agents.engine.workers.isolation import Isolation
from agents.engine.workers.shutdown import end_with_parent, handle_child_signals

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def forks() -> bool:
    """Whether the pool forks. Python spawns by default on just the systems where that is unsafe."""
    return multiprocessing.get_start_method() != "spawn"


def start_process(job: Callable[[], object], isolation: Isolation) -> BaseProcess:
    """Start a child process that runs `job`, which must be picklable."""
    connections.close_all()  # A connection must not cross a fork.
    work = partial(_work, job, isolation, os.getpid(), Lease.worker_id)
    process: BaseProcess
    if forks():
        process = multiprocessing.get_context("fork").Process(target=work)
    else:
        from agents.engine.workers.spawned import after_setup

        process = multiprocessing.get_context("spawn").Process(target=partial(after_setup, work))
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # Until it has its own handlers.
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    return process


def _work(
    job: Callable[[], object], isolation: Isolation, pool: int, worker_id: int | None
) -> None:
    handle_child_signals()
    end_with_parent(pool, signal.SIGINT)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    isolation.leave_the_pool()
    Lease.worker_id = worker_id
    job()
