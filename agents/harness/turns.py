"""The sandboxes that last: one for an agent's turn, and one for each deciding run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings

from agents.adapters.sandbox import CommandResult, Sandbox
from agents.adapters.sandbox.lasting import LastingSandbox
from agents.adapters.sandbox.services.running import ServiceSetup
from agents.adapters.sandbox.services.templates import Templates
from agents.harness.command_log import log_command
from agents.harness.recipe import task_services
from agents.harness.sandboxes import Sandboxes
from agents.harness.step_context import StepContext

_STARTED_ANEW = (
    "[The sandbox was started anew since your last command: nothing runs in the background any "
    "more, and any services have lost the data that you gave them.]"
)


def lasting_sandbox(
    step: StepContext,
    sandboxes: Sandboxes,
    sandbox: Sandbox,
    tree: str = "",
    *,
    is_pristine: bool = False,
) -> LastingSandbox:
    """`tree` is what the sandbox's files were exported from, and names `prepare`'s data.

    That data is kept only from files that are `pristine`, which no agent has had.
    """
    installed = sandbox.dependencies and sandbox.dependencies.root
    setup = ServiceSetup(
        task_services(step),
        Templates(step.task.repository.dependencies_directory / "services"),
        settings.TEST_TIMEOUT_SECONDS,
        key=tree and repr((tree, sandboxes.fingerprint, installed)),
        is_pristine=is_pristine,
        on_prepared=partial(log_command, step, actor="Prepare"),
    )
    return LastingSandbox(sandbox, setup, step.cancelled)


class AgentTurn(ExitStack):
    """Closing ends the agent's services and background commands."""

    def __init__(self, step: StepContext, sandboxes: Sandboxes, *, lost_processes: bool) -> None:
        super().__init__()
        self._step, self._sandboxes = step, sandboxes
        self._notices = [_STARTED_ANEW] if lost_processes else []
        self.wrote_in_background = False  # It may have, in the workspace.
        self._lasting: dict[Path, LastingSandbox] = {}  # By tree: the workspace, or an export.

    def lasting(self, sandbox: Sandbox, *, is_export: bool = False) -> LastingSandbox:
        """The turn's sandbox on those files. It starts nothing until it is used."""
        if sandbox.workspace not in self._lasting:
            tree = self._step.cursor.change.tree if is_export else ""
            opened = lasting_sandbox(self._step, self._sandboxes, sandbox, tree)
            self._lasting[sandbox.workspace] = self.enter_context(opened)
        self._lasting[sandbox.workspace].sandbox = sandbox
        return self._lasting[sandbox.workspace]

    def run(
        self,
        sandbox: Sandbox,
        command: str | Sequence[str],
        *,
        is_export: bool,
        background: bool,
        **options: Any,
    ) -> CommandResult:
        """Only a shell line starts the services: an argv is git, or a fabricated tool."""
        lasting = self.lasting(sandbox, is_export=is_export)
        if not isinstance(command, str):
            return lasting.run(command, **options)
        # The agent's command runs all the same, since it may be the one that mends `prepare`.
        if failure := lasting.start_services():
            if failure.wrote_too_much:
                return failure
            self._notices.append(failure.output)
        if background:
            self.wrote_in_background |= not is_export
            result = lasting.start_in_background(command, options["timeout"])
        else:
            result = lasting.run(command, **options)
        notices, self._notices = self._notices, []
        return replace(
            result, output="\n".join(filter(None, [result.output, *notices, lasting.news()]))
        )

    def stop_in_background(self, command: str) -> bool:
        return any(each.stop_in_background(command) for each in self._lasting.values())
