"""Recognising a transient database error, and waiting until the database is back."""

from collections.abc import Callable
from typing import TypeVar

from django.db import Error

from agents.retrying import retry

T = TypeVar("T")

_RETRY_SECONDS = 0.5


def is_transient(error: BaseException) -> bool:
    """Whether a connection broke, or PostgreSQL gave a transaction up for another's sake."""
    state = getattr(error.__cause__, "sqlstate", "")
    return state is None or state.startswith(("08", "25P03", "40", "57P"))


def retry_through_outages(look: Callable[[], T], say: Callable[[str], object]) -> T:
    """Repeat `look` until the database answers, for commands that follow the workers' progress."""

    def pause_after(error: Error, failures: int) -> float | None:
        if not is_transient(error):
            return None
        if failures == 1:
            say("The database does not answer. Waiting for it.")
        return _RETRY_SECONDS

    return retry(look, Error, pause_after)
