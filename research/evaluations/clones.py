"""An instance's throw-away repository. Each has its own store and its own dependencies."""

import uuid
from pathlib import Path

from django.conf import settings

from agents.actions.retention import retention_lock
from agents.adapters.workspace.workspace import discard_workspaces
from agents.disk import file_lock, remove_tree
from agents.engine.locks import locked_task
from agents.models import Repository
from agents.queries.history import checkpoints_of
from research.models import Result
from research.suites.instances import Instance

_LENT = ("sandbox_image", "sandbox_variables", "package_mirrors")
_ROWS_SHARING_A_CACHE = 16


def _root() -> Path:
    """The folder for evaluations. Like all of the workspace folder, no sandbox sees it."""
    return settings.DAEDALUS_WORKSPACE_DIR / "evaluations"


def scoring_cache(result: Result) -> Path:
    """A dependency cache for neighbouring rows. One for all would grow with the suite."""
    return _root() / f"scoring-{result.run.digest[:12]}-{result.run_id}-{_neighbours(result)[0]}"


def _neighbours(result: Result) -> tuple[int, int]:
    first = result.row - result.row % _ROWS_SHARING_A_CACHE
    return first, first + _ROWS_SHARING_A_CACHE - 1


def folder_of(key: uuid.UUID) -> Path:
    return _root() / key.hex


def create_throwaway(result: Result, instance: Instance) -> Repository:
    key, source = uuid.uuid4(), result.source
    lent = {name: getattr(source, name) for name in _LENT} if source else {}
    if instance.image:
        lent["sandbox_image"] = instance.image
    repository = Repository(
        name=f"{instance.instance_id[:60]} (run {result.run_id}, {key.hex[:6]})",
        key=key,
        push=False,
        is_throwaway=True,
        copy_of=source,
        **lent,
    )
    repository.path = str(repository.checkout)
    repository.save()
    return repository


def free_files(result: Result) -> bool:
    """Delete an instance's files, but no rows. False if a worker or a backup is in the way."""
    task = result.task
    assert task and task.repository.is_throwaway
    repository = task.repository
    try:
        with file_lock(retention_lock(), wait=False):
            if not discard_workspaces(task.workspace_directory):
                return False
            with locked_task(task.pk) as locked:
                checkpoints_of(locked).delete()
                locked.snapshot = locked.snapshot_tree = ""
            # Errors are ignored: a file that cannot be deleted must not hold up the run.
            remove_tree(repository.store_directory)
            remove_tree(repository.dependencies_directory)
            remove_tree(folder_of(repository.key))
    except BlockingIOError:
        return False
    if not result.run.results.filter(
        row__range=_neighbours(result), status__in=Result.OPEN
    ).exists():
        remove_tree(scoring_cache(result))
    return True
