from agents.harness.run import Run
from agents.models import Event
from agents.sandbox import CommandResult
from agents.tools.commands import ending


def log_command(run: Run, result: CommandResult, actor: str) -> None:
    first, *rest = result.command.splitlines() or [""]
    lines = [
        f"$ {first} ({ending(result)})",
        *rest,
        f"[in {result.directory}, {result.seconds:.1f} s]",
        result.output,
    ]
    level = Event.Level.WARNING if result.exit_code else Event.Level.INFO
    run.log(Event.Kind.COMMAND, "\n".join(lines), actor=actor, level=level)
