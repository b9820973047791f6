"""The services that a task's commands get."""

from agents.adapters.servers.declared import ServicePlan
from agents.harness.recipe import is_left_out, task_recipe
from agents.harness.step_context import StepContext


def task_services(step: StepContext) -> ServicePlan:
    return ServicePlan() if is_left_out(step, "services") else task_recipe(step).plan
