"""A worker's exclusive right to one step."""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agents.engine.history.counters import count_step
from agents.engine.history.lifecycle import set_phase, working_phase
from agents.engine.lease_owners import owner_name
from agents.engine.locks import locked_task, unless_locked
from agents.engine.messaging.queue import enqueue_step
from agents.faults import Cancelled
from agents.models import Step, Task
from agents.models.workers import Worker

LEASE = timedelta(seconds=20)  # By the database's clock, since those of hosts may differ.


class _Writing(threading.local):
    task: Task | None = None


class Lease:
    worker_id: int | None = None  # The row of the pool that this process belongs to.

    def __init__(self, step: Step) -> None:
        self.step = step
        self._writing = _Writing()  # Each of a step's threads has transactions of its own.

    @classmethod
    def claim(cls, step_id: int) -> Self | None:
        """Take the lease of a queued step. None if the step is running, finished or cancelled."""
        queued = Step.objects.filter(pk=step_id, state=Step.State.QUEUED)
        if (task_id := queued.values_list("task", flat=True).first()) is None:
            return None
        with locked_task(task_id, quietly=True) as task:
            claimed = queued.update(
                state=Step.State.RUNNING,
                attempt=F("attempt") + 1,
                owner=owner_name(os.getpid()),
                worker=Worker.objects.filter(pk=cls.worker_id or 0).values("pk")[:1],
                started=timezone.now(),
                lease_expires=Now() + LEASE,
                head_at_claim=task.head_id,
            )
            if not claimed:
                return None
            set_phase(task, working_phase(task))
            return cls(Step.objects.get(pk=step_id))

    @classmethod
    def adopt(cls, step_id: int, attempt: int) -> Self | None:
        """Take over a lease that another process has claimed. None if it no longer holds."""
        step = Step.objects.filter(pk=step_id, attempt=attempt, state=Step.State.RUNNING)
        adopted = step.update(owner=owner_name(os.getpid()), lease_expires=Now() + LEASE)
        return cls(found) if adopted and (found := step.first()) else None

    def is_held(self) -> bool:
        return self._held().exists()

    def require_held(self) -> None:
        if not self.is_held():
            raise Cancelled

    def abandon(self) -> None:
        """Expire the lease, so that the sweeper treats the step as crashed at once."""
        self._held().update(lease_expires=Now() - LEASE)

    @contextmanager
    def write(self) -> Iterator[Task]:
        """The locked task, if the lease still holds. Nested uses share one transaction."""
        if self._writing.task is not None:
            yield self._writing.task
            return
        with locked_task(self.step.task_id, quietly=True) as task:
            self.require_held()
            self._writing.task = task
            try:
                yield task
            finally:
                self._writing.task = None

    @contextmanager
    def finish(self) -> Iterator[Task]:
        """The step's last write, in which the task must be given its next step or phase."""
        with self.write() as task:
            if self._held().update(state=Step.State.DONE, finished=timezone.now()):
                count_step(self.step)
            yield task

    def release(self) -> None:
        """Give the step back unfinished, for another worker to go on with."""
        with self.write():
            requeue(self.step)

    def _held(self) -> QuerySet[Step]:
        step = self.step
        return Step.objects.filter(
            pk=step.pk, state=Step.State.RUNNING, attempt=step.attempt, task__epoch=step.epoch
        )


def requeue(step: Step) -> None:
    Step.objects.filter(pk=step.pk).update(state=Step.State.QUEUED, queued=timezone.now(), owner="")
    enqueue_step()


def renew_all(leases: Collection[Lease]) -> set[Lease]:
    """Extend the leases, and return those that still hold.

    A rewind or stop also cancels the step's row, so the task's epoch need not be checked.
    """
    ours = Step.objects.filter(
        pk__in=[lease.step.pk for lease in leases],
        owner__in={lease.step.owner for lease in leases},
        state=Step.State.RUNNING,
    )
    unless_locked(ours).update(lease_expires=Now() + LEASE)
    held = set(ours.values_list("pk", "attempt"))
    return {lease for lease in leases if (lease.step.pk, lease.step.attempt) in held}
