"""Running several jobs of one step side by side, each on a thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from django.db import connection

from agents.log_context import for_current_task

_Result = TypeVar("_Result")
_MOST_THREADS = 4


def at_once(jobs: Sequence[Callable[[], _Result]]) -> list[_Result]:
    """The jobs' results, in order. Call outside any transaction.

    No job outlasts this call. If one raises, those that have begun still run to their end, so
    nothing that was paid for is lost. Then the first error, in the jobs' order, is raised.
    """
    if len(jobs) < 2:
        return [job() for job in jobs]
    with ThreadPoolExecutor(_MOST_THREADS, "step-job") as threads:
        return list(threads.map(_on_own_connection, map(for_current_task, jobs)))


def _on_own_connection(job: Callable[[], _Result]) -> _Result:
    with closing(connection):
        return job()
