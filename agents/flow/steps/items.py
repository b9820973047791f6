"""What the steps of one plan item share."""

from typing import Any

from agents.flow.outcomes import Rework
from agents.harness.prompts import render
from agents.harness.step_context import StepContext
from agents.models import Check, TodoItem
from agents.models.plans import items_of

_MERGED = "What both sides do is kept, no conflict marker is left, and nothing else changes."


def plan_items(step: StepContext) -> list[TodoItem]:
    return items_of(step.cursor.plan)


def current_item(step: StepContext) -> TodoItem | None:
    """The plan item under way. None while the docs are written, after the last item."""
    if step.cursor.is_merge:
        told = render("merge_item", base=step.task.base_branch, conflicts=step.cursor.conflicts)
        return TodoItem(index=0, description=told, acceptance=_MERGED)
    return next((item for item in plan_items(step) if item.index == step.cursor.item), None)


def item_variables(step: StepContext) -> dict[str, Any]:
    item = current_item(step)
    is_request = (
        step.cursor.is_quick
        and item is not None
        and item.description == step.clean(step.task.text).strip()
    )
    return {
        "plan": [item] if step.cursor.is_merge else plan_items(step),
        "item": item,
        "item_is_request": is_request,
    }


def evidence(step: StepContext) -> list[Check]:
    return list(Check.objects.filter(pk__in=step.cursor.change.checks))


def rework(step: StepContext, reasons: str, *, checkpoint: str = "") -> Rework:
    return Rework(step.clean(reasons), step.config.max_iterations, checkpoint=checkpoint)
