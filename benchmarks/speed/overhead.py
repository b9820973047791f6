"""A two-item task with instant approvals on a real installation, against its model calls' sum."""

import io
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil
from websockets.sync.client import connect

from agents.flow.table import JUDGES
from benchmarks.speed.figures import Figure, p95
from benchmarks.speed.installations import TimedStep, steps_of
from tests.support.model_server import ModelServer, calls
from tests.support.repositories import CALC, commit_files, make_repository, trees_on
from tests.support.server import AT_REST, Api, Server
from tests.support.team import Team, item, write
from tests.support.waiting import wait_until

REPLY_SECONDS = 1.0
TARGET = 1.0
_FILES = CALC | {".gitignore": "__pycache__/\n"}
_MODEL = "gpt-5.2"  # One with a price, so that the default budget is kept in money.
_OPERATORS = {"subtract": "-", "multiply": "*"}
_CALLS = 14  # The planner's, five for each item, and three for the docs.


@dataclass(frozen=True)
class Timing:
    task: int
    seconds: float
    cpu_seconds: float


def measure() -> Iterator[Figure]:
    team = two_items()

    def slowly(request: Any) -> Any:
        time.sleep(REPLY_SECONDS)
        return team(request)

    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(slowly) as model,
        redirect_stdout(io.StringIO()),  # Where the server prints its log.
    ):
        figures = list(_compare(Path(folder), model))
    yield from figures


def two_items() -> Team:
    """Each item is a test and then the code that passes it. The docs follow."""
    items = []
    for name, operator in _OPERATORS.items():
        test = (
            f"import unittest\n\nfrom {name} import {name}\n\n\nclass Test(unittest.TestCase):\n"
            f"    def test_it(self):\n        self.assertEqual({name}(6, 3), 6 {operator} 3)\n"
        )
        code = f"def {name}(a, b):\n    return a {operator} b\n"
        edits = calls(write(f"test_{name}.py", test), write(f"{name}.py", code))
        items.append(item(f"Add {name}", edits))
    return Team(items, docs=write("README.md", f"# calc\n\nIt can {', '.join(_OPERATORS)}.\n"))


def _compare(folder: Path, model: ModelServer) -> Iterator[Figure]:
    repository = make_repository(folder / "calc", _FILES)
    chosen = {"TARGET_REPO_PATH": repository, "DAEDALUS_MODEL": _MODEL}
    with Server(folder / "server", model.environment() | chosen) as server:
        api = server.add_user()
        server.start()
        wait_until(lambda: _is_idle(server), "the installation to come to rest")
        first = _time_task(server, api, model, repository)
        # On another commit, or the first task's test runs would stand in for the second's.
        commit_files(repository, {"NOTES.md": "Another day.\n"})
        warm = _time_task(server, api, model, repository)
        steps = steps_of(server, warm.task)

    total = _CALLS * REPLY_SECONDS
    yield Figure("Sum of the model calls", total, "s", note=f"{_CALLS} calls")
    yield Figure("First task after a start, over that sum", first.seconds / total, "x", TARGET)
    yield Figure("Later task, over that sum", warm.seconds / total, "x", TARGET)
    yield Figure("Later task", warm.seconds, "s", note=_shares(steps, warm.seconds))
    yield Figure("CPU time of the later task", warm.cpu_seconds, "s", note="with git and its tests")
    waits = [1000 * seconds for seconds in _gaps(steps, at_gates=False)]
    note = f"p95 {p95(waits):.0f} ms, of {len(waits)}"
    yield Figure("Hand-over between steps, median", statistics.median(waits), "ms", note=note)


def _time_task(server: Server, api: Api, model: ModelServer, repository: Path) -> Timing:
    """Time a task from its submission, and fail unless it did all of its work."""
    model.requests.clear()
    cpu, began = _cpu_seconds(server), time.perf_counter()
    task = api.submit(f"Add {', '.join(_OPERATORS)}")
    status = _approve_all(server, api, task)
    timing = Timing(task, time.perf_counter() - began, _cpu_seconds(server) - cpu)
    runs = server.query("SELECT exit_code FROM agents_commandrun WHERE task_id = %s", task)
    assert status["phase"] == "complete", status
    assert (len(model.requests), len(trees_on(repository, status["branch"]))) == (_CALLS, 3)
    # The base and each change pass, and each item's test fails on the code before it.
    assert sorted(bool(code) for (code,) in runs) == [False] * 4 + [True] * 2, runs
    return timing


def _approve_all(server: Server, api: Api, task: int) -> dict[str, Any]:
    url = f"{server.url.replace('http', 'ws', 1)}/ws?task={task}"
    given = set()
    with connect(url, additional_headers={"Authorization": f"Token {api.token}"}, proxy=None) as ws:
        while True:
            news: dict[str, Any] = json.loads(ws.recv(60))
            if news["type"] != "status" or news["phase"] not in AT_REST:
                continue
            if not (approval := news["pending_approval"]):
                return news
            if approval["id"] not in given:
                api.post("/api/approve", approved=True, approval_id=approval["id"])
                given.add(approval["id"])


def _gaps(steps: list[TimedStep], *, at_gates: bool) -> list[float]:
    return [
        later.started - earlier.finished
        for earlier, later in pairwise(steps)
        if (earlier.name == "gate") == at_gates
    ]


def _shares(steps: list[TimedStep], seconds: float) -> str:
    def spent_in(*names: str) -> float:
        return sum(finished - started for name, started, finished in steps if name in names)

    shares = {
        "context": spent_in("load_context"),
        "planning and writing": spent_in("plan", "code", "document"),
        "reviews and tests": spent_in("quick_checks", *JUDGES),
        "gates and commits": spent_in("gate", "commit", "push", "finish"),
    }
    shares["approvals and hand-overs"] = seconds - sum(shares.values())
    return ", ".join(f"{name} {share:.2f}" for name, share in shares.items())


def _cpu_seconds(server: Server) -> float:
    """The CPU time of a server's processes, and of all that they have run."""
    top = psutil.Process(server.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (top, *top.children(recursive=True)))


def _is_idle(server: Server) -> bool:
    before = _cpu_seconds(server)
    time.sleep(0.5)
    return _cpu_seconds(server) - before < 0.025
