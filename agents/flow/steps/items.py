"""What the steps of one plan item share."""

from typing import Any

from agents.flow.cursor import Cursor
from agents.harness.step_context import StepContext
from agents.models import Check, TodoItem
from agents.models.plans import items_of
from agents.text.cleaning import clipped

_QUOTED_CHARACTERS = 3000


def plan_items(step: StepContext) -> list[TodoItem]:
    return items_of(step.cursor.plan)


def current_item(step: StepContext) -> TodoItem | None:
    """None while the docs are written, which come after the last item."""
    return next((item for item in plan_items(step) if item.index == step.cursor.item), None)


def item_name(cursor: Cursor) -> str:
    return "the docs" if cursor.documenting else f"item {cursor.item + 1}"


def item_variables(step: StepContext) -> dict[str, Any]:
    return {"plan": plan_items(step), "item": current_item(step)}


def evidence(step: StepContext) -> list[Check]:
    return list(Check.objects.filter(pk__in=step.cursor.change.checks))


def send_back(step: StepContext, reasons: str, *, checkpoint: str = "") -> None:
    """To whoever wrote the change or, once they have had all their tries, to a person first."""
    reasons = step.clean(reasons)
    tries = step.cursor.iterations + 1
    if tries < step.config.max_iterations:
        step.advance(step.cursor.sent_back(reasons, iterations=tries), checkpoint=checkpoint)
        return
    question = (
        f"The work on {item_name(step.cursor)} has been sent back {tries} times. "
        "What should be done differently? If the item's verify command is at fault, correct it "
        f"under Todo items in the admin first.\n\n{clipped(reasons, _QUOTED_CHARACTERS)}"
    )
    cursor = step.cursor.sent_back(reasons, iterations=0)
    step.advance(cursor, checkpoint=checkpoint, question=question)
