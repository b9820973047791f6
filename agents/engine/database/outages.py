"""Going on after the database was away."""

import time
from collections.abc import Callable
from typing import TypeVar

from django.db import Error

T = TypeVar("T")

_RETRY_SECONDS = 0.5


def is_passing(error: BaseException) -> bool:
    """A connection that broke, or a transaction that PostgreSQL gave up for another's sake."""
    state = getattr(error.__cause__, "sqlstate", "")
    return state is None or state.startswith(("08", "25P03", "40", "57P"))


def outlasting_outages(look: Callable[[], T], say: Callable[[str], object]) -> T:
    """For a command that follows the workers. `look` may be cut short and called again."""
    has_said = False
    while True:
        try:
            return look()
        except Error as error:
            if not is_passing(error):
                raise
        if not has_said:
            say("The database does not answer. Waiting for it.")
        has_said = True
        time.sleep(_RETRY_SECONDS)
