"""From an event in a worker to 200 open sockets, and what those cost while nothing happens."""

import asyncio
import json
import multiprocessing
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from multiprocessing.connection import Connection

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.speed.figures import Figure, p95
from benchmarks.speed.installations import BACKENDS, installation
from tests.support.model_server import Answer, Request, call
from tests.support.server import Api, Server
from tests.support.team import one_item, role_of
from tests.support.waiting import wait_until

SOCKETS = 200
USERS = 50
TARGET_MS = 100
_IDLE_SECONDS = 6
_LONGEST_SECONDS = 240

# For Django's shell. It prints a session cookie for each socket.
_SIGN_IN = f"""
from django.test import Client
from agents.accounts.actions.users import add_user
from agents.models import Role
users = [add_user(f"viewer{{number}}", Role.VIEWER, None) for number in range({USERS})]
for number in range({SOCKETS}):
    browser = Client()
    browser.force_login(users[number % {USERS}])
    print(browser.cookies.output(attrs=[], header="").strip())
"""


@dataclass(frozen=True)
class Scene:
    name: str
    tasks: int
    turns: int  # Edits that each task's coder makes.
    reply_seconds: float
    as_pages: bool  # A task's page opens two sockets, one of them for the inbox.


SCENES = (
    Scene("on one task", tasks=1, turns=25, reply_seconds=0.2, as_pages=False),
    Scene("of 100 pages on 10 tasks", tasks=10, turns=6, reply_seconds=1.0, as_pages=True),
)


@dataclass
class Heard:
    task: int
    seqs: list[int] = field(default_factory=list)
    delays_ms: list[float] = field(default_factory=list)


class _Model:
    """Keeps every coder waiting until the sockets are open."""

    def __init__(self) -> None:
        self._team = one_item()
        self.expect(SCENES[0])

    def expect(self, scene: Scene) -> None:
        self.scene, self.may_code = scene, threading.Event()
        self.kept: list[Request] = []

    def __call__(self, request: Request) -> Answer:
        if role_of(request) == "coder" and not self.may_code.is_set():
            self.kept.append(request)
            self.may_code.wait(_LONGEST_SECONDS)
            time.sleep(self.scene.reply_seconds * self.kept.index(request) / self.scene.tasks)
        if self.may_code.is_set():
            time.sleep(self.scene.reply_seconds)
        if role_of(request) != "coder":
            return self._team(request)
        turn = sum(message["role"] == "assistant" for message in request.messages)
        if turn < self.scene.turns:
            edit = call("write_file", path="subtract.py", content=f"ATTEMPT = {turn}\n")
            return edit.but(text=f"This is attempt {turn}.")
        return self._team(request)


def measure() -> Iterator[Figure]:
    for backend in BACKENDS:
        yield from on_backend(backend)


def on_backend(backend: str) -> Iterator[Figure]:
    model = _Model()
    with installation(backend, model) as server:
        api = server.add_user()
        cookies = _sign_in(server)
        server.start(max(scene.tasks for scene in SCENES))
        for scene in SCENES:
            model.expect(scene)
            yield from _play(scene, server, api, model, cookies)


def _sign_in(server: Server) -> list[str]:
    shell = [sys.executable, "-m", "django", "shell", "--settings=daedalus_site.settings", "-v0"]
    printed = subprocess.check_output(
        [*shell, "-c", _SIGN_IN], cwd=server.directory, env=server.environment, text=True
    )
    return printed.split()


def _play(
    scene: Scene, server: Server, api: Api, model: _Model, cookies: list[str]
) -> Iterator[Figure]:
    where = f"{SOCKETS} sockets {scene.name}, {BACKENDS[server.backend]}"
    tasks = [api.submit(f"Add subtract, number {number}") for number in range(scene.tasks)]
    wait_until(lambda: len(model.kept) == scene.tasks, "the coders", _LONGEST_SECONDS)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    arguments = [server.port, tasks, cookies, scene.as_pages, theirs]
    context.Process(target=_be_the_clients, args=arguments, daemon=True).start()
    theirs.close()
    ours.recv()

    before = _web_seconds(server)
    model.may_code.set()
    busy = "SELECT 1 FROM agents_step WHERE state IN ('queued', 'running')"
    wait_until(lambda: not server.query(busy), "the gates", _LONGEST_SECONDS, every=0.5)
    time.sleep(2)  # For the last lines, and the inboxes' last round.
    spent = _web_seconds(server) - before
    if scene.as_pages:
        yield _idle(server, where)
    ours.send("stop")
    heard: list[Heard] = ours.recv()

    for status in map(api.status, tasks):
        assert status["phase"] == "waiting_for_approval", status
    last = dict(server.query("SELECT id, last_seq FROM agents_task"))
    delays = [delay for each in heard for delay in each.delays_ms]
    note = (
        f"median {statistics.median(delays):.0f} ms of {len(delays):,} deliveries, "
        f"which took {spent:.1f} s of the web process's CPU"
    )
    yield Figure(f"p95 to {where}", p95(delays), "ms", TARGET_MS, note)
    broken = sum(each.seqs != list(range(1, last[each.task] + 1)) for each in heard)
    yield Figure(f"Timelines with a line lost or doubled, {where}", broken, at_most=0)


def _idle(server: Server, where: str) -> Figure:
    before = _web_seconds(server)
    time.sleep(_IDLE_SECONDS)
    share = 100 * (_web_seconds(server) - before) / _IDLE_SECONDS
    note = ""
    if server.postgres:
        [(held,)] = server.query(
            "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
        )
        note = f"{held} database connections, with the workers'"
    return Figure(f"Idle web process with {where}", share, "% of a core", 2, note)


def _web_seconds(server: Server) -> float:
    return float(sum(server.part("web").cpu_times()[:2]))


def _be_the_clients(
    port: int, tasks: list[int], cookies: list[str], as_pages: bool, pipe: Connection
) -> None:
    async def listen() -> list[Heard]:
        async with AsyncExitStack() as sockets:
            heard, readers = [], []
            for number in range(SOCKETS // 2 if as_pages else SOCKETS):
                heard.append(Heard(tasks[number % len(tasks)]))
                path = f"/ws?task={heard[-1].task}&after=0"
                paths = [f"{path}&drafts=1&output=1&tail=500", "/ws/inbox"] if as_pages else [path]
                for each in paths:
                    opening = connect(
                        f"ws://127.0.0.1:{port}{each}",
                        additional_headers={"Cookie": cookies[number]},
                        open_timeout=60,
                        ping_interval=None,
                        proxy=None,
                    )
                    socket = await sockets.enter_async_context(opening)
                    while (message := json.loads(await socket.recv()))["type"] == "log":
                        heard[-1].seqs.append(message["seq"])
                    readers.append(asyncio.create_task(_note_arrivals(socket, heard[-1])))
            pipe.send("ready")
            await asyncio.to_thread(pipe.recv)
            for reader in readers:
                reader.cancel()
            return heard

    with suppress(EOFError):
        pipe.send(asyncio.run(listen()))


async def _note_arrivals(socket: ClientConnection, heard: Heard) -> None:
    async for text in socket:
        arrived, message = time.time(), json.loads(text)
        if message["type"] == "log":
            heard.seqs.append(message["seq"])
            written = datetime.fromisoformat(message["time"]).timestamp()
            heard.delays_ms.append(1000 * (arrived - written))
