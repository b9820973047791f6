"""One `ddl run`: how the agent is started, and what is remembered so that it can be resumed."""

import contextlib
import fcntl
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from checkpoints.ddl.config import only_warns
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.state import State, own_program
from checkpoints.store.files import write_whole

# A JSON string, or a comment outside one. Gemini CLI and opencode allow comments in settings.
STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


@dataclass
class Launch:
    """One start of an agent: its program, arguments and variables, which `add_hook` adjusts."""

    state: State
    agent: str  # Empty for a program that has no hook.
    program: str
    arguments: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    environment: dict[str, str] = field(default_factory=dict)
    # For a resumed session: the options that it keeps, and the words that made this run headless.
    repeated: list[str] = field(default_factory=list)
    headless: list[str] = field(default_factory=list)
    hook_problem: str = ""  # Why the hook is not live.
    hook_sees_all: bool = True  # False if the agent can change files without calling it.
    _hook_was_called: bool = False

    @property
    def directory(self) -> Path:
        """The folder for this run's private files, which last as long as its checkpoints."""
        return Path(self.state.runs_directory, self.id)

    def hook_command(self, agent: str) -> str:
        options = ["--state", self.state.directory, "--run", self.id]
        return hook_command(agent, options, blocks=not only_warns(self.state.config_file))

    def hook_was_called(self) -> bool:
        self._hook_was_called = self._hook_was_called or any(
            snapshot.details.get("run") == self.id and snapshot.details.get("trigger") == "hook"
            for snapshot in self.state.store(may_fork=False).snapshots()
        )
        return self._hook_was_called

    def needs_watching(self) -> bool:
        """Whether checkpoints must follow changes, because no hook is known to precede them.

        A policy that the agent fetches once it has started can still switch the hook off, so only
        a call is proof.
        """
        return not (self.agent and self.hook_sees_all and self.hook_was_called())

    def outside(self, folders: list[str]) -> str:
        """Why the hook cannot help, if one of these working folders is outside the root."""
        for folder in folders:
            path = os.path.realpath(os.path.join(self.state.root, folder))
            if os.path.isdir(path) and not self.state.relative(path):
                return f"{path} is outside {self.state.root}, so start ddl there to protect it"
        return ""

    def full_environment(self) -> dict[str, str]:
        return os.environ | self.environment | {"PWD": self.state.root}

    def write_json(self, name: str, document: object) -> str:
        write_whole(str(self.directory / name), json.dumps(document, indent=2).encode())
        return str(self.directory / name)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.directory.mkdir(0o700, parents=True)
        with _opened(self.directory) as fd:
            fcntl.flock(fd, fcntl.LOCK_EX)
            yield

    def save(self) -> None:
        record = {"agent": self.agent, "program": self.program, "resume": self.repeated}
        record |= {"headless": self.headless, "hook_problem": self.hook_problem}
        self.write_json("run.json", record)


def hook_command(agent: str, options: list[str], blocks: bool = True) -> str:
    # Agents run the tool on any code but 2, and a ddl that was deleted or killed cannot give that.
    guard = ["/bin/sh", "-c", '"$0" "$@" || exit 2'] if blocks else []
    return shlex.join([*guard, own_program(), "hook", agent, *options])


def load_run(state: State, run_id: str, agent: str = "") -> Launch:
    """Read an earlier run's record. If its program is unknown or has moved, PATH is used."""
    run = Launch(state, agent, agent, id=run_id)
    with contextlib.suppress(OSError, ValueError, KeyError):
        record = json.loads((run.directory / "run.json").read_bytes())
        run.agent = agent or record.get("agent", "")
        if os.access(record["program"], os.X_OK):
            run.program = record["program"]
        run.repeated, run.headless = record["resume"], record.get("headless", [])
        run.hook_problem = record.get("hook_problem", "")
    return run


def running(state: State) -> list[Launch]:
    ids = sorted(record.parent.name for record in Path(state.runs_directory).glob("*/run.json"))
    return [load_run(state, run_id) for run_id in ids if is_running(state, run_id)]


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
    """For `ddl status`: a sentence on each program that `ddl run` is running."""
    return [_describe(run) for run in running(state)] or ["No agent is running under `ddl run`."]


def _describe(run: Launch) -> str:
    name = run.agent or os.path.basename(run.program)
    if not run.agent:
        return f"{name} is running with no hook, so checkpoints follow its changes."
    if run.hook_was_called():
        return f"{name} is running, and its hook is live."
    if run.hook_problem:
        return f"{name} is running, and its hook is not live: {run.hook_problem}."
    return f"{name} is running, and its hook is in place but has taken no checkpoint yet."


def remove_unused(state: State, used: set[str]) -> None:
    for record in Path(state.runs_directory).glob("*/run.json"):
        if record.parent.name not in used and not is_running(state, record.parent.name):
            shutil.rmtree(record.parent, ignore_errors=True)


def read_settings(source: str | Path, where: str = "the settings given as JSON") -> dict[str, Any]:
    """An agent's settings, from a file or from JSON text."""
    where = str(source) if isinstance(source, Path) else where
    try:
        text = source.read_text("utf-8-sig") if isinstance(source, Path) else source
        settings = json.loads(STRING_OR_COMMENT.sub(r"\1", text))
    except (OSError, ValueError) as error:
        raise DdlError(f"Cannot read {where} ({error}): correct them and run again.") from None
    if not isinstance(settings, dict):
        raise DdlError(f"{where} must hold a JSON object: correct them and run again.")
    return settings


def merge_settings(first: Any, second: Any) -> Any:
    """Merge two settings: objects merge and lists join, so the user's hooks stay beside ours."""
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
