"""Adds to the metrics' totals, in the transaction that records what is counted."""

from datetime import timedelta
from typing import Any

from django.db.models import F, QuerySet, Subquery
from django.utils import timezone

from agents.models import ModelCall, Step
from agents.models.counters import StepTally, UsageTally


def count_step(step: Step) -> None:
    """Add a step that has just finished to the histogram, timed from its last claim."""
    now = timezone.now()
    took = max(0, (now - (step.started or now)) // timedelta(milliseconds=1))
    bound = next((bound for bound in StepTally.BOUNDS_MS if took <= bound), None)
    _add(
        StepTally.objects.all(), {"step": step.name, "bound_ms": bound}, count=1, milliseconds=took
    )


def count_call(call: ModelCall) -> None:
    _add(
        UsageTally.objects.all(),
        {"model": call.model},
        calls=1,
        unpriced_calls=int(call.cost_usd is None),
        prompt_tokens=call.prompt_tokens,
        cached_tokens=min(call.cached_tokens, call.prompt_tokens),
        completion_tokens=call.completion_tokens,
        nano_usd=round((call.cost_usd or 0) * UsageTally.NANOS_PER_USD),
    )


def _add(counters: QuerySet[Any], key: dict[str, Any], **amounts: int) -> None:
    # Where other transactions hold all rows of the key, one more is made, so no task waits for
    # another. A key never has more rows than there were writers at one moment.
    free = counters.filter(**key).select_for_update(skip_locked=True).values("pk")[:1]
    raised = {name: F(name) + amount for name, amount in amounts.items()}
    if not counters.filter(pk=Subquery(free)).update(**raised):
        counters.create(**key, **amounts)
