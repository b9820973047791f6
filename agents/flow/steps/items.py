"""What the steps of one plan item share."""

from typing import Any

from agents.flow.outcomes import Rework
from agents.harness.step_context import StepContext
from agents.models import Check, TodoItem
from agents.models.plans import items_of


def plan_items(step: StepContext) -> list[TodoItem]:
    return items_of(step.cursor.plan)


def current_item(step: StepContext) -> TodoItem | None:
    """The plan item under way. None while the docs are written, after the last item."""
    return next((item for item in plan_items(step) if item.index == step.cursor.item), None)


def item_variables(step: StepContext) -> dict[str, Any]:
    return {"plan": plan_items(step), "item": current_item(step)}


def evidence(step: StepContext) -> list[Check]:
    return list(Check.objects.filter(pk__in=step.cursor.change.checks))


def rework(step: StepContext, reasons: str, *, checkpoint: str = "") -> Rework:
    return Rework(step.clean(reasons), step.config.max_iterations, checkpoint=checkpoint)
