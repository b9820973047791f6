"""Repairs what crashes leave behind: leases without a worker, and steps without a message."""

import math
import time

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now

from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import fail, interrupt
from agents.engine.lease_owners import owner_is_dead
from agents.engine.leases import LEASE, requeue
from agents.engine.locks import locked_task
from agents.engine.messaging.queue import resend_lost
from agents.log_context import about_task
from agents.models import Event, Step, Task

CRASHES_BEFORE_PAUSE = 3
_LONG_WAIT_SECONDS = 0.5
_CATCH_UP_SECONDS = 5
_OVERDUE = Q(lease_expires__lt=Now())


class Sweeper:
    """Sweeps regularly. After a gap it ignores expired leases for a while.

    Whatever kept the sweeper from the database also kept the heartbeats away, so they get time to
    catch up.
    """

    def __init__(self) -> None:
        self._last_sweep = self._trusts_from = 0.0

    def distrust_leases(self) -> None:
        self._last_sweep = 0.0

    def sweep(self) -> None:
        now = time.time()  # Unlike the monotonic clock, it runs on while the machine sleeps.
        if not 0 <= now - self._last_sweep < LEASE.total_seconds() / 2:
            self._trusts_from = now + _CATCH_UP_SECONDS
        self._last_sweep = now
        sweep(trusts_leases=now >= self._trusts_from)


def sweep(*, trusts_leases: bool = True) -> None:
    running = Step.objects.filter(state=Step.State.RUNNING)
    owners = running.values_list("owner").annotate(overdue=Count("pk", filter=_OVERDUE))
    for owner, overdue in list(owners):
        theirs = running.filter(owner=owner)
        if owner_is_dead(owner):
            _take_over(theirs, patience=math.inf)
        elif overdue and trusts_leases:
            # A lock that keeps us waiting may have kept its heartbeat out too.
            _take_over(theirs.filter(_OVERDUE), patience=_LONG_WAIT_SECONDS)
    resend_lost()


def _take_over(abandoned: QuerySet[Step], patience: float) -> None:
    for step_id, task_id in abandoned.values_list("pk", "task_id"):
        asked = time.monotonic()
        with about_task(task_id), locked_task(task_id) as task:
            step = abandoned.filter(pk=step_id).first()
            if step and time.monotonic() - asked <= patience:
                _count_crash(task, step)


def _count_crash(task: Task, step: Step) -> None:
    step.crashes = step.crashes + 1 if task.head_id == step.head_at_claim else 1
    step.save(update_fields=["crashes"])
    if step.crashes >= CRASHES_BEFORE_PAUSE:
        interrupt(task)
        fail(
            task,
            f"A worker died {step.crashes} times at the same point of this task: "
            "look in daedalus.log and at the machine's memory, then resume the task.",
        )
        return
    told = "The worker was lost. Going on from the last finished call."
    record_event(task, Event.Kind.RETRY, told, level=Event.Level.WARNING)
    requeue(step)
