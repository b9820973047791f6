"""The services that a task's commands get."""

from agents.adapters.sandbox.services.declared import ServicePlan
from agents.harness.step_context import StepContext


def task_services(step: StepContext) -> ServicePlan:
    return ServicePlan.from_stored(step.task.context)
