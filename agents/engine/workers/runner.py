"""Runs one step under a lease, and turns any exception into a state of its task."""

import errno
import logging
import threading
import time
from contextlib import ExitStack, suppress

from django.db import Error, OperationalError

from agents.adapters.chat.replies import Reply
from agents.engine.database.outages import is_transient
from agents.engine.fairness import claim_fairest
from agents.engine.history import lifecycle
from agents.engine.leases import Lease
from agents.engine.locks import locked_task
from agents.engine.workers.full_disk import room_came_back
from agents.engine.workers.heartbeat import kept_alive
from agents.engine.workers.isolation import Isolation
from agents.engine.workers.periodic import run_after_step
from agents.engine.workers.shutdown import shutdown
from agents.engine.workers.step_functions import call_step
from agents.engine.workers.sweeper import CRASHES_BEFORE_PAUSE
from agents.faults import Cancelled, Fault, GivesWay, Remedy
from agents.flow.steps.recover import recover
from agents.harness.approvals import NeedsApproval, wait_for
from agents.harness.step_context import NeedsPerson, StepContext
from agents.log_context import about_task
from checkpoints.store import StoreError

logger = logging.getLogger(__name__)

_MOST_RERUNS = 10
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_next_step() -> None:
    """The job that django-q2 runs. A second delivery finds nothing to claim."""
    if shutdown.drains or not (lease := claim_fairest(Lease.claim)):
        return
    if Isolation.current and lease.step.crashes == CRASHES_BEFORE_PAUSE - 1:
        Isolation.current.run_alone(lease)
    else:
        run_leased(lease)


def run_leased(lease: Lease) -> None:
    started = time.monotonic()
    with about_task(lease.step.task_id):
        logger.info("Step %s begins", lease.step.name)
        try:
            with kept_alive(lease) as lost:
                step = _run_through_outages(lease, lost)
        except BaseException as error:
            logger.error("Step %s broke off with %s", lease.step.name, type(error).__name__)
            with suppress(Error):  # If this fails, the lease expires by itself.
                lease.abandon()
            raise
        seconds = time.monotonic() - started
        logger.info("Step %s ends after %.1f s", lease.step.name, seconds)
        run_after_step(step.task, lease.step.name, seconds)


def _run_through_outages(lease: Lease, lost: threading.Event) -> StepContext:
    """A step that loses its connection, or briefly its disk, begins again from what is stored."""
    unstored_replies: list[tuple[object, Reply]] = []
    reruns = 0
    while True:
        with ExitStack() as resources:
            step = None
            try:
                if reruns:
                    # The server may not have ended the commit that was cut off.
                    with locked_task(lease.step.task_id, quietly=True):
                        pass
                step = StepContext(
                    lease,
                    lambda: lost.is_set() or shutdown.is_immediate,
                    resources,
                    lambda: shutdown.drains,
                )
                step.unstored_replies = unstored_replies
                if reruns or step.task.epoch != lease.step.epoch:
                    lease.require_held()
                step.environment  # noqa: B018  Read first: no text can be stored without it.
                call_step(step)
            except Exception as error:
                may_rerun = reruns < _MOST_RERUNS and not shutdown.is_immediate
                if may_rerun and (is_transient(error) or room_came_back(error)):
                    logger.warning("The step goes on from what is stored, after: %s", error)
                    reruns += 1
                    continue
                if step is None:
                    raise
                _settle_when_possible(step, error)
            return step


def _settle(step: StepContext, error: Exception) -> None:
    if isinstance(error, GivesWay):
        with step.lease.finish() as task:
            lifecycle.proceed(task)
    elif isinstance(error, Cancelled) or shutdown.is_immediate:
        step.lease.release()
    elif isinstance(error, NeedsApproval):
        wait_for(step, error.approval)
    elif isinstance(error, NeedsPerson):
        with step.lease.finish() as task:
            task.budget_request = error.budget_request
            lifecycle.ask(task, step.clean(str(error)), error.choices, actor=error.actor)
    elif cause := _outside_cause(error):
        try:
            cause = step.clean(cause)
        except Fault as unreadable:  # The settings, which say what to mask.
            cause = str(unreadable)
        with step.lease.finish() as task:
            lifecycle.fail(task, cause, error.remedy if isinstance(error, Fault) else Remedy.NONE)
    else:
        logger.error("Task %s met an unexpected error", step.task.pk, exc_info=error)
        recover(step, error)


def _outside_cause(error: Exception) -> str | None:
    if isinstance(error, Fault | StoreError):
        return str(error)
    if isinstance(error, OperationalError):
        return f"The database could not be written to ({error}): mend that, then resume the task."
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"The disk is full ({error.strerror}): free some space, then resume the task."
    return None


def _settle_when_possible(step: StepContext, error: Exception) -> None:
    """Store how the step ended, waiting for as long as the database is locked or full."""
    while True:
        try:
            with suppress(Cancelled):  # A person got there first.
                _settle(step, error)
            return
        except OperationalError as trouble:
            logger.warning("Task %s waits for the database: %s", step.task.pk, trouble)
            if shutdown.is_immediate:
                return
            time.sleep(1)
