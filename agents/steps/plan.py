"""The planner turns the request into items, or what remains of it into new ones."""

from dataclasses import replace

from agents.harness.lessons import learn
from agents.harness.loop import converse
from agents.harness.roles import PLANNER
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.journal.plans import add_plan_version
from agents.models import Event
from agents.rules.flow import StepName
from agents.rules.plans import ITEM_FIELDS
from agents.rules.text import headline
from agents.steps.items import plan_items


def plan(run: Run, workbench: Workbench) -> None:
    cursor = run.cursor
    former = plan_items(run)
    done = former[: cursor.item]
    variables = {"done": done, "dropped": former[cursor.item :]}
    closing = converse(run, workbench, PLANNER, "briefs/plan", variables).arguments
    new = [
        {name: run.clean(item.get(name, "")).strip() for name in ITEM_FIELDS}
        for item in closing["items"]
    ]

    with run.lease.write() as task:
        version, items = add_plan_version(task, done, new)
        count = f"{len(new)} item{'s' if len(new) > 1 else ''}"
        listing = "\n".join(map(str, items))
        run.log(Event.Kind.AGENT, f"Planned {count}.\n{listing}", actor=PLANNER.name)
        learn(run, closing, headline(run.clean(task.text)))
        cursor = replace(
            cursor, plan=version.pk, plans_made=cursor.plans_made + 1, item_count=len(done + items)
        ).begin_item()
        if task.approve_plan:
            cursor = cursor.at(StepName.PLAN_GATE)
        run.advance(cursor, checkpoint="After planning")
