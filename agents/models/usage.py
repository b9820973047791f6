from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Count, F, Min, Sum
from django.db.models.functions import Now
from django.utils import timezone

from agents.models.fields import JSONText
from agents.models.steps import Step


@dataclass(frozen=True)
class Totals:
    calls: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    total_tokens: int
    cost_usd: float | None  # None when any call's price is unknown.


# For purposes that a role's name does not imply.
_DOING = {
    **dict.fromkeys(("peer_reviewer", "planner_reviewer", "branch_reviewer"), "reviewing"),
    "architecture": "summarising",
    "compaction": "compacting",
    "researcher": "researching",
}


class ModelCallQuerySet(models.QuerySet["ModelCall"]):
    def totals(self) -> Totals:
        return _added_up([self.aggregate(**_SUMS)])

    def totals_by_work(self) -> list[tuple[str, str, Totals]]:
        """Each role, what else it was doing, and its totals, in the order of their first calls."""
        rows = self.values("role", "purpose").annotate(first=Min("pk"), **_SUMS).order_by("first")
        return [(row["role"], _DOING.get(row["purpose"], ""), _added_up([row])) for row in rows]

    def totals_by_each(
        self, fields: Mapping[str, str]
    ) -> tuple[Totals, dict[str, dict[str, Totals]]]:
        """The overall totals and those grouped by each field, from one pass over the calls."""
        rows = list(self.order_by().values(*fields.values()).annotate(**_SUMS))

        def parts(field: str) -> dict[str, Totals]:
            groups = groupby(sorted(rows, key=itemgetter(field)), itemgetter(field))
            return {value: _added_up(list(group)) for value, group in groups}

        return _added_up(rows), {name: parts(field) for name, field in fields.items()}


_SUMS = {
    "count": Count("pk"),
    "priced": Count("cost_usd"),
    "prompt": Sum("prompt_tokens"),
    "cached": Sum("cached_tokens"),
    "completion": Sum("completion_tokens"),
    "usd": Sum("cost_usd"),
}


def _added_up(rows: Sequence[Mapping[str, Any]]) -> Totals:
    count, priced, prompt, cached, completion, usd = (
        sum(row[name] or 0 for row in rows) for name in _SUMS
    )
    cost = round(float(usd), 6) if priced == count else None
    return Totals(count, prompt, cached, completion, prompt + completion, cost)


class ModelCall(models.Model):
    """The cost of one call to a model. It counts for the submitter, and no rewind undoes it."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="calls")
    role = models.CharField(max_length=20, help_text="Whose model it was.")
    purpose = models.CharField(max_length=40)
    model = models.TextField()
    prompt_tokens = models.PositiveBigIntegerField()
    cached_tokens = models.PositiveBigIntegerField(default=0, help_text="Part of the prompt's.")
    completion_tokens = models.PositiveBigIntegerField()
    cost_usd = models.FloatField(null=True, help_text="Empty when the price is unknown.")
    unfinished = models.BooleanField(
        default=False,
        help_text="It broke off, was stopped or declined. It may be an estimate.",
    )
    # Our estimate of the prompt's tokens. Its error corrects the next estimate.
    estimated_tokens = models.PositiveBigIntegerField(default=0)
    created = models.DateTimeField(default=timezone.now, db_index=True)

    objects = ModelCallQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Call {self.pk}"


class OpenCallQuerySet(models.QuerySet["OpenCall"]):
    def alive(self) -> "OpenCallQuerySet":
        """The calls whose step still holds its lease. A killed worker leaves its row behind."""
        return self.filter(
            step__state=Step.State.RUNNING,
            step__attempt=F("attempt"),
            step__lease_expires__gt=Now(),
        )


class OpenCall(models.Model):
    """A task's call in flight: its claim on the budgets, and its reply so far."""

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="+")
    step = models.ForeignKey(Step, on_delete=models.CASCADE, related_name="+")
    attempt = models.PositiveIntegerField()
    tokens = models.PositiveBigIntegerField()
    usd = models.FloatField()
    if_lost = JSONText(null=True)  # The fields of its ModelCall, should its worker die.
    draft = JSONText(null=True)

    objects = OpenCallQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Open call of task #{self.task_id}"


class DailyBudget(models.Model):
    """One user's daily limits. An empty field leaves the installation's limit in force."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+"
    )
    max_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    max_cost_usd = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Daily budget of {self.user}"
