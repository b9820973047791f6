"""Runs set-up commands, which alone reach the network. Callers check that they are allowed."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agents.adapters.gateway.setup import Traffic
from agents.adapters.sandbox import Dependencies
from agents.adapters.syntax.every_line import counting_every_line
from agents.faults import RepositoryFault
from agents.harness.command_log import log_command
from agents.harness.sandboxes import Sandboxes
from agents.harness.setup_files import SetupFiles
from agents.harness.step_context import StepContext
from agents.harness.tools.commands import ending
from agents.models import CommandRun, Event


class SetupFailed(RepositoryFault):
    def __init__(self, attempt: CommandRun, how: str) -> None:
        super().__init__(
            f"The set-up command failed ({how}; its output is in the timeline): mend the cause, "
            "or set another command or 'none' on the repository's admin page, then resume the task."
        )
        self.attempt = attempt


class Installer:
    def __init__(self, step: StepContext, sandboxes: Sandboxes) -> None:
        self._step = step
        self._sandboxes = sandboxes

    def install(self, command: str, inputs: str, export: Callable[[Path], None]) -> Dependencies:
        """Run a set-up command. The result is cached by it and by `inputs`, all that it reads."""
        step, key = self._step, self._key(command, inputs)

        def announce_and_export(files: Path) -> None:
            step.log(Event.Kind.INFO, f"Installing dependencies\n{command}")
            export(files)

        script = counting_every_line(command)
        dependencies, result = self._sandboxes.install(
            script, key, announce_and_export, self._log_traffic
        )
        if result:
            log_command(step, replace(result, command=command), "Set-up")
        if dependencies and result:
            SetupFiles(step.task.repository.store_directory).record(dependencies)
        if dependencies:
            return dependencies
        assert result
        with step.lease.write() as task:
            attempt = task.command_runs.create(
                recipe=key, exit_code=result.exit_code, output=step.clean(result.output)
            )
        raise SetupFailed(attempt, ending(result))

    def earlier_failure(self, command: str, inputs: str) -> CommandRun | None:
        return self._step.task.command_runs.filter(recipe=self._key(command, inputs)).last()

    def _log_traffic(self, traffic: Traffic) -> None:
        if traffic.contacted:
            asked = (f"{host} ({why})" if why else host for host, why in traffic.contacted.items())
            self._step.log(Event.Kind.INFO, f"Set-up contacted {', '.join(asked)}")
        if traffic.refused:
            hosts = ", ".join(f"{host} ({kind})" for host, kind in traffic.refused.items())
            self._step.warn(f"Set-up was refused {hosts}. An admin can use SETUP_ALLOWED_HOSTS.")

    def _key(self, command: str, inputs: str) -> str:
        recipe = f"{self._sandboxes.fingerprint}\n{command}\n{inputs}"
        return hashlib.sha256(recipe.encode()).hexdigest()[:24]
