"""Test runs beside a task's other work: its baseline, and a change's tests on the old code.

A task has one at a time, in a sandbox of its own. It fills a cache: a check that needs the
run makes it itself if this one was stopped, was lost with its worker, or is on another host.
"""

import logging
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from copy import copy
from dataclasses import replace

from django.db import Error, connection

from agents.adapters.sandbox.services.servers import NotReady
from agents.adapters.sandbox.terminal import as_shown
from agents.disk import file_lock
from agents.engine.leases import Lease
from agents.faults import Cancelled, Fault
from agents.flow.evidence.runs import CommandOnTree
from agents.harness.environment import ExportsOnly, TaskEnvironment
from agents.harness.sandboxes import SIDE_SLOT
from agents.log_context import for_current_task
from agents.models import CommandRun, Event, Task

logger = logging.getLogger(__name__)

_AtEnd = Callable[[Lease, CommandRun | NotReady], None]

# A baseline that outlasts its step takes no slot, so a process has only so many of them.
_places = threading.BoundedSemaphore(4)

_LOOK_SECONDS = 0.1
_STOP_SECONDS = 0.5
_KEPT_CHARACTERS = 4000
_PASSED = re.compile(
    r"""::\S+\ PASSED\b                             # pytest -v
      | \ \.\.\.\ ok$                                # unittest -v, cargo
      | ^\s*ok\ \d+\ (?!.*\#\ SKIP)                  # TAP
      | ^\s*PASS\s+\S                                # jest
      | ^\s*\u2713\ \S+\ +\(\d+\ tests?\)            # vitest
      | ^\u2714\ .*\([\d.]+ms\)$ | ^\ {4,}\u2714\s   # node --test, mocha
      | ^\s*---\ PASS: | ^ok\ \ \t(?!.*no\ tests)    # go
    """,
    re.VERBOSE | re.MULTILINE,
)
# Other programs print dots too, so they count only from a runner that prints one for a passed test.
_DOTS = re.compile(r"^(?:\S+\.py )?[FEsxX]*\.[.FEsxX]*(?: +\[ *\d+%\])?$", re.MULTILINE)
_PRINTS_DOTS = re.compile(r"pytest|unittest|manage\.py test|rspec|test session starts")


def shows_a_pass(command: str, output: str) -> bool:
    prints_dots = _PRINTS_DOTS.search(f"{command}\n{output}")
    return bool(_PASSED.search(output) or (prints_dots and _DOTS.search(output)))


def baseline_unless_under_way(tests: CommandOnTree) -> CommandRun | None:
    """The baseline, or None if it has shown that tests can run, and goes on after this step."""
    step = tests.step
    if not may_run_aside(tests.env):
        return tests.baseline(excuses=False)
    if known := tests.known_baseline(excuses=False):
        return known
    run = _Baseline(tests)
    run.start()
    looks = 0  # More than one, so that a suite that is about to end is waited for.
    while looks < 3 or not run.leave_alone():
        if wait([run.result], _LOOK_SECONDS).done:
            return run.result.result()
        looks = looks + 1 if shows_a_pass(tests.command, as_shown(run.output)) else 0
    step.log(Event.Kind.INFO, "The tests have started, and go on while the agents begin.")
    return None


def leave_running(tests: CommandOnTree, at_end: _AtEnd) -> bool:
    """Start the baseline, if there is a place for it. `at_end` gets a lease beyond the step."""
    run = _Baseline(tests, at_end)
    if has_place := run.leave_alone():
        run.start()
    return has_place


def run_aside(tests: CommandOnTree, is_unwanted: Callable[[], bool]) -> None:
    """Make this task's run, unless it has one. Whoever asks for it later meets any fault."""
    with suppress(Fault, Cancelled):
        if not tests.known_baseline(excuses=True):
            step = copy(tests.step)
            step.cancelled = lambda: tests.step.cancelled() or is_unwanted()
            step.shows_output = False  # The page shows the run that decides.
            _execute(replace(tests, step=step))


def may_run_aside(env: TaskEnvironment) -> bool:
    """Only in a worker, which outlasts its steps. With no sandbox, two runs would share ports."""
    return bool(Lease.worker_id) and env.sandboxes.backend != "local"


def _execute(tests: CommandOnTree) -> CommandRun:
    """`tests.step` must be a copy, which gets a container and resources of its own."""
    step = tests.step
    step.slot_name = f"{SIDE_SLOT}{step.task.pk}"
    # The lock is freed first: a container is kept while it is held.
    with ExitStack() as step.resources, file_lock(step.task.side_run_lock):
        return replace(tests, env=ExportsOnly(step, "side")).execute()


class _UntilStopped(Lease):
    """Allows writes after its step has ended, until the task is stopped or rewound."""

    def is_stopped(self) -> bool:
        return not Task.objects.filter(pk=self.step.task_id, epoch=self.step.epoch).exists()

    def require_held(self) -> None:
        if self.is_stopped():
            raise Cancelled


class _Baseline:
    def __init__(self, tests: CommandOnTree, at_end: _AtEnd = lambda lease, end: None) -> None:
        self.result: Future[CommandRun] = Future()
        self.output = ""
        self._is_left_alone = False
        self._tests, self._at_end = tests, at_end
        self._lease = _UntilStopped(tests.step.lease.step)
        self._is_stopped, self._next_look = False, 0.0

    def leave_alone(self) -> bool:
        """Let the run outlast its step. False if too many do so already."""
        self._is_left_alone = _places.acquire(blocking=False)
        if self._is_left_alone:
            self.result.add_done_callback(lambda _: _places.release())
        return self._is_left_alone

    def start(self) -> None:
        threading.Thread(target=for_current_task(self._work), name="baseline", daemon=True).start()

    def _work(self) -> None:
        step = copy(self._tests.step)
        step.lease, step.cancelled = self._lease, self._is_cancelled
        try:
            with closing(connection):
                try:
                    ran = _execute(replace(self._tests, step=step, on_raw_output=self._hear))
                except NotReady as fault:
                    self._at_end(self._lease, fault)
                    raise
                self._at_end(self._lease, ran)
            self.result.set_result(ran)
        except BaseException as error:
            self.result.set_exception(error)
            if self._is_left_alone and not isinstance(error, Cancelled):
                logger.warning("The baseline is left to the first checks: %s", error)

    def _hear(self, text: str) -> None:
        self.output = (self.output + text)[-_KEPT_CHARACTERS:]

    def _is_cancelled(self) -> bool:
        step = self._tests.step
        if not self._is_left_alone:
            return step.cancelled()
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _STOP_SECONDS
            with suppress(Error):
                self._is_stopped = self._lease.is_stopped()
        return self._is_stopped or step.drains()
