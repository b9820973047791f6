"""Which task the running code works for, so that each record of the log can name it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@dataclass
class Subject:
    task_id: int | None


_subject: ContextVar[Subject | None] = ContextVar("log_subject", default=None)


@contextmanager
def about_task(task_id: int | None) -> Iterator[Subject]:
    """Name the task in log records within the block. With None, `name_task` can name it later."""
    subject = Subject(task_id)
    token = _subject.set(subject)
    try:
        yield subject
    finally:
        _subject.reset(token)


def name_task(task_id: int | None) -> None:
    """Name the task for the rest of the enclosing `about_task`, unless that already has one."""
    subject = _subject.get()
    if subject and subject.task_id is None:
        subject.task_id = task_id


def current_task_id() -> int | None:
    subject = _subject.get()
    return subject.task_id if subject else None


def for_current_task(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A thread starts with an empty context, so its target must bring the task along."""
    return about_task(current_task_id())(work)
