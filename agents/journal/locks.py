"""The one transaction policy: whoever changes a task holds its lock, and holds it briefly."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

from django.db import transaction

from agents.journal import wake
from agents.models import Task

_COLUMNS = [field.attname for field in Task._meta.concrete_fields]


@contextmanager
def locked_task(task_id: int) -> Iterator[Task]:
    """The task as it is now. It is saved on the way out, and its watchers are woken."""
    with transaction.atomic():
        task = Task.objects.select_for_update().defer("context").get(pk=task_id)
        before = deepcopy(_columns(task))
        yield task
        changed = [column for column in _columns(task).items() if column not in before.items()]
        task.save(update_fields=["updated", *dict(changed)])
        transaction.on_commit(partial(wake.wake, wake.EVENTS, task_id))


def _columns(task: Task) -> dict[str, Any]:
    """Those that are loaded or set."""
    values = vars(task)
    return {name: values[name] for name in _COLUMNS if name in values}
