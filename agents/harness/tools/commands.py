"""The tools that run a command in the sandbox."""

from agents.adapters.sandbox import CommandResult
from agents.adapters.shell.command_policy import command_refusal
from agents.adapters.shell.git_policy import ALLOWED, git_refusal
from agents.harness.tools.tool import Tool, ToolContext, ToolProblem, text

START_SECONDS = 30  # How long a background command is given to open a port.


def ending(result: CommandResult) -> str:
    if result.runs_on:
        return "running in the background"
    if result.wrote_too_much:
        return f"ended for writing too much to the disk, exit code {result.exit_code}"
    if result.timed_out:
        return (
            f"killed at its time limit after {result.seconds:.0f} s, exit code {result.exit_code}"
        )
    return f"exit code {result.exit_code}"


def _report(result: CommandResult) -> str:
    return f"[{ending(result)}]\n{result.output or '(no output)'}"


def _run_command(
    context: ToolContext,
    command: str,
    timeout: float | None = None,
    background: bool = False,
    stop: bool = False,
) -> str:
    if stop:
        if not context.stop_in_background(command):
            raise ToolProblem("No such command runs in the background: give it as you started it.")
        return "[stopped]"
    if refusal := command_refusal(command):
        raise ToolProblem(refusal)
    return _report((context.start_in_background if background else context.run)(command, timeout))


def _git(context: ToolContext, args: list[str]) -> str:
    arguments = args[1:] if args[:1] == ["git"] else args
    if refusal := git_refusal(arguments):
        raise ToolProblem(refusal)
    return _report(context.run(["git", *arguments], None))


RUN_COMMAND = Tool(
    "run_command",
    "Run a command in a new shell at the root, with no input. What it leaves running is ended.",
    {"command": text(minLength=1)},
    {
        "timeout": {"type": "number", "description": "Seconds.", "minimum": 0.1},
        "background": {
            "type": "boolean",
            "description": "Keep it for your turn, as for a server; add no `&`. Waits for its port "
            f"or `timeout` ({START_SECONDS} s). Later results add its output. Repeat to restart.",
        },
        "stop": {"type": "boolean", "description": "End this background command."},
    },
    use=_run_command,
    changes_files=True,
    runs_code=True,
    is_logged_as_command=True,
)

GIT = Tool(
    "git",
    f"Run git {', '.join(ALLOWED)}. Only the files count: you need not stage or commit.",
    {
        "args": {
            "type": "array",
            "items": {"type": "string"},
        }
    },
    use=_git,
    changes_files=True,
    is_logged_as_command=True,
)
