"""The health of the workers on all hosts, and of their queue."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import Count, Min, Prefetch, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agents.models import Step, Task, Worker


class WorkerState(StrEnum):
    WORKING = "working"
    IDLE = "idle"
    DRAINING = "draining"
    SILENT = "silent"


@dataclass(frozen=True)
class Queue:
    depth: int
    longest_wait_seconds: float


def queue_now() -> Queue:
    queued = Step.objects.filter(state=Step.State.QUEUED)
    found = queued.aggregate(depth=Count("pk"), oldest=Min("queued"))
    now = timezone.now()
    # Another host's clock may be ahead.
    return Queue(found["depth"], max(0.0, (now - (found["oldest"] or now)).total_seconds()))


def workers_with_steps() -> QuerySet[Worker]:
    """All workers, each with `running`: the steps in its slots, oldest first."""
    tasks = Prefetch("task", Task.objects.only("text", "issue_title"))
    running = Step.objects.filter(state=Step.State.RUNNING).order_by("started", "id")
    return Worker.objects.prefetch_related(
        Prefetch("steps", running.prefetch_related(tasks), to_attr="running")
    )


def steps_of(worker: Worker) -> list[Step]:
    """The running steps of a worker that came from `workers_with_steps`."""
    return vars(worker)["running"]


def state_of(worker: Worker) -> WorkerState:
    if worker.is_silent:
        return WorkerState.SILENT
    if worker.is_draining:
        return WorkerState.DRAINING
    return WorkerState.WORKING if steps_of(worker) else WorkerState.IDLE


def running_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen__gte=Now() - Worker.SILENT_AFTER)


def no_worker_runs() -> bool:
    return not running_workers().exists()
