"""What every role is told about the repository, in its system prompt."""

from typing import Any

from django.conf import settings

from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.rules.config import PURPOSES


def repository_facts(run: Run, workbench: Workbench) -> dict[str, Any]:
    if not run.task.context:  # The router speaks before the context is loaded.
        return {}
    return {
        "repository": run.task.repository.name,
        "context": run.task.context,
        "commands": {purpose: workbench.command(purpose) for purpose in PURPOSES},
        "usual_seconds": settings.SHELL_TIMEOUT_SECONDS,
        "longest_seconds": workbench.longest_command_seconds,
    }
