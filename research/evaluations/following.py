"""Waiting for runs in a terminal, with workers of our own if there are none."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from agents.engine.database.outages import retry_through_outages
from agents.faults import Fault
from agents.management.supervisor import start_child, stop_children
from agents.management.worker_state import a_worker_is_starting, workers_take_steps
from agents.models.budgets import dollars
from research.evaluations.queries import figures_of, results_of
from research.evaluations.scheduling import is_at_work
from research.models import Evaluation, Result

_LOOK_SECONDS = 0.25
_MOST_STARTS = 5

Say = Callable[[str], None]

# Results are not committed in the order of their times, which several hosts' clocks may give.
_COMMITTED_WITHIN = timedelta(minutes=1)


class OwnWorkers:
    """Workers started whenever no other takes steps. They always end with this process."""

    def __init__(self, count: int, say: Say) -> None:
        self._count, self._say = count, say
        self._process: subprocess.Popen[bytes] | None = None
        self._starts = 0

    def ensure(self) -> None:
        if a_worker_is_starting():  # It may yet fail, so the count of starts stands.
            return
        if workers_take_steps():
            self._starts = 0
            return
        if self._process and self._process.poll() is None:
            return
        if self._starts == _MOST_STARTS:
            raise Fault("The workers do not start: look in daedalus.log, then run this again.")
        self._starts += 1
        self._say(f"No worker is running, so this command starts {self._count} of its own.")
        self._process = start_child(["worker", "--workers", str(self._count)], sys.__stderr__)

    def end(self) -> None:
        if self._process:
            stop_children([self._process])


@contextmanager
def workers_for(runs: list[Evaluation], say: Say) -> Iterator[Callable[[], None]]:
    """Keep workers running for the runs. Yields a function that waits while they work."""
    workers = OwnWorkers(max(run.parallel for run in runs), say)

    def let_them_work() -> None:
        workers.ensure()
        time.sleep(_LOOK_SECONDS)

    try:
        yield let_them_work
    finally:
        workers.end()


def follow(runs: list[Evaluation], say: Say) -> None:
    """Report each instance as it ends, until no run has anything left to do."""
    progress = [_Progress(run, say, is_named=len(runs) > 1) for run in runs]
    with workers_for(runs, say) as let_them_work:
        while sum(retry_through_outages(each.look, say) for each in progress):
            retry_through_outages(let_them_work, say)


class _Progress:
    def __init__(self, run: Evaluation, say: Say, *, is_named: bool) -> None:
        self._run, self._say = run, say
        self._prefix = f"{run.name}: " if is_named else ""
        self._total = figures_of(run).total
        self._told = 0
        self._last: datetime | None = None
        self._seen: set[tuple[int, datetime | None]] = set()
        self._last_task = 0

    def look(self) -> bool:
        """Whether the run is still at work."""
        self._run.refresh_from_db()
        goes_on = is_at_work(self._run)
        ended = results_of(self._run).filter(finished__isnull=False).order_by("finished")
        if self._last:
            ended = ended.filter(finished__gt=self._last - _COMMITTED_WITHIN)
        for result in ended.iterator(100):
            if (result.pk, result.finished) in self._seen:
                continue
            self._seen.add((result.pk, result.finished))
            self._told, self._last = min(self._told + 1, self._total), result.finished
            self._say(f"{self._prefix}[{self._told}/{self._total}] {_described(result)}")
        begun = results_of(self._run).filter(status=Result.Status.UNDER_WAY).order_by("task_id")
        for result in begun.filter(task__gt=self._last_task):
            self._last_task = result.task_id or 0
            self._say(f"{self._prefix}Working on {result}, as task #{result.task_id}.")
        return goes_on


def _described(result: Result) -> str:
    line, task = f"{result.status:10} {result}", result.task
    if task and task.model_calls:
        cost = "price unknown" if task.cost_usd is None else dollars(task.cost_usd)
        line += f" ({task.total_tokens:,} tokens, {cost}, {task.worked_seconds:,.0f} s)"
    cut_short = result.cut_short and f"Cut short: {result.cut_short}"
    return "\n    ".join(filter(None, [line, cut_short, result.reason]))
