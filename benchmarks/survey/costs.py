"""What one thing costs: time, CPU time with that of its processes, and queries."""

import resource
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

_SLOW_SECONDS = 3.0  # What takes longer is not repeated.
_queries = 0


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    queries: int

    @classmethod
    def so_far(cls) -> "Cost":
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return cls(time.perf_counter(), cpu, _queries)

    def until_now(self) -> "Cost":
        return Cost(*(now - then for now, then in zip(Cost.so_far(), self, strict=True)))


class NotTimed(Exception):
    """It did not do its work, so its time would mean nothing."""


@dataclass(frozen=True)
class Timing:
    kind: str
    name: str
    cost: Cost | None
    why_not: str = ""


def count_queries(connection: Any, **signal: Any) -> None:
    if _counted not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _counted)


def _counted(execute: Callable[..., Any], *arguments: Any) -> Any:
    global _queries
    _queries += 1
    return execute(*arguments)


def timed(kind: str, name: str, deed: Callable[[], object], *, rounds: int = 2) -> Timing:
    """The cheapest round. The first may have had to import or compile something."""
    costs: list[Cost] = []
    while len(costs) < rounds and not (costs and costs[0].cpu_seconds > _SLOW_SECONDS):
        began = Cost.so_far()
        try:
            deed()
        except NotTimed as problem:
            return Timing(kind, name, None, str(problem))
        costs.append(began.until_now())
    return Timing(kind, name, min(costs, key=lambda cost: cost.cpu_seconds))


def left_out(kind: str, existing: Iterable[str], covered: Iterable[str]) -> Iterator[Timing]:
    for name in sorted(set(existing) - set(covered)):
        yield Timing(kind, name, None, "The benchmark has no use of it.")
