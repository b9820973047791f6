"""Retries with growing pauses: in place for a step, or by a stored due time for a job."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from agents.faults import Cancelled

_Result = TypeVar("_Result")
_Error = TypeVar("_Error", bound=Exception)

_POLL_SECONDS = 0.1


def next_pause(pauses: Sequence[float], failures: int, asked: float = 0) -> float | None:
    """Seconds until a stored job is due again, or None once its `pauses` are used up.

    `asked` is the server's Retry-After. It lengthens the pause, up to the last of `pauses`.
    """
    if failures > len(pauses):
        return None
    return min(max(pauses[failures - 1], asked), pauses[-1])


def retry(
    call: Callable[[], _Result],
    on: type[_Error],
    pause_after: Callable[[_Error, int], float | None],
    cancelled: Callable[[], bool] = lambda: False,
) -> _Result:
    """Repeat `call` while it raises `on`. Raises Cancelled if `cancelled` holds in a pause.

    `pause_after` gets the error and the number of failures so far. It returns the seconds to
    wait, or None to let the error through.
    """
    failures = itertools.count(1)
    while True:
        try:
            return call()
        except on as error:
            if (pause := pause_after(error, next(failures))) is None:
                raise
        _sleep(pause, cancelled)


def _sleep(seconds: float, cancelled: Callable[[], bool]) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if cancelled():
            raise Cancelled
        time.sleep(min(left, _POLL_SECONDS))
