"""What the agents cost, how long they wait for people, and how their work is received."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from statistics import median
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from agents.flow.table import Phase
from agents.models import Approval, Check, Event, ModelCall, Task
from agents.queries.access import tasks_for

PERIODS = (7, 30, 90, 365)
USUAL_DAYS = 30
QUESTIONS = "Questions"

_LONGEST_BY_DAY = 30
_UNDECIDED = (*Approval.UNDECIDED, Approval.State.APPROVED_AHEAD, Approval.State.STALE)
_REVIEWS = (Check.Kind.PEER_REVIEW, Check.Kind.PLANNER_REVIEW, Check.Kind.TESTER_REVIEW)


@dataclass(frozen=True)
class Spend:
    name: str
    calls: int
    unpriced_calls: int
    tokens: int
    priced_usd: float  # A lower bound, if there are unpriced calls.


@dataclass(frozen=True)
class Waiting:
    name: str
    waits: int
    median_seconds: float | None
    longest_seconds: float | None


@dataclass(frozen=True)
class Rate:
    name: str
    count: int
    out_of: int


@dataclass(frozen=True)
class Insights:
    """All figures for a period. In a time series, a name is the first date of a day or week."""

    since: date
    days_per_step: int
    spend: Spend
    spend_over_time: list[Spend]
    spend_by_model: list[Spend]
    waiting: Waiting
    waiting_over_time: list[Waiting]
    waiting_by_model: list[Waiting]
    approval_by_model: list[Rate]
    rework_by_model: list[Rate]
    sent_back_by_reviewer: list[Rate]


def insights_for(user: User, days: int, repo: str = "") -> Insights:
    """Compute the figures for the last `days` days, including today and excluding demos."""
    since = timezone.localdate() - timedelta(days=days - 1)
    start = timezone.make_aware(datetime.combine(since, time.min))
    stride = 1 if days <= _LONGEST_BY_DAY else 7
    steps = [str(since + timedelta(days=n)) for n in range(0, days, stride)]

    def step_of(day: date) -> str:
        return steps[min((day - since).days // stride, len(steps) - 1)]

    tasks = tasks_for(user).filter(is_demo=False, updated__gte=start)
    if repo:
        tasks = tasks.filter(repository__name=repo)
    calls = _calls(tasks, start)
    decisions = _decisions(tasks, start)
    waits = [*decisions, *_questions(tasks, start)]
    commits = [each for each in decisions if each["type"] == Approval.Type.COMMIT]
    approved = [each for each in commits if each["state"] == Approval.State.APPROVED]

    calls_at = _grouped(calls, lambda row: step_of(row["day"]))
    waits_at = _grouped(waits, lambda row: step_of(timezone.localdate(row["ended"])))
    return Insights(
        since=since,
        days_per_step=stride,
        spend=_spend("", calls),
        spend_over_time=[_spend(step, calls_at[step]) for step in steps],
        spend_by_model=sorted(
            (_spend(*group) for group in _by_model(calls)), key=lambda each: -each.priced_usd
        ),
        waiting=_waiting("", waits),
        waiting_over_time=[_waiting(step, waits_at[step]) for step in steps],
        waiting_by_model=[_waiting(*group) for group in _by_model(waits)],
        approval_by_model=_rates(commits, lambda row: row["state"] == Approval.State.APPROVED),
        rework_by_model=_rates(approved, lambda row: (row["attempts"] or 1) > 1),
        sent_back_by_reviewer=_reviews(tasks, start),
    )


_Row = dict[str, Any]


def _calls(tasks: QuerySet[Task], start: datetime) -> list[_Row]:
    sums = (
        ModelCall.objects.filter(task__in=tasks, created__gte=start)
        .order_by()
        .values("model", day=TruncDate("created"))
        .annotate(
            calls=Count("pk"),
            unpriced=Count("pk", filter=Q(cost_usd=None)),
            tokens=Sum(F("prompt_tokens") + F("completion_tokens")),
            usd=Sum("cost_usd", default=0.0),
        )
    )
    return [dict(row) for row in sums]


def _decisions(tasks: QuerySet[Task], start: datetime) -> list[_Row]:
    decided = Approval.objects.filter(task__in=tasks, decided_at__gte=start)
    rows = decided.exclude(state__in=_UNDECIDED).values(
        "type",
        "state",
        began=F("created"),
        ended=F("decided_at"),
        author=F("effort__model"),
        attempts=F("effort__attempts"),
    )
    # Only commit approvals record a model. Other approvals are grouped by their type.
    return [
        {**row, "model": row["author"] or f"{Approval.Type(row['type']).label} approvals"}
        for row in rows
    ]


def _questions(tasks: QuerySet[Task], start: datetime) -> list[_Row]:
    changes = Event.objects.filter(kind=Event.Kind.PHASE)
    following = changes.filter(task=OuterRef("task"), seq__gt=OuterRef("seq")).order_by("seq")
    asked = changes.filter(task__in=tasks, message=Task(phase=Phase.WAITING_FOR_INPUT).phase_label)
    rows = asked.values(began=F("time"), ended=Subquery(following.values("time")[:1]))
    return [{**row, "model": QUESTIONS} for row in rows if row["ended"] and row["ended"] >= start]


def _reviews(tasks: QuerySet[Task], start: datetime) -> list[Rate]:
    counts = (
        Check.objects.filter(task__in=tasks, kind__in=_REVIEWS, created__gte=start)
        .order_by("model")
        .values_list("model")
        .annotate(failed=Count("pk", filter=Q(outcome=Check.Outcome.FAILED)), all=Count("pk"))
    )
    return [Rate(*row) for row in counts]


def _grouped(rows: Iterable[_Row], key: Callable[[_Row], str]) -> dict[str, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _by_model(rows: list[_Row]) -> list[tuple[str, list[_Row]]]:
    return sorted(_grouped(rows, lambda row: str(row["model"])).items())


def _spend(name: str, rows: list[_Row]) -> Spend:
    calls, unpriced, tokens, usd = (
        sum(row[field] for row in rows) for field in ("calls", "unpriced", "tokens", "usd")
    )
    return Spend(name, calls, unpriced, tokens, round(usd, 6))


def _waiting(name: str, rows: list[_Row]) -> Waiting:
    seconds = [(row["ended"] - row["began"]).total_seconds() for row in rows]
    return Waiting(name, len(rows), median(seconds) if rows else None, max(seconds, default=None))


def _rates(rows: list[_Row], counts: Callable[[_Row], bool]) -> list[Rate]:
    return [Rate(name, sum(map(counts, group)), len(group)) for name, group in _by_model(rows)]
