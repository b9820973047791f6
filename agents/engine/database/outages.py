"""Going on after the database was away."""

from collections.abc import Callable
from typing import TypeVar

from django.db import Error

from agents.retrying import retry

T = TypeVar("T")

_RETRY_SECONDS = 0.5


def is_passing(error: BaseException) -> bool:
    """A connection that broke, or a transaction that PostgreSQL gave up for another's sake."""
    state = getattr(error.__cause__, "sqlstate", "")
    return state is None or state.startswith(("08", "25P03", "40", "57P"))


def outlasting_outages(look: Callable[[], T], say: Callable[[str], object]) -> T:
    """For a command that follows the workers. `look` may be cut short and called again."""

    def pause_after(error: Error, failures: int) -> float | None:
        if not is_passing(error):
            return None
        if failures == 1:
            say("The database does not answer. Waiting for it.")
        return _RETRY_SECONDS

    return retry(look, Error, pause_after)
