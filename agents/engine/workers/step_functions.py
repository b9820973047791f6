"""Calls the function of a step, and stores its outcome in one transaction with its last writes."""

from collections.abc import Callable
from typing import assert_never

from django.utils.module_loading import import_string

from agents import hooks
from agents.engine.history import lifecycle
from agents.faults import Fault
from agents.flow.outcomes import Completed, Outcome, RunAgain
from agents.flow.table import STEPS, StepName
from agents.harness.approvals import AwaitsDecision, wait_for
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext

StepResult = Outcome | AwaitsDecision | Completed | RunAgain
StepFunction = Callable[[StepContext, TaskEnvironment], StepResult]


def call_step(step: StepContext) -> None:
    step.give_way_to_decisions()
    function = step_function(step.cursor.step)
    with step.final_writes:
        _store(step, function(step, TaskEnvironment(step)))


def step_function(name: StepName) -> StepFunction:
    if not (path := _path_of(name)):
        raise Fault(f"No installed feature runs the step {name}: install it, then resume the task.")
    function: StepFunction = import_string(path)
    return function


def import_steps() -> None:
    for name in filter(_path_of, STEPS):
        step_function(name)


def _path_of(name: StepName) -> str | None:
    own = STEPS[name].function
    return f"agents.flow.steps.{own}" if own else hooks.step_functions.get(name)


def _store(step: StepContext, result: StepResult) -> None:
    with step.lease.finish() as task:
        match result:
            case Outcome():
                lifecycle.advance(task, result, step.cursor)
            case AwaitsDecision(approval, checks):
                wait_for(step, approval)
                approval.checks.add(*checks)
            case Completed(answer, verdict):
                lifecycle.complete(task, step.clean(answer), verdict)
            case RunAgain():
                lifecycle.proceed(task)
            case _:
                assert_never(result)
