"""Leaves a baseline running once one of its tests has passed, so that no model waits for it.

The run only fills a cache. A check that needs it waits for its lock, and makes the run itself if
this one was stopped, was lost with its worker, or is on another host.
"""

import logging
import re
import threading
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from copy import copy
from dataclasses import replace

from django.db import Error, connection

from agents.adapters.sandbox.terminal import as_shown
from agents.disk import file_lock
from agents.engine.leases import Lease
from agents.faults import Cancelled
from agents.flow.evidence.runs import CommandOnTree
from agents.harness.environment import ExportsOnly
from agents.harness.sandboxes import BASELINE_SLOT
from agents.log_context import for_current_task
from agents.models import CommandRun, Event, Task

logger = logging.getLogger(__name__)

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
    # Only a worker outlasts its step. With no sandbox, an agent's tests would share its ports.
    if not Lease.worker_id or tests.env.sandboxes.backend == "local":
        return tests.baseline(excuses=False)
    if known := tests.known_baseline(excuses=False):
        return known
    run = _Run(tests)
    threading.Thread(target=for_current_task(run.work), name="baseline", daemon=True).start()
    looks = 0  # More than one, so that a suite that is about to end is waited for.
    while looks < 3:
        if wait([run.result], _LOOK_SECONDS).done:
            return run.result.result()
        looks = looks + 1 if shows_a_pass(tests.command, as_shown(run.output)) else 0
    run.is_left_alone = True
    step.log(Event.Kind.INFO, "The tests have started, and go on while the agents begin.")
    return None


class _UntilStopped(Lease):
    """Allows writes after its step has ended, until the task is stopped or rewound."""

    def is_stopped(self) -> bool:
        return not Task.objects.filter(pk=self.step.task_id, epoch=self.step.epoch).exists()

    def require_held(self) -> None:
        if self.is_stopped():
            raise Cancelled


class _Run:
    def __init__(self, tests: CommandOnTree) -> None:
        self.result: Future[CommandRun] = Future()
        self.output = ""
        self.is_left_alone = False
        self._tests = tests
        self._lease = _UntilStopped(tests.step.lease.step)
        self._is_stopped, self._next_look = False, 0.0

    def work(self) -> None:
        try:
            with closing(connection):
                ran = self._execute()
            self.result.set_result(ran)
        except BaseException as error:
            self.result.set_exception(error)
            if self.is_left_alone and not isinstance(error, Cancelled):
                logger.warning("The baseline is left to the first checks: %s", error)

    def _execute(self) -> CommandRun:
        step = copy(self._tests.step)
        step.lease, step.cancelled = self._lease, self._is_cancelled
        step.slot_name = f"{BASELINE_SLOT}{step.task.pk}"
        # The lock goes first: a container is kept while it is held.
        with ExitStack() as step.resources, file_lock(step.task.baseline_lock):
            env = ExportsOnly(step, "baseline")
            return replace(self._tests, step=step, env=env, on_raw_output=self._hear).execute()

    def _hear(self, text: str) -> None:
        self.output = (self.output + text)[-_KEPT_CHARACTERS:]

    def _is_cancelled(self) -> bool:
        step = self._tests.step
        if not self.is_left_alone:
            return step.cancelled()
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _STOP_SECONDS
            with suppress(Error):
                self._is_stopped = self._lease.is_stopped()
        return self._is_stopped or step.drains()
