"""What an agent's tools can reach."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from django.conf import settings

from agents.adapters.files.operations import Files
from agents.adapters.files.outputs import SavedOutputs
from agents.adapters.sandbox import CommandResult
from agents.adapters.workspace.grep import files_holding
from agents.harness.environment import TaskEnvironment
from agents.harness.outputs import run_keeping_output
from agents.harness.step_context import StepContext
from agents.harness.tools.tool import ToolContext


def tool_context(
    step: StepContext, env: TaskEnvironment, actor: str, export: Path | None
) -> ToolContext:
    """On the workspace, or on an export in its place."""

    def run_command(command: str | Sequence[str], timeout: float | None) -> CommandResult:
        limit = min(timeout or settings.SHELL_TIMEOUT_SECONDS, env.longest_command_seconds)
        return run_keeping_output(step, env, command, limit, actor=actor, directory=export)

    root = export or env.workspace.files
    attributes = env.workspace.attributes
    # git's search would pass over a file in UTF-16 with no mark.
    shortlist = None if attributes.has_encodings else partial(files_holding, env.clone, root)
    files = Files(root, shortlist, attributes.of_path)
    return ToolContext(files, run_command, SavedOutputs(step.task.repository.store_directory))
