"""Runs side by side, on the instances that all of them scored."""

from collections import defaultdict
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Count, Q

from agents.refusals import NotFound, Refusal
from research.evaluations.configurations import MOST_CONFIGURATIONS
from research.evaluations.queries import Figures, figures_by_run, runs_for
from research.evaluations.statistics import SIGNIFICANCE, chance_of_split
from research.models import Evaluation, Result


@dataclass(frozen=True)
class Difference:
    """How one run differs from the first of those compared."""

    gained: int  # Instances that it resolved, and the first did not.
    lost: int
    p_value: float
    could_be_chance: bool


@dataclass(frozen=True)
class Entrant:
    run: Evaluation
    figures: Figures
    left_out: int  # Its instances that not all runs scored.
    difference: Difference | None


@dataclass(frozen=True)
class Outcome:
    run_id: int
    resolved: bool
    task_id: int


@dataclass(frozen=True)
class Split:
    instance_id: str
    title: str
    outcomes: list[Outcome]  # In the order of the runs.


@dataclass(frozen=True)
class Comparison:
    entrants: list[Entrant]
    common: int  # With none, each entrant's figures are its own, and are not comparable.
    splits: list[Split]

    @property
    def leaves_some_out(self) -> bool:
        return any(entrant.left_out for entrant in self.entrants)


def compare_runs(user: User, run_ids: list[int]) -> Comparison:
    run_ids = list(dict.fromkeys(run_ids))
    if not 2 <= len(run_ids) <= MOST_CONFIGURATIONS:
        raise Refusal(f"Choose from 2 to {MOST_CONFIGURATIONS} runs to compare.")
    found = runs_for(user).in_bulk(run_ids)
    if missing := [pk for pk in run_ids if pk not in found]:
        raise NotFound(f"There is no evaluation run {missing[0]}.")
    runs = [found[pk] for pk in run_ids]

    scored = Result.objects.filter(run__in=runs, status__in=Result.SCORED)
    by_key = scored.order_by().values("key").annotate(runs=Count("pk")).filter(runs=len(runs))
    in_all = Q(key__in=by_key.values("key"))
    own, shared = figures_by_run(runs), figures_by_run(runs, in_all)
    common = shared[run_ids[0]].scored
    resolvers = Count("pk", filter=Q(status=Result.Status.RESOLVED))
    disputed = by_key.annotate(resolvers=resolvers).filter(resolvers__gt=0, resolvers__lt=len(runs))

    outcomes: dict[tuple[str, str], dict[int, Outcome]] = defaultdict(dict)
    titles: dict[str, str] = {}
    columns = ("instance_id", "key", "title", "run", "status", "task")
    differing = scored.filter(key__in=disputed.values("key")).values_list(*columns)
    for name, key, title, run, status, task in differing:
        titles[key] = title or titles.get(key, "")
        outcomes[name, key][run] = Outcome(run, status == Result.Status.RESOLVED, task)
    splits = [
        Split(name, titles[key], [by_run[pk] for pk in run_ids])
        for (name, key), by_run in sorted(outcomes.items())
    ]
    entrants = [
        Entrant(
            run,
            (shared if common else own)[run.pk],
            own[run.pk].total - common,
            _difference(splits, place, len(runs)) if place and common else None,
        )
        for place, run in enumerate(runs)
    ]
    return Comparison(entrants, common, splits)


def _difference(splits: list[Split], place: int, runs: int) -> Difference:
    pairs = [(split.outcomes[0].resolved, split.outcomes[place].resolved) for split in splits]
    gained, lost = pairs.count((False, True)), pairs.count((True, False))
    p_value = chance_of_split(lost, gained)
    # Bonferroni: among many runs, one would otherwise stand out by luck.
    return Difference(gained, lost, p_value, p_value >= SIGNIFICANCE / (runs - 1))
