"""What a turn, a later step and the storage cost when a conversation is ten times as long."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from benchmarks.speed.figures import Figure
from benchmarks.speed.installations import installation, steps_of
from tests.support.model_server import call, calls
from tests.support.server import Api, Server
from tests.support.team import finish, one_item, write

SHORT, LONG = 9, 90  # At 100 turns, an agent stops to ask a person.
_TIMED_TURNS = 8


class _Coder:
    """A scripted coder that writes a file and reads it back in each turn, which adds 4 kB."""

    def __init__(self) -> None:
        self.task = self.turns = 0
        self.asked: list[float] = []

    def __call__(self, request: Any) -> Any:
        self.asked.append(time.perf_counter())
        if (turn := len(self.asked)) > self.turns:
            return finish()
        lines = (
            f"Task {self.task}, turn {turn:03}, line {line:02}: noted.\n" for line in range(50)
        )
        return calls(write("notes.txt", "".join(lines)), call("read_file", path="notes.txt"))


@dataclass(frozen=True)
class _Cost:
    turn_seconds: float
    later_seconds: float
    stored_bytes: int


def measure() -> Iterator[Figure]:
    coder = _Coder()
    with installation("sqlite", one_item(overrides={"coder": coder})) as server:
        api = server.add_user()
        server.start()
        # The first warms up. The second shows what a task stores whatever its length.
        _, least, short, long = (_cost(server, api, coder, turns) for turns in (1, 1, SHORT, LONG))

    def compared(name: str, few: float, many: float, unit: str, at_most: float) -> Figure:
        note = f"{many:,.0f} {unit} against {few:,.0f}"
        return Figure(f"{name}, at {LONG} turns over {SHORT}", many / few, "x", at_most, note)

    yield compared("A turn", 1000 * short.turn_seconds, 1000 * long.turn_seconds, "ms", 2)
    later = (1000 * short.later_seconds, 1000 * long.later_seconds)
    yield compared("The steps that follow", *later, "ms", 1.5)
    few, many = (
        (cost.stored_bytes - least.stored_bytes) / (turns - 1)
        for cost, turns in ((short, SHORT), (long, LONG))
    )
    yield compared("Stored for each turn", few, many, "bytes", 1.1)


def _cost(server: Server, api: Api, coder: _Coder, turns: int) -> _Cost:
    coder.task, coder.turns, coder.asked = coder.task + 1, turns, []
    before = _stored_bytes(server)
    task = api.submit("Add notes")
    assert api.settle(task)["phase"] == "waiting_for_approval" and len(coder.asked) == turns + 1
    gaps = [later - earlier for earlier, later in pairwise(coder.asked)]
    steps = steps_of(server, task)
    coded = next(step.finished for step in steps if step.name == "code")
    return _Cost(
        turn_seconds=statistics.median(gaps[-_TIMED_TURNS:]),
        later_seconds=steps[-1].finished - coded,
        stored_bytes=_stored_bytes(server) - before,
    )


def _stored_bytes(server: Server) -> int:
    """The contents of the rows and of the stores. The database's file grows only by whole pages."""
    tables = server.query("SELECT name FROM sqlite_master WHERE type = 'table'")
    rows = (row for (table,) in tables for row in server.query(f'SELECT * FROM "{table}"'))
    files = (path for path in (server.home / "stores").rglob("*") if path.is_file())
    return sum(len(str(row)) for row in rows) + sum(path.stat().st_size for path in files)
