"""Calls the hooks that run between steps. One that fails does not stop people's tasks."""

import logging
from collections.abc import Callable, Iterable

from agents import hooks

logger = logging.getLogger(__name__)


def run_periodic_jobs() -> None:
    _call_each(hooks.periodic_jobs)


def run_after_step(task: object, step: str, seconds: float) -> None:
    _call_each(hooks.after_step, task, step, seconds)


def _call_each(functions: Iterable[Callable[..., None]], *arguments: object) -> None:
    for function in functions:
        try:
            function(*arguments)
        except Exception:  # The next round tries again.
            logger.exception("%s.%s failed", function.__module__, function.__name__)
