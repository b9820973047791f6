"""Keeps the processes that run steps alive, and requeues the steps of those that die."""

import gc
import logging
import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Callable
from functools import cache, partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.conf import settings
from django.db import Error, connections

from agents import hooks
from agents.actions.retention import apply_retention
from agents.adapters import llm
from agents.engine.leases import Lease
from agents.engine.workers.isolation import Isolation
from agents.engine.workers.job_launcher import JobLauncher
from agents.engine.workers.periodic import run_periodic_jobs
from agents.engine.workers.processes import forks, start_process
from agents.engine.workers.reaper import Reaper
from agents.engine.workers.registration import WorkerRegistration
from agents.engine.workers.shutdown import shutdown
from agents.engine.workers.step_functions import import_steps
from agents.engine.workers.sweeper import Sweeper
from agents.engine.workers.threads import serve, serve_alone
from agents.harness.prompts import compile_prompts
from agents.start_up import without_collecting

logger = logging.getLogger(__name__)

_MOST_PROCESSES = 6  # With 5 connections each, two hosts fit a default PostgreSQL.
_OPEN_FILES = 8192
_NICENESS = 10
_OBJECTS_BETWEEN_COLLECTIONS = 10_000  # At the default, each step pauses for several collections.
_SWEEP_SECONDS = 1.0
_GRACE_SECONDS = 4.0
_FIRST_RETENTION_SECONDS = 60  # Interrupted tasks come first.
_RETENTION_SECONDS = 6 * 3600


def run_pool(size: int, once_serving: Callable[[], object]) -> None:
    """Work on up to `size` tasks at once, until a signal asks the pool to stop."""
    if forks():
        _load_steps()  # Once, so that the processes share this memory.
    _adjust_limits(size)
    _Pool(size).run(once_serving)


@cache
def _load_steps() -> None:
    with without_collecting():
        import_steps()
        compile_prompts()
        llm.preload()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _run_steps(serving: Callable[[], None]) -> None:
    _load_steps()
    serving()


def shares_of(size: int, cores: int) -> list[int]:
    """How many steps each process runs."""
    count = min(size, cores, _MOST_PROCESSES)
    return [len(range(first, size, count)) for first in range(count)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _adjust_limits(size: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if size > 2 * _cores():  # So many steps could starve the web process.
        os.nice(_NICENESS)


class _Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._shares = shares_of(size, _cores())
        self._serving: dict[int, BaseProcess] = {}
        self._isolation = Isolation()
        self._registration = WorkerRegistration(size)
        self._sweeper, self._reaper = Sweeper(), Reaper()
        self._launchers = [
            JobLauncher(partial(self._start, partial(job.run, _keep_going)), job.next_due)
            for job in hooks.background_jobs
        ]
        self._retention: BaseProcess | None = None
        self._retention_due = time.monotonic() + _FIRST_RETENTION_SECONDS
        self._has_database = True

    def run(self, once_serving: Callable[[], object]) -> None:
        logger.info("Working on up to %s tasks, in %s processes", self._size, len(self._shares))
        try:
            self._tick()
            once_serving()
            while not shutdown.drains:
                self._tick()
            self._drain()
        finally:
            self._end()
        logger.info("The worker has stopped")

    def _tick(self) -> None:
        self._with_database(self._housekeeping)
        self._replace_dead_processes()
        self._pause(_SWEEP_SECONDS)

    def _housekeeping(self) -> None:
        self._report()
        self._sweeper.sweep()
        self._reaper.reap()
        if time.monotonic() > self._retention_due:  # Every pool has workspaces to clean.
            self._retention_due = time.monotonic() + _RETENTION_SECONDS
            self._retention = self._start(apply_retention)
        for launcher in self._launchers:
            launcher.start_if_due()
        run_periodic_jobs()

    def _report(self) -> None:
        self._registration.report_if_due()
        Lease.worker_id = self._registration.worker_id

    def _with_database(self, work: Callable[[], None]) -> None:
        """Run `work`, and outlast a database outage: the next tick tries again."""
        try:
            work()
        except Error as error:
            if self._has_database:
                logger.warning("The sweeper waits for the database: %s", error)
            self._has_database = False
            self._sweeper.distrust_leases()
            connections.close_all()
        else:
            self._has_database = True

    def _replace_dead_processes(self) -> None:
        for place, slots in enumerate(self._shares):
            process = self._serving.get(place)
            if self._registration.worker_id and not (
                shutdown.drains or (process and process.is_alive())
            ):
                if process:
                    logger.warning("Process %s ended with code %s", process.pid, process.exitcode)
                self._serving[place] = self._start(partial(_run_steps, partial(serve, slots)))

    def _pause(self, seconds: float) -> None:
        """Wait until the time is up, a child ends, or a step asks for a process of its own."""
        sentinels = [process.sentinel for process in multiprocessing.active_children()]
        if set(wait([*sentinels, self._isolation.fileno()], seconds)) & set(sentinels):
            time.sleep(0.1)  # A child that dies at its start must not be restarted in a tight loop.
        while request := self._isolation.next_request():
            self._start(partial(_run_steps, partial(serve_alone, request)))
            request.held.close()

    def _drain(self) -> None:
        if self._retention:
            self._retention.kill()  # The next retention run deletes the rest.
        if not shutdown.is_immediate:
            logger.info("Draining: calls in flight get %s s at most", settings.DRAIN_SECONDS)
        deadline = time.monotonic() + settings.DRAIN_SECONDS
        while (
            not shutdown.is_immediate
            and time.monotonic() < deadline
            and _signal_children(signal.SIGTERM)
        ):
            self._with_database(self._report)
            self._pause(0.2)

    def _end(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        while _signal_children(signal.SIGINT if time.monotonic() < deadline else signal.SIGKILL):
            self._pause(0.2)
        for launcher in self._launchers:
            launcher.close()
        if self._has_database:
            self._with_database(self._sweeper.sweep)  # Requeues the steps of killed children.
            self._registration.leave()

    def _start(self, job: Callable[[], object]) -> BaseProcess:
        return start_process(job, self._isolation)


def _keep_going() -> bool:
    return not shutdown.drains


def _signal_children(number: signal.Signals) -> bool:
    """Signal every child process, and return whether there was any."""
    processes = multiprocessing.active_children()
    for process in processes:
        assert process.pid
        os.kill(process.pid, number)
    return bool(processes)
