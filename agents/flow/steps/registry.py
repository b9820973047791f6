"""The function that runs each step, by name, so that registering one imports nothing."""

from collections.abc import Callable
from typing import Any

from django.utils.module_loading import import_string

from agents.flow.table import StepName

_STEPS = {
    StepName.ROUTE: "agents.flow.steps.route.route",
    StepName.LOAD_CONTEXT: "agents.flow.steps.load_context.load_context",
    StepName.PLAN: "agents.flow.steps.plan.plan",
    StepName.PLAN_GATE: "agents.flow.steps.gate.plan_gate",
    StepName.CODE: "agents.flow.steps.write.code",
    StepName.DOCUMENT: "agents.flow.steps.write.document",
    StepName.QUICK_CHECKS: "agents.flow.steps.checks.quick_checks",
    StepName.PEER_REVIEW: "agents.flow.steps.review.peer_review",
    StepName.PLANNER_REVIEW: "agents.flow.steps.review.planner_review",
    StepName.RUN_TESTS: "agents.flow.steps.checks.run_tests",
    StepName.TESTER_REVIEW: "agents.flow.steps.review.tester_review",
    StepName.GATE: "agents.flow.steps.gate.gate",
    StepName.COMMIT: "agents.flow.steps.commit.commit",
    StepName.PUSH: "agents.flow.steps.push.push",
    StepName.FINISH: "agents.flow.steps.finish.finish",
    StepName.FORGE_TOOL: "agents.features.fabrications.steps.forge_tool",
    StepName.PROVE_TOOLS: "agents.features.fabrications.steps.prove_tools",
    StepName.TRY_TOOL: "agents.features.fabrications.steps.try_tool",
}


def register_step(name: StepName, function: str) -> None:
    _STEPS[name] = function


def step_function(name: StepName) -> Callable[..., Any]:
    return import_string(_STEPS[name])


def import_steps() -> None:
    for name in _STEPS:
        step_function(name)
