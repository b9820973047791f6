"""Showing a finished command in the task's timeline."""

from agents.adapters.sandbox import CommandResult
from agents.harness.step_context import StepContext
from agents.harness.tools.commands import ending
from agents.models import Event


def log_command(step: StepContext, result: CommandResult, actor: str) -> None:
    first, *rest = result.command.splitlines() or [""]
    lines = [
        f"$ {first} ({ending(result)})",
        *rest,
        f"[in {result.directory}, {result.seconds:.1f} s]",
        result.output,
    ]
    level = Event.Level.WARNING if result.exit_code else Event.Level.INFO
    step.log(Event.Kind.COMMAND, "\n".join(lines), actor=actor, level=level)
