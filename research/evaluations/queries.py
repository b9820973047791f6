"""Who may see a run, and what it has come to."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum

from agents.known_secrets import known_secrets
from agents.models import Role, Task
from agents.queries.access import repositories_for, role_in
from agents.refusals import Forbidden, NotFound, NothingToExport
from research.evaluations.statistics import wilson_interval
from research.models import Evaluation, Result

Status = Result.Status


def runs_for(user: User, at_least: Role = Role.VIEWER) -> QuerySet[Evaluation]:
    """Runs in all of whose sources the user has the role. For an unknown source, site-wide."""
    sourced = Result.objects.filter(run=OuterRef("pk"), source__isnull=False)
    closed = sourced.exclude(source__in=repositories_for(user, at_least))
    runs = Evaluation.objects.exclude(Exists(closed)).select_related("budget")
    return runs if role_in(user, None) >= at_least else runs.filter(has_unknown_sources=False)


def get_run(user: User | None, run_id: int) -> Evaluation:
    """A run that the user may see. No user means the server's operator, as in the actions."""
    runs = runs_for(user) if user else Evaluation.objects.all()
    if run := runs.filter(pk=run_id).first():
        return run
    raise NotFound(f"There is no evaluation run {run_id}.")


def may_control(user: User, run: Evaluation) -> bool:
    return runs_for(user, Role.MAINTAINER).filter(pk=run.pk).exists()


def require_control(user: User | None, run_id: int) -> None:
    run = get_run(user, run_id)
    if user and not may_control(user, run):
        raise Forbidden(f"Only a maintainer of its repositories may direct run {run.pk}: ask one.")


def results_of(*runs: Evaluation) -> QuerySet[Result]:
    results = Result.objects.filter(run__in=runs).select_related("task")
    return results.defer("instance", "patch", "task__context", "task__text")


def retryable(run: Evaluation) -> QuerySet[Result]:
    """The results to retry. A row that could not be read would fail again, so it is left out."""
    return run.results.filter(status=Status.ERROR).exclude(key="")


@dataclass(frozen=True)
class Figures:
    """A run's totals. Cost and time, like the rate, cover the scored instances only."""

    total: int = 0
    resolved: int = 0
    unresolved: int = 0
    errors: int = 0
    under_way: int = 0
    not_run: int = 0
    cut_short: int = 0
    tokens: int = 0
    priced_usd: float = 0
    unpriced_calls: int = 0
    seconds: float = 0

    @property
    def scored(self) -> int:
        return self.resolved + self.unresolved

    @property
    def ended(self) -> int:
        return self.scored + self.errors

    @property
    def rate(self) -> float | None:
        return self.resolved / self.scored if self.scored else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson_interval(self.resolved, self.scored) if self.scored else None

    @property
    def cost_usd(self) -> float | None:
        """The cost, or None if any call's price is unknown: a partial sum would mislead."""
        return None if self.unpriced_calls else round(self.priced_usd, 6)

    @property
    def cost_per_resolved_usd(self) -> float | None:
        is_known = self.resolved and not self.unpriced_calls
        return round(self.priced_usd / self.resolved, 6) if is_known else None

    @property
    def seconds_per_resolved(self) -> float | None:
        return round(self.seconds / self.resolved, 1) if self.resolved else None


_SCORED = Q(status__in=Result.SCORED)
_SUMS: dict[str, Any] = {
    "total": Count("pk"),
    "resolved": Count("pk", filter=Q(status=Status.RESOLVED)),
    "unresolved": Count("pk", filter=Q(status=Status.UNRESOLVED)),
    "errors": Count("pk", filter=Q(status=Status.ERROR)),
    "under_way": Count("pk", filter=Q(status=Status.UNDER_WAY)),
    "not_run": Count("pk", filter=Q(status=Status.NOT_RUN)),
    "cut_short": Count("pk", filter=_SCORED & ~Q(cut_short="")),
    "tokens": Sum(F("task__prompt_tokens") + F("task__completion_tokens"), filter=_SCORED),
    "priced_usd": Sum("task__priced_usd", filter=_SCORED),
    "unpriced_calls": Sum("task__unpriced_calls", filter=_SCORED),
    "seconds": Sum("task__worked_seconds", filter=_SCORED),
}


def figures_by_run(runs: Collection[Evaluation], only: Q | None = None) -> dict[int, Figures]:
    results = Result.objects.filter(only or Q(), run__in=runs).order_by()
    rows = results.values_list("run").annotate(**{f"sum_{n}": each for n, each in _SUMS.items()})
    found = {
        run: Figures(**{name: value or 0 for name, value in zip(_SUMS, sums, strict=True)})
        for run, *sums in rows
    }
    return {run.pk: found.get(run.pk, Figures()) for run in runs}


def figures_of(run: Evaluation) -> Figures:
    return figures_by_run([run])[run.pk]


@dataclass(frozen=True)
class Spent:
    tokens: int
    cost_usd: float | None


def spent_by(run: Evaluation) -> Spent:
    """All that counts against the run's budget, which includes errors and their retries."""
    sums = Task.objects.filter(shared_budget=run.budget_id).aggregate(
        tokens=Sum(F("prompt_tokens") + F("completion_tokens"), default=0),
        usd=Sum("priced_usd", default=0.0),
        unpriced=Sum("unpriced_calls", default=0),
    )
    return Spent(sums["tokens"], None if sums["unpriced"] else round(sums["usd"], 6))


RESULT_FIELDS = (
    *("instance_id", "row", "run", "configuration", "status", "resolved", "error", "finding"),
    *("cut_short", "task_id", "tokens", "cost_usd", "seconds", "agent", "title"),
)


def result_data(result: Result, run: Evaluation) -> dict[str, Any]:
    task, is_error = result.task, result.status == Status.ERROR
    return {
        "instance_id": result.instance_id or None,
        "row": result.row,
        "run": run.pk,
        "configuration": run.name,
        "status": result.status,
        "resolved": result.status == Status.RESOLVED,
        "error": result.reason if is_error else None,
        "finding": None if is_error else result.reason or None,
        "cut_short": result.cut_short or None,
        "task_id": result.task_id,
        "tokens": task.total_tokens if task else 0,
        "cost_usd": task.cost_usd if task else 0.0,
        "seconds": round(task.worked_seconds, 1) if task else 0.0,
        "agent": run.agent_names or None,
        "title": result.title or None,
    }


def all_result_data(run: Evaluation) -> Iterator[dict[str, Any]]:
    return (result_data(result, run) for result in results_of(run).iterator(100))


def predictions_of(run: Evaluation) -> Iterator[dict[str, str]]:
    """SWE-bench predictions, one for each instance whose patch is final."""
    patches = run.results.filter(has_patch=True).values_list("instance_id", "patch")
    if not patches.exists():
        raise NothingToExport(
            f"no instance of run {run.pk} has a patch yet. Let it go on, or retry its errors."
        )
    name = f"daedalus-{run.pk}"  # The harness makes a folder and a container of this name.
    secrets = known_secrets()  # A patch quotes the repository, which may hold one.
    for instance_id, patch in patches.iterator(10):
        shown = secrets.masked(patch)
        yield {"instance_id": instance_id, "model_name_or_path": name, "model_patch": shown}
