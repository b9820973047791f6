"""What an agent's tools can reach."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from django.conf import settings

from agents.files import Files
from agents.files.outputs import SavedOutputs
from agents.harness.outputs import run_keeping_output
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.sandbox import CommandResult
from agents.tools.tool import Bench
from agents.workspace.grep import files_holding


def bench_for(run: Run, workbench: Workbench, actor: str, export: Path | None) -> Bench:
    """On the workspace, or on an export in its place."""

    def run_command(command: str | Sequence[str], timeout: float | None) -> CommandResult:
        limit = min(timeout or settings.SHELL_TIMEOUT_SECONDS, workbench.longest_command_seconds)
        return run_keeping_output(run, workbench, command, limit, actor=actor, directory=export)

    root = export or workbench.workspace.files
    attributes = workbench.workspace.attributes
    # git's search would pass over a file in UTF-16 with no mark.
    shortlist = None if attributes.has_encodings else partial(files_holding, workbench.clone, root)
    files = Files(root, shortlist, attributes.of_path)
    return Bench(files, run_command, SavedOutputs(run.task.repository.store_directory))
