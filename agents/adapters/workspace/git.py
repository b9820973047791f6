"""Running git on the host: never a prompt, never a repository's hook."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from agents.adapters.workspace.lifeline import AFTER_ONE_LINE, ending_with_us
from agents.faults import Fault
from agents.text.cleaning import without_url_credentials

# Without this, GitPython fails at import where git is missing, before we can say how to get it.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
# Set by a git hook or alias that started us, these would aim every command at its repository.
for _name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
    os.environ.pop(_name, None)

from git import Git, GitCommandNotFound  # noqa: E402

_ALWAYS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# A partial clone would otherwise ask its server for whatever object a command misses.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1"}
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "GIT_OPTIONAL_LOCKS": "0"}
# With no terminal, ssh cannot ask for a passphrase. But Linux gives each session an equal share of
# the CPU, whatever its niceness, so commands that ask no server stay in the worker's.
_OWN_SESSION, _OWN_GROUP = {"start_new_session": True}, {"process_group": 0}
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# For our own repositories, which must behave alike whatever the operator has configured.
ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


class GitFailed(Fault):
    def __init__(self, action: str, detail: str) -> None:
        super().__init__(f"git {action} failed ({detail}): mend that and resume the task.")
        self.detail = detail


def git(
    directory: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    accept: tuple[int, ...] = (0,),
    timeout: float = 900,
    may_hang: bool = False,
) -> bytes:
    action = str(arguments[0])
    execute: Any = Git().execute
    try:
        options = as_options({**_ALWAYS, **fsync_settings(), **(config or {})})
        command = ["git", "-C", str(directory), *options, *map(str, arguments)]
        if may_hang:
            command, stdin = [*AFTER_ONE_LINE, *command], b"\n" + stdin
        running = execute(
            command,
            istream=subprocess.PIPE,
            as_process=True,
            env={**_NO_PROMPTS, **_OFFLINE, **(environment or {})},
            **(_OWN_SESSION if may_hang else _OWN_GROUP),
        )
    except GitCommandNotFound as error:
        raise Fault("git is not installed: install git 2.32 or later on the server.") from error
    with (
        ending_with_us(running.proc.pid) if may_hang else nullcontext(),
        _killed_after(timeout, running.proc.pid) as is_late,
    ):
        output, errors = running.proc.communicate(stdin)
    if is_late.is_set():
        raise GitFailed(action, f"no result after {timeout:g} seconds")
    if running.proc.returncode not in accept:
        raise GitFailed(action, _complaint(errors))
    return output


def git_text(directory: Path, *arguments: str | Path, **options: Any) -> str:
    return os.fsdecode(git(directory, *arguments, **options)).removesuffix("\n")


def git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", git_text(Path("/"), "version"))[:3]))


@cache
def fsync_settings() -> dict[str, str]:
    """git's settings for flushing. Without them, a power cut leaves objects and refs empty."""
    if Git().version_info < (2, 36):
        return {"core.fsyncObjectFiles": "true"}
    return {"core.fsync": "committed,reference", "core.fsyncMethod": "batch"}


def as_options(settings: Mapping[str, str]) -> list[str]:
    return [part for name, value in settings.items() for part in ("-c", f"{name}={value}")]


def is_object_id(name: str) -> bool:
    """Whether the name is a full object id. Its meaning never changes, so answers can be cached."""
    return bool(_OBJECT_ID.fullmatch(name))


def split_paths(output: bytes) -> list[str]:
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def join_paths(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


@contextmanager
def _killed_after(seconds: float, group: int) -> Iterator[threading.Event]:
    """Kill the process group after a time. Popen's own timeout polls, which slows short runs."""
    is_late = threading.Event()

    def kill() -> None:
        is_late.set()
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)

    timer = threading.Timer(seconds, kill)
    timer.daemon = True
    timer.start()
    try:
        yield is_late
    finally:
        timer.cancel()
        timer.join()


def _complaint(errors: bytes) -> str:
    lines = (line.strip() for line in errors.decode(errors="replace").splitlines())
    told = [line.removeprefix("fatal: ") for line in lines if line and not line.startswith("hint:")]
    return without_url_credentials("; ".join(told))[:600]
