"""One `ddl run`: how the agent is started, and what is remembered so that it can be resumed."""

import contextlib
import fcntl
import json
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from checkpoints.ddl.config import only_warns
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.state import State, own_program


@dataclass
class Launch:
    """What a runtime may adjust before its agent starts."""

    state: State
    program: str
    arguments: list[str]
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    environment: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Only a runtime that is sure of its hook turns this off.
    watch: bool = True
    resume_arguments: list[str] = field(default_factory=list)

    def hook_command(self, agent: str, name_run: bool = True) -> str:
        run = ["--run", self.id] if name_run else []
        options = ["--state", self.state.directory, *run]
        return hook_command(agent, options, blocks=not only_warns(self.state.config_file))

    def needs_watching(self) -> bool:
        """Whether checkpoints must follow changes, because no hook is known to precede them."""
        return self.watch

    def write_json(self, name: str, document: object) -> str:
        """A private file that lasts as long as this run's checkpoints."""
        path = Path(self.state.runs_directory, self.id, name)
        path.write_text(json.dumps(document, indent=2))
        return str(path)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        directory = Path(self.state.runs_directory, self.id)
        directory.mkdir(0o700, parents=True)
        with _opened(directory) as fd:
            fcntl.flock(fd, fcntl.LOCK_EX)
            yield

    def remember(self) -> None:
        self.write_json("run.json", {"program": self.program, "resume": self.resume_arguments})


def hook_command(agent: str, options: list[str], blocks: bool = True) -> str:
    # Agents run the tool on any code but 2, and a ddl that was deleted or killed cannot give that.
    guard = ["/bin/sh", "-c", '"$0" "$@" || exit 2'] if blocks else []
    return shlex.join([*guard, own_program(), "hook", agent, *options])


def recall(state: State, run_id: str) -> tuple[str, list[str]]:
    """A run's program and the arguments worth repeating. Empty if ddl did not start the agent."""
    try:
        record = json.loads(Path(state.runs_directory, run_id, "run.json").read_bytes())
        return record["program"], record["resume"]
    except (OSError, ValueError, KeyError):
        return "", []


def is_running(state: State, run_id: str) -> bool:
    if not run_id:
        return False
    try:
        with _opened(Path(state.runs_directory, run_id)) as fd:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def hook_status(state: State) -> list[str]:
    """For `ddl status`: a sentence on each agent that `ddl run` is running."""
    records = sorted(Path(state.runs_directory).glob("*/run.json"))
    programs = [
        recall(state, r.parent.name)[0] for r in records if is_running(state, r.parent.name)
    ]
    return [f"{program} is running." for program in programs] or ["No agent is running."]


def remove_unused(state: State, used: set[str]) -> None:
    for record in Path(state.runs_directory).glob("*/run.json"):
        if record.parent.name not in used and not is_running(state, record.parent.name):
            shutil.rmtree(record.parent, ignore_errors=True)


def read_settings(source: str | Path) -> dict[str, Any]:
    """An agent's settings, from a file or from JSON text."""
    where = source if isinstance(source, Path) else "the settings given as JSON"
    try:
        settings = json.loads(source.read_bytes() if isinstance(source, Path) else source)
    except (OSError, ValueError) as error:
        raise DdlError(f"Cannot read {where} ({error}): correct them and run again.") from None
    if not isinstance(settings, dict):
        raise DdlError(f"{where} must hold a JSON object: correct them and run again.")
    return settings


def merge_settings(first: Any, second: Any) -> Any:
    """Objects merge and lists join, so that the user's hooks stay beside ours."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: merge_settings(first.get(key), item) for key, item in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    return second


@contextlib.contextmanager
def _opened(directory: Path) -> Iterator[int]:
    fd = os.open(directory, os.O_RDONLY)
    try:
        yield fd
    finally:
        os.close(fd)
