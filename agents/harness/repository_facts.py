"""What every role is told about the repository, in its system prompt."""

from typing import Any

from django.conf import settings

from agents.flow.config import PURPOSES
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext


def repository_facts(step: StepContext, env: TaskEnvironment) -> dict[str, Any]:
    if not step.task.context:  # The router speaks before the context is loaded.
        return {}
    return {
        "repository": step.task.repository.name,
        "context": step.task.context,
        "commands": {purpose: env.command(purpose) for purpose in PURPOSES},
        "usual_seconds": settings.SHELL_TIMEOUT_SECONDS,
        "longest_seconds": env.longest_command_seconds,
    }
