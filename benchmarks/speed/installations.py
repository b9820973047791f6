"""A real installation on either backend, and when the steps of its tasks ran."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from tests.support.model_server import Answer, ModelServer, Request
from tests.support.repositories import make_repository
from tests.support.server import Server

BACKENDS = {"sqlite": "SQLite", "postgres": "PostgreSQL and Redis"}


@contextmanager
def installation(backend: str, script: Callable[[Request], Answer]) -> Iterator[Server]:
    """A server that is not yet started. Unlike a test's, it does not print its log when it ends."""
    with tempfile.TemporaryDirectory() as folder, ModelServer(script) as model:
        settings = model.environment() | {"TARGET_REPO_PATH": make_repository(Path(folder, "calc"))}
        server = Server(Path(folder, "server"), settings, backend=backend)
        try:
            yield server
        finally:
            server.kill()
            if server.redis:
                server.redis.stop()


class TimedStep(NamedTuple):
    name: str
    started: float
    finished: float


def steps_of(server: Server, task: int) -> list[TimedStep]:
    rows = server.query(
        "SELECT name, started, finished FROM agents_step WHERE task_id = %s ORDER BY id", task
    )
    return [
        TimedStep(name, *(datetime.fromisoformat(each).timestamp() for each in times))
        for name, *times in rows
    ]
