"""The model decides what kind of request this is, where the rules could not."""

from dataclasses import replace

from agents.actions.submit import answer_about, task_meant
from agents.engine.history.entries import set_cursor
from agents.engine.locks import locked_database
from agents.flow.outcomes import Completed, Done, Outcome
from agents.flow.table import Intent, RouteName
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import converse
from agents.harness.roles import ROUTER
from agents.harness.step_context import StepContext
from agents.models import Event, Verdict
from agents.refusals import Refusal


def route(step: StepContext, env: TaskEnvironment) -> Outcome | Completed:
    intent = Intent(converse(step, env, ROUTER, "briefs/route", {}).arguments["intent"])
    task = step.final_transaction(locked_database())  # The request may resume another task.
    task.intent = intent
    if intent != Intent.CODE:  # A repository's quick route is only for code.
        task.first_route, step.cursor = RouteName.FULL, replace(step.cursor, is_quick=False)
        set_cursor(task, step.cursor)
    step.log(Event.Kind.AGENT, f"This is a {intent} request.", actor=ROUTER.name)
    if intent in (Intent.CODE, Intent.RESEARCH):
        return Done()
    task.save()  # From here on, this request is not itself the submitter's latest task.
    try:
        return Completed(
            answer_about(task.submitter, intent, task_meant(task.submitter, intent)).answer
        )
    except Refusal as refusal:
        return Completed(str(refusal), Verdict.REFUSED)
