"""The CPU time of an installation that has done a task, and now has nothing to do."""

import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from benchmarks.speed.figures import Figure
from benchmarks.speed.installations import BACKENDS, installation
from tests.support.team import one_item

_SETTLE_SECONDS = 2
_SECONDS = 30  # Everything that it does unprompted, but for retention, happens in this time.


def measure() -> Iterator[Figure]:
    for backend, name in BACKENDS.items():
        with installation(backend, one_item()) as server:
            api = server.add_user()
            server.start(workers=4)
            assert api.approve_all(api.submit())[1]["phase"] == "complete"
            time.sleep(_SETTLE_SECONDS)
            roots = {"Daedalus": psutil.Process(server.process.pid)}
            if server.redis:
                roots |= {"PostgreSQL": server.postgres.process, "Redis": server.redis.process}
            before = {part: _cpu_seconds(root) for part, root in roots.items()}
            time.sleep(_SECONDS)
            percent = {
                part: 100 * (_cpu_seconds(root) - before[part]) / _SECONDS
                for part, root in roots.items()
            }
        own = percent.pop("Daedalus")
        note = ", ".join(f"{part} itself {share:.2f}%" for part, share in percent.items())
        yield Figure(f"CPU of an idle installation on {name}", own, "% of a core", 2, note)


def _cpu_seconds(root: psutil.Process) -> float:
    """The CPU time of a process and all its descendants, including those that have ended."""
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
