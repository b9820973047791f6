"""The one transaction policy. Every transaction that writes is one of two kinds:

- `locked_task` changes one task. On PostgreSQL, those of different tasks run side by side, so one
  that decides by what other tasks have written also calls `lock_repository` or `lock_submitter`.
- `locked_database` is for all else, and for two tasks at once. No other transaction runs beside
  it, so what it has checked stays true until it ends. On SQLite, that holds for both kinds.

Locks are taken in one order, so none waits in a circle: the database, a task, and then either its
repository or its submitter. A single conditional statement needs none. They are held briefly: no
model call, command or push happens under one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from agents.engine.messaging import wake
from agents.log_context import name_task
from agents.models import Repository, Task

_COLUMNS = [field.attname for field in Task._meta.concrete_fields]
_NEVER_SHOWN = {"head_id", "snapshot", "snapshot_tree"}
_EVERY_TASK = 0

_LONGEST_WAIT = "40s"  # By then, PostgreSQL has freed the locks of a host that has gone silent.
_LOCK = "SELECT set_config('lock_timeout', %s, true), {}(%s)"
_KEY = int.from_bytes(b"daedalus")


class _Held(threading.local):
    task_id: int | None = None


_held = _Held()


@contextmanager
def locked_database() -> Iterator[None]:
    """A transaction with no other writer beside it. Inside another, it is a savepoint."""
    with _transaction(_EVERY_TASK):
        yield


@contextmanager
def locked_task(task_id: int, *, quietly: bool = False) -> Iterator[Task]:
    """Lock and load a task. At the end of the block it is saved, and its watchers are woken.

    `quietly` is for a step, whose work shows in events and in the task's own columns. It wakes
    them only if those have changed.
    """
    name_task(task_id)
    with _transaction(task_id):
        # Without no_key, whoever stores a row that refers to the task would wait too.
        task = Task.objects.select_for_update(no_key=True).defer("context").get(pk=task_id)
        before = {
            name: deepcopy(value) if isinstance(value, dict | list) else value
            for name, value in _columns(task).items()
        }
        yield task
        changed = dict(column for column in _columns(task).items() if column not in before.items())
        if changed or not quietly:
            task.save(update_fields=["updated", *changed])
        if changed.keys() - _NEVER_SHOWN or not quietly:
            transaction.on_commit(partial(wake.wake, wake.EVENTS, task_id))


def lock_repository(repository_id: int) -> None:
    """Lock a repository for the transaction. Its tasks share branches, memories and tools."""
    _lock_row(Repository.objects.filter(pk=repository_id))


def lock_submitter(task: Task) -> None:
    """Lock a task's submitter until the transaction ends. Their tasks share budgets."""
    _lock_row(User.objects.filter(pk=task.submitter_id))


def unless_locked(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Leave out rows that are locked, so that an update of many tasks' rows waits for none."""
    if not connection.features.has_select_for_update_skip_locked:
        return rows
    # Django's select_for_update would need a transaction, in which this host might go silent.
    ids, parameters = rows.order_by().values("pk").query.sql_with_params()
    free = RawSQL(f"{ids} FOR NO KEY UPDATE SKIP LOCKED", parameters)
    return rows.filter(pk__in=free)


@contextmanager
def _transaction(task_id: int) -> Iterator[None]:
    outer = _held.task_id
    # On SQLite too, where it would do no harm, so that any test finds the mistake.
    if outer not in (None, _EVERY_TASK, task_id):
        raise RuntimeError(f"Only task {outer} is locked: enter locked_database() before it.")
    with transaction.atomic():
        if outer is None:
            _lock_database(shared=task_id != _EVERY_TASK)
            _held.task_id = task_id
        try:
            yield
        finally:
            _held.task_id = outer


def _lock_database(*, shared: bool) -> None:
    if connection.vendor == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        with connection.cursor() as cursor:
            cursor.execute(_LOCK.format(function), [_LONGEST_WAIT, _KEY])


def _lock_row(row: QuerySet[Any]) -> None:
    if connection.features.has_select_for_update:
        row.select_for_update(no_key=True).values_list("pk").get()


def _columns(task: Task) -> dict[str, Any]:
    """The task's columns that are loaded or set, so without the deferred ones."""
    values = vars(task)
    return {name: values[name] for name in _COLUMNS if name in values}
