"""What has been spent on models, and what may be."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from agents.models import ModelCall, Task
from agents.models.budgets import Budget, Unit
from agents.models.usage import DailyBudget, ModelCallQuerySet, OpenCall
from agents.queries.access import repositories_for


def calls_for(user: User) -> ModelCallQuerySet:
    return ModelCall.objects.filter(task__repository__in=repositories_for(user))


def calls_today(user_id: int) -> ModelCallQuerySet:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    return ModelCall.objects.filter(task__submitter=user_id, created__gte=midnight)


def daily_limits(user_id: int) -> dict[Unit, float]:
    own = DailyBudget.objects.filter(user=user_id).first() or DailyBudget()
    limits = {
        Unit.TOKENS: settings.USER_DAILY_MAX_TOKENS if own.max_tokens is None else own.max_tokens,
        Unit.USD: (
            settings.USER_DAILY_MAX_COST_USD if own.max_cost_usd is None else own.max_cost_usd
        ),
    }
    return {unit: limit for unit, limit in limits.items() if limit is not None}


def daily_budgets(task: Task) -> list[Budget]:
    """The daily budgets of a task's submitter."""
    limits, user = daily_limits(task.submitter_id), task.submitter_id
    return _budgets(task, limits, Task.objects.filter(submitter=user), calls_today(user))


def shared_budgets(task: Task) -> list[Budget]:
    """The budgets of a task's evaluation, which replace the daily budgets."""
    assert task.shared_budget
    calls = ModelCall.objects.filter(task__shared_budget=task.shared_budget)
    return _budgets(task, task.shared_budget.limits, task.shared_budget.tasks.all(), calls)


def _budgets(
    task: Task, limits: dict[Unit, float], tasks: QuerySet[Task], calls: ModelCallQuerySet
) -> list[Budget]:
    """The budgets for `limits`, counting what other tasks' calls in flight are about to spend."""
    if not limits:
        return []
    # In this order, a call that ends in between is counted twice, and is never missed.
    others = OpenCall.objects.alive().filter(task__in=tasks).exclude(task=task)
    claimed = others.aggregate(tokens=Sum("tokens", default=0), usd=Sum("usd", default=0.0))
    paid = calls.aggregate(
        tokens=Sum(F("prompt_tokens") + F("completion_tokens"), default=0),
        usd=Sum("cost_usd", default=0.0),
    )
    return [
        Budget(unit, limit, claimed[unit] + paid[unit], shared=True)
        for unit, limit in limits.items()
    ]


def task_usage(task: Task) -> dict[str, Any]:
    limits = {budget.unit: budget.limit for budget in task.budgets}
    _, groups = task.calls.all().totals_by_each({"by_role": "role", "by_purpose": "purpose"})
    return {
        "calls": task.model_calls,
        "prompt_tokens": task.prompt_tokens,
        "cached_tokens": task.cached_tokens,
        "completion_tokens": task.completion_tokens,
        "total_tokens": task.total_tokens,
        "cost_usd": task.cost_usd,
        "max_tokens": limits.get(Unit.TOKENS),
        "max_cost_usd": limits.get(Unit.USD),
        **{
            name: {key: asdict(totals) for key, totals in group.items()}
            for name, group in groups.items()
        },
    }


def draft_of(task_id: int) -> dict[str, Any] | None:
    """The reply that one of the task's agents is writing. Of several, the first that was asked."""
    calls = OpenCall.objects.alive().filter(task=task_id, draft__isnull=False)
    return calls.values_list("draft", flat=True).first()
