"""`ddl run` and `shell`."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator

from checkpoints.ddl import handover, runtimes
from checkpoints.ddl.calls import ToolCall
from checkpoints.ddl.commands import setup
from checkpoints.ddl.config import Config, only_warns
from checkpoints.ddl.errors import CannotStart, DdlError, why_not_run
from checkpoints.ddl.guard import checkpoint, checkpoint_before
from checkpoints.ddl.runs import Launch
from checkpoints.ddl.runtimes.queries import NoAnswer
from checkpoints.ddl.state import State, working_directory
from checkpoints.ddl.text import left_out_lines, note
from checkpoints.store import StoreError

SECONDS_TO_READ = 4


def run(command: list[str], agent: str | None) -> int:
    if not command:
        raise DdlError("Name the agent to run, as in `ddl run -- claude`.")
    state = setup.find_or_initialize()
    program = find_program(command[0], state)
    return run_agent(state, agent or runtimes.name_for(program), program, command[1:])


def run_agent(state: State, agent: str, program: str, arguments: list[str]) -> int:
    from checkpoints.ddl.watch import Watcher  # `ddl shell` need not wait for it to load.

    config = Config(state.config_file)
    launch = Launch(state, agent, program, arguments)
    name = agent or os.path.basename(program)
    details = {"agent": name, "run": launch.id}
    with launch.running(), Watcher(state) as watcher:
        launch.save()
        with _failure_policy(state):
            # This also spares the first hook the reading of every file.
            label, trigger = f"start of {name}", {"trigger": "start"}
            start = checkpoint(
                state, config, may_fork=False, label=label, details=details | trigger
            )
            note(f"Checkpoint {start.id} taken. `ddl log` lists the ways back.")
            for line in left_out_lines(start.left_out):
                note(line)
        if agent:
            _add_hook(launch)
        label, trigger = f"after changes by {name}", {"trigger": "changes"}
        watcher.follow(label, details | trigger, launch.needs_watching)
        environment = launch.full_environment() | {handover.STATE_VARIABLE: state.directory}
        return _supervise([program, *launch.arguments], state.root, environment)


def _add_hook(launch: Launch) -> None:
    try:
        launch.hook_problem = runtimes.add_hook(launch)
    except NoAnswer as error:
        launch.hook_problem = str(error)
    launch.save()
    if launch.hook_problem:
        note(f"The hook is not live: {launch.hook_problem}.")
        note(
            "Checkpoints will follow changes instead of preceding them. They cannot be rewound, "
            "and miss a file that is written and removed within moments."
        )
        if sys.stdin.isatty() and sys.stderr.isatty():  # The agent is about to clear the screen.
            note(f"Starting in {SECONDS_TO_READ} seconds. Ctrl-C stops.")
            time.sleep(SECONDS_TO_READ)


def shell(command: list[str]) -> int:
    if not command:
        raise DdlError("Name the command to run, as in `ddl shell -- rm -r build`.")
    state, cwd = State.find(), working_directory()
    is_script = len(command) == 1 and not shutil.which(command[0])
    call = ToolCall("Bash", command[0] if is_script else shlex.join(command))
    with _failure_policy(state):
        if snapshot := checkpoint_before(call, state, cwd, {"trigger": "shell"}):
            note(f"To undo: ddl restore {snapshot.id}")
    return _supervise(["sh", "-c", *command] if is_script else command, cwd, dict(os.environ))


def find_program(name: str, state: State) -> str:
    """The program's absolute path: the agent starts in the root, not in the current folder."""
    if found := shutil.which(name) or ("/" in name and shutil.which(f"{state.root}/{name}")):
        return os.path.abspath(found)
    raise CannotStart(f"Cannot find a program named {name!r}: install it, or give its path.")


@contextlib.contextmanager
def _failure_policy(state: State) -> Iterator[None]:
    try:
        yield
    except (DdlError, StoreError) as error:
        if not only_warns(state.config_file):
            raise DdlError(f"Not run, because {why_not_run(error)}. {error}") from error
        note(f"Going ahead without a checkpoint. {error}")


def _supervise(command: list[str], cwd: str, environment: dict[str, str]) -> int:
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []  # Signals that came while the child was starting.

    def forward(number: int, frame: object) -> None:
        # The terminal sends its keys to the child too, and an agent quits on a second Ctrl-C.
        from_keyboard = number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()
        if child is None:
            early.append(number)
        elif not from_keyboard:
            child.send_signal(number)

    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, forward)
    try:
        child = subprocess.Popen(command, cwd=cwd, env=environment, close_fds=False)
    except OSError as error:
        raise CannotStart(f"Cannot run {command[0]!r} ({error.strerror}): check it.") from error
    for pending in early:
        child.send_signal(pending)
    code = child.wait()
    return code if code >= 0 else 128 - code


def _is_in_foreground() -> bool:
    for fd in (0, 1, 2):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(fd) == os.getpgrp()
    return False
