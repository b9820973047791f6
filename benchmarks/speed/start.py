"""How long the commands take to start, against a Python that does nothing."""

import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.figures import Figure
from benchmarks.speed.installations import installation
from tests.support.model_server import hang
from tests.support.waiting import wait_until

_RUNS = 15
_RESTARTS = 2  # At the third death in one call, a task pauses.
_LITELLM_ALONE = "from agents.adapters.llm.library import load_litellm; load_litellm()"
_HEAVY = {"litellm", "datasets"}


def measure() -> Iterator[Figure]:
    bare = _median_seconds([sys.executable, "-c", ""])
    yield Figure("Bare Python start", 1000 * bare, "ms")
    for name in ("daedalus", "ddl"):
        command = [str(Path(sys.executable).with_name(name)), "--help"]
        seconds = _median_seconds(command)
        yield Figure(f"`{name} --help`", seconds / bare, "x", note=f"{1000 * seconds:.0f} ms")
        heavy = _HEAVY & _packages_loaded_by(command)
        yield Figure(f"Of litellm and datasets, loaded by `{name} --help`", len(heavy), at_most=0)
    yield _client(bare)
    yield restart()


def restart() -> Figure:
    """From `daedalus up`, after all was killed in a model call, until that call is made again."""
    asked: list[float] = []
    restarts, imports = [], []

    def script(request: object) -> object:
        asked.append(time.perf_counter())
        return hang()

    with installation("sqlite", script) as server:
        api = server.add_user()
        server.start()
        api.submit()
        wait_until(lambda: asked, "the first call")
        for _ in range(_RESTARTS):
            server.kill()
            imports.append(_median_seconds([sys.executable, "-c", _LITELLM_ALONE], runs=1))
            asked.clear()
            began = time.perf_counter()
            server.start()
            restarts.append(wait_until(lambda: asked, "the call to be repeated")[0] - began)
    seconds, alone = min(restarts), min(imports)
    note = f"{seconds:.1f} s against {alone:.1f} s"
    return Figure("A restart, over importing litellm alone", seconds / alone, "x", 1.5, note)


def _client(bare: float) -> Figure:
    """`daedalus status` up to its first request, which a port without a listener refuses."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{closed.getsockname()[1]}"
        command = [str(Path(sys.executable).with_name("daedalus")), "status"]
        access = {"DAEDALUS_SERVER": server, "DAEDALUS_TOKEN": "none"}
        seconds = _median_seconds(command, access, exit_code=3)
    name = "`daedalus status` on a laptop, up to its request"
    return Figure(name, 1000 * seconds, "ms", at_most=150, note=f"{seconds / bare:.1f} x bare")


def _median_seconds(
    command: list[str],
    settings: dict[str, str] | None = None,
    exit_code: int = 0,
    runs: int = _RUNS,
) -> float:
    def once() -> float:
        began = time.perf_counter()
        done = subprocess.run(command, env=os.environ | (settings or {}), capture_output=True)
        assert done.returncode == exit_code, done.stderr
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(runs))


def _packages_loaded_by(command: list[str]) -> set[str]:
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, check=True, env=environment, capture_output=True, text=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
