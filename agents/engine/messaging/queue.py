"""django-q2 carries jobs to workers. A message may be lost or doubled: the rows decide.

A step's message says only that there is a step. Which one, agents.engine.fairness decides when
a worker is free. Messages are not acknowledged: `resend_lost` replaces those that are lost.
"""

import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django_q.brokers import get_broker
from django_q.signing import BadSignature, SignedPackage
from django_q.tasks import async_task
from django_q.worker import worker

from agents.models import Step

_RUN_NEXT_STEP = "agents.engine.workers.runner.run_next_step"
_LOOK_WITHOUT_BROKER_SECONDS = 0.25


def enqueue_step() -> None:
    async_task(_RUN_NEXT_STEP)


def resend_lost() -> None:
    """Send messages until there is one for each queued step."""
    if queued := _queued_steps():
        messages = get_broker().queue_size()
        for _ in range(0 if messages is None else queued - messages):
            enqueue_step()


def _queued_steps() -> int:
    return Step.objects.filter(state=Step.State.QUEUED).count()


class Job:
    """One message, run by django-q2's worker loop. It stands in for that loop's queues and timer.

    django-q2's own are guarded by locks that all workers share, so killing an idle worker leaves
    the rest waiting for ever. Here each job has a worker loop of its own, and shares nothing.
    """

    def __init__(self, package: dict[str, Any]) -> None:
        self._packages = [package]

    def run(self) -> None:
        """Run the job on this thread. What the job raises comes out as a RuntimeError."""
        worker(self, self, self, timeout=None)

    def get(self) -> dict[str, Any] | str:
        return self._packages.pop() if self._packages else "STOP"

    def put(self, finished: dict[str, Any]) -> None:
        if not finished["success"]:
            raise RuntimeError(finished["result"])

    def get_lock(self) -> AbstractContextManager[None]:
        return nullcontext()


class QueueConsumer:
    """Takes jobs for one process, in one thread. While it is open, a worker listens."""

    def __init__(self) -> None:
        self._broker = get_broker()
        self._broker.open()
        self._steps_without_message = 0

    def take(self, timeout: float) -> Job | None:
        deadline = time.monotonic() + timeout
        while True:
            take = self._take_message if self._broker.is_up() else self._take_without_broker
            job = take(max(0, deadline - time.monotonic()))
            if job or time.monotonic() >= deadline:
                return job

    def close(self) -> None:
        self._broker.close()

    def _take_message(self, timeout: float) -> Job | None:
        if not (payload := self._broker.take(timeout)):
            return None
        try:
            package = SignedPackage.loads(payload)
        except BadSignature:  # Not ours, or signed with a former secret key.
            return None
        # An older release named the function otherwise. The sweeper sends a new message instead.
        return Job(package) if package["func"] == _RUN_NEXT_STEP else None

    def _take_without_broker(self, timeout: float) -> Job | None:
        if not self._steps_without_message:
            time.sleep(min(timeout, _LOOK_WITHOUT_BROKER_SECONDS))
            self._steps_without_message = _queued_steps()
        if not self._steps_without_message:
            return None
        self._steps_without_message -= 1
        return Job({"name": "unannounced", "func": _RUN_NEXT_STEP, "args": (), "kwargs": {}})
