"""The installation's figures as Prometheus metrics.

All come from the database, so every web process gives the same, and none reads a finished step.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

from django.db.models import Count, QuerySet
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from agents.flow.table import Phase, StepName
from agents.models import Approval, Task
from agents.models.counters import StepTally, UsageTally
from agents.queries.workers import WorkerState, queue_now, state_of, steps_of, workers_with_steps

MOST_MODELS = 50  # People type these names. The first keep theirs, and the rest share one label.
OTHER_MODELS = "other"

_USAGE = ("calls", "unpriced_calls", "prompt_tokens", "cached_tokens", "completion_tokens")


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _work()
        yield from _workers()
        yield _step_time()
        yield from _usage()


def _work() -> Iterator[Metric]:
    queue = queue_now()
    yield GaugeMetricFamily("daedalus_queue_depth", "Steps that wait for a worker.", queue.depth)
    yield GaugeMetricFamily(
        "daedalus_queue_oldest_age_seconds",
        "How long the oldest queued step has waited.",
        queue.longest_wait_seconds,
    )
    phases = dict.fromkeys(Phase, 0) | _counted(Task.objects.all(), "phase")
    yield _gauge("daedalus_tasks", "Tasks in each phase.", "phase", phases)
    pending = Approval.objects.filter(state=Approval.State.PENDING)
    types = dict.fromkeys(Approval.Type.values, 0) | _counted(pending, "type")
    yield _gauge("daedalus_approvals_waiting", "Approvals that wait for a person.", "type", types)


def _workers() -> Iterator[Metric]:
    states, slots = dict.fromkeys(WorkerState, 0), {"busy": 0, "free": 0}
    for worker in workers_with_steps():
        state, busy = state_of(worker), len(steps_of(worker))
        states[state] += 1
        if state != WorkerState.SILENT:
            slots["busy"] += busy
            slots["free"] += 0 if worker.is_draining else max(0, worker.slots - busy)
    yield _gauge("daedalus_workers", "Workers on all hosts.", "state", states)
    yield _gauge("daedalus_worker_slots", "Slots of the workers that report.", "state", slots)


def _step_time() -> Metric:
    # Every step has its series from the start, or Prometheus would miss its first increase.
    counts: dict[str, Counter[float]] = defaultdict(Counter, {name: Counter() for name in StepName})
    milliseconds: Counter[str] = Counter()
    for counter in StepTally.objects.all():
        counts[counter.step][counter.bound_ms or inf] += counter.count
        milliseconds[counter.step] += counter.milliseconds
    histogram = HistogramMetricFamily(
        "daedalus_step_duration_seconds", "From a step's last claim to its end.", labels=["step"]
    )
    for step, found in counts.items():
        buckets = [
            (_seconds_label(bound), sum(n for top, n in found.items() if top <= bound))
            for bound in (*StepTally.BOUNDS_MS, inf)
        ]
        histogram.add_metric([str(step)], buckets, milliseconds[step] / 1000)
    return histogram


def _seconds_label(bound_ms: float) -> str:
    return "+Inf" if bound_ms == inf else str(bound_ms / 1000)


def _usage() -> Iterator[Metric]:
    tokens = CounterMetricFamily(
        "daedalus_model_tokens", "Tokens, each under one kind.", labels=["model", "kind"]
    )
    cost = CounterMetricFamily(
        "daedalus_model_cost_usd", "US dollars, for calls of known price.", labels=["model"]
    )
    calls = CounterMetricFamily(
        "daedalus_model_calls", "Calls, finished or not.", labels=["model", "price"]
    )
    for model, used in _usage_by_model().items():
        tokens.add_metric([model, "prompt"], used["prompt_tokens"] - used["cached_tokens"])
        tokens.add_metric([model, "cached"], used["cached_tokens"])
        tokens.add_metric([model, "completion"], used["completion_tokens"])
        cost.add_metric([model], used["nano_usd"] / UsageTally.NANOS_PER_USD)
        calls.add_metric([model, "known"], used["calls"] - used["unpriced_calls"])
        calls.add_metric([model, "unknown"], used["unpriced_calls"])
    yield from (tokens, cost, calls)


def _usage_by_model() -> dict[str, Counter[str]]:
    used: dict[str, Counter[str]] = defaultdict(Counter)
    for amounts in UsageTally.objects.order_by("id").values("model", "nano_usd", *_USAGE):
        model = amounts.pop("model")
        used[model if model in used or len(used) < MOST_MODELS else OTHER_MODELS].update(amounts)
    return used


def _counted(rows: QuerySet, column: str) -> dict[str, int]:
    return dict(rows.order_by().values_list(column).annotate(Count("pk")))


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, int]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([str(key)], value)
    return gauge
