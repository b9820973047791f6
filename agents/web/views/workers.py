"""The workers' health."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.actions import health
from agents.models import Worker
from agents.queries.access import require_overseer
from agents.queries.workers import WorkerState, state_of, steps_of, workers_with_steps
from agents.web.refused import page, person

_TONES = {
    WorkerState.WORKING: "running",
    WorkerState.IDLE: "good",
    WorkerState.DRAINING: "waiting",
    WorkerState.SILENT: "bad",
}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


@page
def workers_page(request: HttpRequest) -> HttpResponse:
    require_overseer(person(request))
    summary, workers = health.summary(), list(workers_with_steps())
    context = {
        "summary": summary,
        "longest_wait": _duration(summary.queue.longest_wait_seconds),
        "cards": [_card(worker) for worker in sorted(workers, key=lambda each: each.is_silent)],
        "none_runs": all(worker.is_silent for worker in workers),
    }
    return render(request, "workers/workers.html", context)


def _card(worker: Worker) -> dict[str, Any]:
    state = state_of(worker)
    return {
        "worker": worker,
        "state": state,
        "tone": _TONES[state],
        "up_for": _since(worker.started),
        "silent_for": _since(worker.seen),
        "steps": [(step, _since(step.started or step.queued)) for step in steps_of(worker)],
    }


def _since(time: datetime) -> str:
    return _duration((timezone.now() - time).total_seconds())


def _duration(seconds: float) -> str:
    """Format a duration in the largest unit of which it has at least two."""
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return f"{max(0, int(seconds // size))}\N{NO-BREAK SPACE}{unit}"
