"""Every command of `daedalus` and `ddl`, each as a process. Some change things, so all run once."""

import json
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from agents.features.notifications.models import Channel
from benchmarks.survey.costs import NotTimed, Timing, left_out, timed
from benchmarks.survey.installation import Installation
from benchmarks.survey.sizes import Size
from benchmarks.survey.tools import source
from daedalus_site.cli import COMMANDS
from tests.support.repositories import commit_files, git
from tests.support.server import DAEDALUS, Server
from tests.support.telegram_server import TelegramServer

# Those that run until they are ended are timed until they print these words.
_SERVING = {
    "web": "Daedalus is running",
    "worker": "Working on up to",
    "telegram": "connected as",
    "up": "Ctrl-C",
}
_READING = (
    *("inspect {repository_path}", "status {task}", "logs {task}", "diff {approval}"),
    *("verify {commit} --repo {repository_path}", "eval list", "eval predictions {evaluation}"),
    *("export --since {last_week} --out export.jsonl", "doctor"),
    *("backup backup.tar", "restore backup.tar"),
)
_CHANGING = (
    *("user reset member", "token submitter", "task 'Add divide'", "answer {asking} Metres"),
    *("stop {fork}", "reject {plan_approval}", "approve {approval}", "gc"),
)
_REVIEW = "review reviewed"
_DDL = (
    *("init", "config", "where", "save", "status", "log", "diff", "run -- true"),
    *("shell -- rm README.md", "undo", "hook claude", "restore {first}", "gc"),
    "rewind {hooked} --no-resume",
)


def time_daedalus(
    installation: Installation, repository: Path, is_wanted: Callable[[str], bool]
) -> Iterator[Timing]:
    server = installation.server
    places = installation.ids | {
        "repository_path": repository,
        "commit": installation.finished.cursor.parent,
    }

    def run(line: str) -> None:
        home = {"DAEDALUS_HOME": str(server.directory / "restored"), "DAEDALUS_DATABASE_URL": ""}
        environment = server.environment | (home if line.startswith("restore") else {})
        # `doctor` finds that no worker runs.
        command = [str(DAEDALUS), *shlex.split(line.format(**places))]
        _run(command, server.directory, environment, codes=(0, 1) if line == "doctor" else (0,))

    def each_of(lines: tuple[str, ...]) -> Iterator[Timing]:
        for line in lines:
            if is_wanted(name := f"daedalus {line}"):
                yield timed("command", name, partial(run, line), rounds=1)

    yield from each_of(_READING)
    Channel.objects.all().delete()  # Or a worker would spend its time on their deliveries.
    with TelegramServer() as telegram:
        for name in _SERVING:
            if is_wanted(f"daedalus {name}"):
                more = telegram.environment(1) if name == "telegram" else {}
                start = partial(_start_and_end, server, name, more)
                yield timed("command", f"daedalus {name}", start, rounds=1)
    if is_wanted(f"daedalus {_REVIEW}"):
        git(repository, "switch", "--quiet", "--create", "reviewed")
        commit_files(repository, {"reviewed.py": source(100)})
        git(repository, "switch", "--quiet", "main")
        with _serving(server, "worker", {}):
            yield from each_of((_REVIEW,))
    yield from each_of(_CHANGING)
    lines = (*_READING, *_SERVING, _REVIEW, *_CHANGING)
    yield from left_out("command", COMMANDS, (line.split()[0] for line in lines))


def time_ddl(
    server: Server, repository: Path, size: Size, is_wanted: Callable[[str], bool]
) -> Iterator[Timing]:
    if not any(is_wanted(f"ddl {line}") for line in _DDL):
        return
    home = server.directory / "ddl-home"
    environment = {"PATH": server.environment["PATH"], "HOME": str(home)}
    transcript = home / ".claude/projects/parcels/session.jsonl"
    transcript.parent.mkdir(parents=True)
    said = {"type": "user", "sessionId": "session", "message": {"role": "user", "content": "Go."}}
    transcript.write_text(f"{json.dumps(said)}\n" * size.lines)
    call = {"tool_name": "Bash", "tool_input": {"command": "rm -r notes"}, "cwd": str(repository)}
    payload = json.dumps(call | {"session_id": "session", "transcript_path": str(transcript)})
    places: dict[str, str] = {}

    def ddl(line: str) -> str:
        command = [str(DAEDALUS.with_name("ddl")), *shlex.split(line.format(**places))]
        return _run(command, repository, environment, stdin=payload)

    def change(files: int, text: str) -> None:
        for number in range(files):
            (repository / f"changed{number}.py").write_text(text)

    for line in _DDL:
        if line == "save":
            places["first"] = ddl("save").strip()
            for number in range(size.checkpoints // 2):
                change(1, f"{number}\n")
                ddl("save")
        if line in ("save", "status"):
            change(size.changed_files, f"# {line}\n{source(size.lines // size.changed_files)}")
        yield timed("command", f"ddl {line}", partial(ddl, line), rounds=1)
        if line.startswith("hook"):
            places["hooked"] = ddl("log --plain -n 1").split()[0]
    listed = re.findall(r"(?m)^    (\w+)", ddl("--help"))
    assert listed
    yield from left_out("command", listed, (line.split()[0] for line in _DDL))


def _run(
    command: list[str],
    folder: Path,
    environment: dict[str, str],
    *,
    stdin: str = "",
    codes: tuple[int, ...] = (0,),
) -> str:
    done = subprocess.run(
        command, cwd=folder, env=environment, input=stdin, capture_output=True, text=True
    )
    if done.returncode not in codes or "Traceback" in done.stderr:
        raise NotTimed(f"Exit code {done.returncode}: {(done.stdout + done.stderr)[-300:]}")
    return done.stdout


def _start_and_end(server: Server, name: str, more: dict[str, str]) -> None:
    with _serving(server, name, more):
        pass


@contextmanager
def _serving(server: Server, name: str, more: dict[str, str]) -> Iterator[None]:
    with subprocess.Popen(
        [DAEDALUS, name],
        cwd=server.directory,
        env=server.environment | more,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert process.stdout
            line = ""
            for line in process.stdout:
                if _SERVING[name] in line:
                    break
            else:
                raise NotTimed(f"Exit code {process.wait()}: {line}")
            yield
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
