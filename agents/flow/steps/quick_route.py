"""What the steps do differently on the quick route, where a person's words are the plan."""

from dataclasses import replace

from agents.engine.history.plans import add_plan_version
from agents.flow.outcomes import HandedOver
from agents.flow.steps.items import plan_items
from agents.flow.table import LEFT_OUT_WHEN_QUICK, RouteName
from agents.harness.step_context import StepContext
from agents.models import Check, Event, Task

_FULL_REVIEWS = (Check.Kind.PLANNER_REVIEW, Check.Kind.TESTER_REVIEW)


def add_item(step: StepContext, task: Task, words: str) -> None:
    """Make a person's words the plan's next item. Call it in the step's final transaction."""
    done = plan_items(step)
    plan, _ = add_plan_version(task, done, [{"description": step.clean(words).strip()}])
    step.cursor = replace(step.cursor, plan=plan.pk, item_count=len(done) + 1)


def hand_to_planner(step: StepContext, coder: str, reason: str) -> HandedOver:
    reason = step.clean(reason).strip() or "It gave no reason."
    step.final_transaction()
    told = f"Handed over to the planner, so the task goes on by the full route.\n{reason}"
    step.log(Event.Kind.AGENT, told, actor=coder)
    return HandedOver(reason, checkpoint="After handing over to the planner")


def roles_left_out(step: StepContext, checks: list[Check]) -> list[str]:
    """The evidence decides, since a change may still wait after the task has left the route."""
    was_quick = step.cursor.is_quick or step.task.first_route == RouteName.QUICK
    is_in_full = any(check.kind in _FULL_REVIEWS for check in checks)
    return list(LEFT_OUT_WHEN_QUICK) if was_quick and not is_in_full else []
