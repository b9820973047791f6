"""The background job that marks hunks. It holds no step, so no agent and no commit waits for it.

Each pool works on one marking at a time, under a lease on its row. Every run is stored, so another
process, on any host, goes on where a lost one stopped.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agents import hooks
from agents.engine.history.events import record_event
from agents.engine.lease_owners import owner_is_dead, owner_name
from agents.engine.leases import Lease
from agents.engine.messaging import wake
from agents.engine.workers.sweeper import CRASHES_BEFORE_PAUSE
from agents.faults import Cancelled, Fault
from agents.flow.cursor import Cursor
from agents.flow.evidence.hunks.running import MarkingRuns, OutOfTime
from agents.harness.sandboxes import MARKING_SLOT
from agents.harness.step_context import StepContext
from agents.known_secrets import without_secrets
from agents.log_context import about_task
from agents.models import Approval, Event, Marking, Step
from agents.models.markings import given_up, summary_of

logger = logging.getLogger(__name__)

_LEASE = timedelta(seconds=60)
_RENEW_SECONDS = 2
_TURN_SECONDS = 30  # Then a marking that has had less time gets its turn.
_NICENESS = 5


def _wanted() -> QuerySet[Marking]:
    named = Approval.objects.filter(marking=OuterRef("pk")).exclude(state__in=Approval.SUPERSEDED)
    return Marking.objects.filter(Exists(named), is_done=False)


def _next_free() -> tuple[int, int] | None:
    """The id and the attempt of the marking that nobody works on, and that has had least time."""
    rows = _wanted().annotate(is_over=Q(lease_expires__lt=Now())).order_by("seconds", "pk")
    for pk, attempt, owner, is_over in rows.values_list("pk", "attempt", "owner", "is_over"):
        if not owner or is_over or owner_is_dead(owner):
            return pk, attempt
    return None


def next_marking_due() -> datetime | None:
    return timezone.now() if _next_free() else None


def mark_due_changes(keep_going: Callable[[], bool] = lambda: True) -> None:
    while keep_going() and (free := _next_free()):
        if lease := _MarkingLease.take(*free):
            with about_task(lease.marking.task_id):
                _take_turn(lease, keep_going)


def _mark_when_idle(keep_going: Callable[[], bool]) -> None:
    os.nice(_NICENESS)  # Its test runs yield the processor to those that decide something.
    mark_due_changes(keep_going)


HUNK_MARKS = hooks.BackgroundJob(next_marking_due, _mark_when_idle)


class _MarkingLease(Lease):
    """The right to work on a marking. Code that is written for steps takes it for a step's."""

    def __init__(self, marking: Marking) -> None:
        super().__init__(Step(task_id=marking.task_id))
        self.marking = marking
        self.row = Marking.objects.filter(pk=marking.pk, attempt=marking.attempt)

    @classmethod
    def take(cls, pk: int, attempt: int) -> "_MarkingLease | None":
        row = Marking.objects.filter(pk=pk, attempt=attempt, is_done=False)
        ours = {"owner": owner_name(os.getpid()), "lease_expires": Now() + _LEASE}
        # It counts as a crash until a run is stored, or the lease is given back.
        if not row.update(attempt=attempt + 1, crashes=F("crashes") + 1, **ours):
            return None
        marking = Marking.objects.filter(pk=pk, attempt=attempt + 1).first()
        return cls(marking) if marking else None

    def is_held(self) -> bool:
        return (self.row & _wanted()).exists()

    @contextmanager
    def renewed(self) -> Iterator[threading.Event]:
        """The yielded event is set once the lease is lost, or no approval needs the marks."""
        lost, ended = threading.Event(), threading.Event()

        def renew() -> None:
            with closing(connection):
                while not ended.wait(_RENEW_SECONDS):
                    with suppress(Error):
                        if not (self.row & _wanted()).update(lease_expires=Now() + _LEASE):
                            lost.set()

        thread = threading.Thread(target=renew, name="marking-lease", daemon=True)
        thread.start()
        try:
            yield lost
        finally:
            ended.set()
            thread.join()

    def store(self, **fields: Any) -> None:
        with self.write() as task:
            self.row.update(crashes=0, **fields | ({"runs": []} if fields["is_done"] else {}))
            self.marking.refresh_from_db()
            if self.marking.is_done:
                titles = self.marking.approvals.values_list("title", flat=True)
                told = f"{summary_of(self.marking.hunks)}\n{titles.first()}"
                record_event(task, Event.Kind.INFO, told)
            transaction.on_commit(partial(wake.wake, wake.EVENTS, task.pk))


class _MarkingContext(StepContext):
    """The task as it stood when the change was tested."""

    def __init__(
        self, lease: _MarkingLease, cancelled: Callable[[], bool], resources: ExitStack
    ) -> None:
        super().__init__(lease, cancelled, resources)
        self.cursor = Cursor.load(lease.marking.cursor)
        self.slot_name = f"{MARKING_SLOT}{lease.marking.pk}"

    def log(self, kind: Event.Kind, message: str, **details: Any) -> None:
        if kind != Event.Kind.COMMAND:  # `prepare` runs for each mutant.
            super().log(kind, message, **details)


def _take_turn(lease: _MarkingLease, keep_going: Callable[[], bool]) -> None:
    with ExitStack() as resources, lease.renewed() as lost:
        try:
            step = _MarkingContext(lease, lambda: lost.is_set() or not keep_going(), resources)
            problem = _work(step, lease)
        except Cancelled:
            problem = ""
        except Error:  # The process ends, and the next one goes on from what is stored.
            raise
        except (Fault, OSError) as fault:
            problem = f"The tests could not be run: {without_secrets(str(fault))}"
        except Exception as error:
            logger.exception("Marking %s failed", lease.marking.pk)
            problem = f"An unexpected {type(error).__name__} stopped this: see the server's log."
        if problem:
            with suppress(Cancelled):
                lease.store(hunks=given_up(lease.marking.hunks, problem), is_done=True)
        # Before the resources are freed: a container is kept while its marking has an owner.
        lease.row.update(owner="", crashes=0)


def _work(step: StepContext, lease: _MarkingLease) -> str:
    """Run tests until the marking is done or its turn is over. Returns why it gives up, if so."""
    if lease.marking.crashes > CRASHES_BEFORE_PAUSE:
        return "The worker died several times while it tried this."
    began, earlier = time.monotonic(), lease.marking.seconds
    runs, limit = MarkingRuns(step, lease.marking), step.task.repository.marking_seconds
    while True:
        try:
            if not runs.is_done:
                runs.run_next(limit - earlier - (time.monotonic() - began))
        except OutOfTime:
            return f"The repository's time limit of {limit:,} seconds was reached first."
        lease.store(
            **runs.progress(), seconds=earlier + time.monotonic() - began, is_done=runs.is_done
        )
        if runs.is_done or time.monotonic() > began + _TURN_SECONDS:
            return ""
