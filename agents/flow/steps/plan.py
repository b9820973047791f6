"""The planner turns the request into items, or what remains of it into new ones."""

from dataclasses import replace

from agents.engine.history.plans import add_plan_version
from agents.flow.outcomes import Done, Outcome
from agents.flow.plan_limits import ITEM_FIELDS
from agents.flow.steps.items import plan_items
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import converse, report_hand_in
from agents.harness.roles import PLANNER
from agents.harness.step_context import StepContext
from agents.models import Event
from agents.text.cleaning import headline


def plan(step: StepContext, env: TaskEnvironment) -> Outcome:
    cursor = step.cursor
    former = plan_items(step)
    done = former[: cursor.item]
    variables = {"done": done, "dropped": former[cursor.item :]}
    handed_in = converse(step, env, PLANNER, "briefs/plan", variables).arguments
    new = [
        {name: step.clean(item.get(name, "")).strip() for name in ITEM_FIELDS}
        for item in handed_in["items"]
    ]

    task = step.final_transaction()
    version, items = add_plan_version(task, done, new)
    count = f"{len(new)} item{'s' if len(new) > 1 else ''}"
    listing = "\n".join(map(str, items))
    step.log(Event.Kind.AGENT, f"Planned {count}.\n{listing}", actor=PLANNER.name)
    report_hand_in(step, handed_in, headline(step.clean(task.text)))
    step.cursor = replace(
        cursor, plan=version.pk, plans_made=cursor.plans_made + 1, item_count=len(done + items)
    )
    return Done(checkpoint="After planning")
