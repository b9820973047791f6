"""Many tasks at once: their memory, whether all finish whole, and what others feel of them."""

import http.client
import json
import multiprocessing
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.connection import Connection

import psutil
from websockets.sync.client import ClientConnection, connect

from benchmarks.speed.figures import Figure, p95
from benchmarks.speed.installations import BACKENDS, installation
from tests.support.model_server import Answer, Request
from tests.support.server import Api, Server
from tests.support.team import one_item, role_of
from tests.support.waiting import wait_until

_REPLY_SECONDS = 1.0
_BETWEEN_LOOKS_SECONDS = 0.1
_IDLE_SECONDS = 8
_LONGEST_SECONDS = 600
_LOCK_ERROR = re.compile(r"database is locked|deadlock|too many clients|No connection", re.I)


def measure() -> Iterator[Figure]:
    yield from under_load("sqlite", 20)
    yield from under_load("postgres", 100)
    yield behind_a_crowd(20, workers=4)


class _Model:
    """Takes a second for each reply, and can keep every task waiting for its peer review."""

    def __init__(self) -> None:
        self._team = one_item()
        self.may_review = threading.Event()
        self.may_review.set()
        self.kept: list[Request] = []

    def __call__(self, request: Request) -> Answer:
        if role_of(request) == "peer_reviewer" and not self.may_review.is_set():
            self.kept.append(request)
            self.may_review.wait(_LONGEST_SECONDS)
        time.sleep(_REPLY_SECONDS)
        return self._team(request)


def under_load(backend: str, count: int) -> Iterator[Figure]:
    model, where = _Model(), f"{count} tasks on {BACKENDS[backend]}"
    with installation(backend, model) as server, ExitStack() as stack:
        api, watcher = server.add_user(), server.add_user("watcher")
        server.start(count)
        first = api.submit()
        _finish(server, api, [first])
        with _timing_status(watcher, server.port, first) as idle:
            time.sleep(_IDLE_SECONDS)

        model.may_review.clear()
        stack.callback(model.may_review.set)
        with _timing_status(watcher, server.port, first) as before:
            tasks = [api.submit(f"Add subtract, number {number}") for number in range(count)]
            sockets = [stack.enter_context(_watch(api, server.port, task)) for task in tasks]
            wait_until(lambda: len(model.kept) == count, "all to wait", _LONGEST_SECONDS)
        megabytes = _megabytes(server.part("worker"))
        held = server.query("SELECT count(datname) FROM pg_stat_activity") if server.redis else []
        with _timing_status(watcher, server.port, first) as after:
            model.may_review.set()
            complete = _finish(server, api, tasks)

        lost = sum(_lost_events(server, *pair) for pair in zip(tasks, sockets, strict=True))
        lock_errors = len(_LOCK_ERROR.findall(server.output))
    note = f"{megabytes:.0f} MB in all" + (f", {held[0][0]} connections" if held else "")
    yield Figure(f"Memory for each of {where}", megabytes / count, "MB", note=note)
    yield Figure(f"Unfinished of {where}", count - complete, at_most=0)
    yield Figure(f"Lock errors with {where}", lock_errors, at_most=0)
    yield Figure(f"Lost events with {where}", lost, at_most=0)
    busy, calm = p95(before + after), p95(idle)
    note = f"{busy * 1000:.1f} ms against {calm * 1000:.1f} ms"
    yield Figure(f"Status p95 with {where}, against idle", busy / calm, "times", 3, note)


def behind_a_crowd(count: int, *, workers: int) -> Figure:
    with installation("sqlite", _Model()) as server:
        crowd, second = server.add_user(), server.add_user("second")
        server.start(workers)

        def seconds_for_a_task() -> float:
            began = time.monotonic()
            assert _finish(server, second, [second.submit()])
            return time.monotonic() - began

        seconds_for_a_task()  # The first also clones the repository and waits for the workers.
        alone = seconds_for_a_task()
        for number in range(count):
            crowd.submit(f"Add subtract, number {number}")
        behind = seconds_for_a_task()
    name = f"One user's task behind {count} of another's on {workers} workers, against alone"
    note = f"Served in order of arrival, it would be about {count / workers:.0f} times"
    return Figure(name, behind / alone, "times", 2.5, note)


def _finish(server: Server, api: Api, tasks: list[int]) -> int:
    """Approves at every gate until none of them has more to do. How many are complete."""
    listed = ", ".join(map(str, tasks))

    def ends() -> list[str]:
        pending = (
            f"SELECT id FROM agents_approval WHERE state = 'pending' AND task_id IN ({listed})"
        )
        for (approval,) in server.query(pending):
            api.post("/api/approve", approved=True, approval_id=approval)
        phases = [
            row[0] for row in server.query(f"SELECT phase FROM agents_task WHERE id IN ({listed})")
        ]
        return phases if set(phases) <= {"complete", "failed", "waiting_for_input"} else []

    return int(wait_until(ends, "the tasks to end", _LONGEST_SECONDS, every=0.5).count("complete"))


def _megabytes(pool: psutil.Process) -> float:
    """Proportional set size, in which a page that processes share counts once."""
    return sum(each.memory_full_info().pss for each in (pool, *pool.children())) / 1e6


def _watch(api: Api, port: int, task: int) -> ClientConnection:
    return connect(
        f"ws://127.0.0.1:{port}/ws?task={task}&after=0",
        additional_headers={"Authorization": f"Token {api.token}"},
        max_queue=None,
        open_timeout=60,
        proxy=None,
    )


def _lost_events(server: Server, task: int, socket: ClientConnection) -> int:
    """Count the events that were numbered, but are not stored or did not reach the socket."""
    [(last,)] = server.query("SELECT last_seq FROM agents_task WHERE id = %s", task)
    stored = {
        seq for (seq,) in server.query("SELECT seq FROM agents_event WHERE task_id = %s", task)
    }
    heard: set[int | None] = set()
    while last not in heard:
        try:
            heard.add(json.loads(socket.recv(5)).get("seq"))
        except TimeoutError:
            break
    return len(set(range(1, last + 1)) - (stored & heard))


@contextmanager
def _timing_status(api: Api, port: int, task: int) -> Iterator[list[float]]:
    """Time the status route from another process, so that the model's threads delay no clock."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    asker = context.Process(target=_keep_asking, args=[api.token, port, task, theirs], daemon=True)
    asker.start()
    theirs.close()
    ours.recv()
    seconds: list[float] = []
    try:
        yield seconds
    finally:
        ours.send("stop")
        seconds += ours.recv()
        asker.join()


def _keep_asking(token: str, port: int, task: int, pipe: Connection) -> None:
    seconds = []
    pipe.send("ready")
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
        while not pipe.poll(_BETWEEN_LOOKS_SECONDS):
            began = time.perf_counter()
            client.request(
                "GET", f"/api/status?task={task}", None, {"Authorization": f"Token {token}"}
            )
            reply = client.getresponse()
            body = reply.read()
            seconds.append(time.perf_counter() - began)
            assert reply.status == 200, body
    pipe.send(seconds)
