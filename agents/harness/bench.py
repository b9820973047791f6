"""What an agent's tools can reach."""

from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from agents.files import Files
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.sandbox import CommandResult
from agents.tools.tool import Bench


def bench_for(run: Run, workbench: Workbench, actor: str, export: Path | None) -> Bench:
    """On the workspace, or on an export in its place."""

    def run_command(command: str | Sequence[str], timeout: float | None) -> CommandResult:
        limit = min(timeout or settings.SHELL_TIMEOUT_SECONDS, workbench.longest_command_seconds)
        return workbench.run_command(command, limit, actor=actor, directory=export)

    return Bench(Files(export or workbench.workspace.files), run_command)
