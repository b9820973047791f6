"""What flushing costs, against the same work with every flush skipped by Debian's `eatmydata`.

Run it on a real disk, as: python -m benchmarks.flushing
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.support.model_server import ModelServer
from tests.support.repositories import add_origin, make_repository
from tests.support.server import Api, Server
from tests.support.team import two_items

_ROUNDS = 7
_SNAPSHOTS = """
import pathlib, sys, tempfile
from checkpoints.store import Store

with tempfile.TemporaryDirectory() as folder:
    (file := pathlib.Path(folder, "workspace/src/app/main.py")).parent.mkdir(parents=True)
    store = Store(f"{folder}/store", f"{folder}/workspace")
    for number in range(300):
        file.write_text(str(number))
        store.snapshot()
"""


def main() -> None:
    if not shutil.which("eatmydata"):
        sys.exit("eatmydata is missing: sudo apt install eatmydata")
    names = ("LD_LIBRARY_PATH", "LD_PRELOAD")
    values = subprocess.check_output(["eatmydata", "printenv", *names], text=True).splitlines()
    unflushed = dict(zip(names, values, strict=True))

    snapshots = [sys.executable, "-c", _SNAPSHOTS]
    _compare(
        "300 checkpoints of one changed file",
        partial(subprocess.check_call, snapshots),
        partial(subprocess.check_call, ["eatmydata", *snapshots]),
    )
    with ExitStack() as stack:
        tasks = [_task_runner(stack, settings) for settings in ({}, unflushed)]
        _compare("a task of two commits and pushes, with a model that answers at once", *tasks)


def _task_runner(stack: ExitStack, settings: dict[str, str]) -> Callable[[], object]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    repository = make_repository(folder / "calc")
    add_origin(repository)
    model = stack.enter_context(ModelServer(two_items()))
    server = Server(folder, settings | model.environment() | {"TARGET_REPO_PATH": repository})
    stack.callback(server.kill)
    api = server.add_user()
    server.start()
    return partial(_run_task, server, api)


def _run_task(server: Server, api: Api) -> None:
    task = api.submit()
    query = "SELECT phase FROM agents_task WHERE id = %s"
    while (phase := server.query(query, task)[0][0]) != "complete":
        assert phase != "failed", api.status(task)
        if phase == "waiting_for_approval":
            approval = api.status(task)["pending_approval"]
            api.post("/api/approve", approved=True, approval_id=approval["id"])
        time.sleep(0.02)


def _compare(title: str, *ways: Callable[[], object]) -> None:
    """Time the work with and without flushes in turn. The first round is not counted."""
    rounds = [[_seconds(way) for way in ways] for _ in range(_ROUNDS + 1)][1:]
    flushed, unflushed = map(statistics.median, zip(*rounds, strict=True))
    print(f"{title}: {flushed:.2f} s, or {unflushed:.2f} s unflushed ({flushed / unflushed:.2f}x)")


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
