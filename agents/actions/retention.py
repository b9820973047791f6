"""Freeing the disk of old tasks. Their approvals, evidence and timelines are kept for good."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from agents.actions.attachments import free_attachments
from agents.adapters.context.cache import ContextCache
from agents.adapters.files.outputs import SavedOutputs
from agents.adapters.sandbox.dependencies import discard_dependencies
from agents.adapters.workspace.workspace import discard_workspaces, stored_checkpoints
from agents.disk import file_lock, remove_tree
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.flow.table import HALTED, RUNNING, Phase
from agents.models import Event, Receipt, Repository, Task
from agents.queries.history import checkpoints_of
from agents.rotation import remove_older
from checkpoints.models import Checkpoint


@dataclass
class Freed:
    workspaces: int = 0
    checkpoints: int = 0


def retention_lock() -> Path:
    """The lock file for whoever deletes from the stores, or needs nothing to be deleted."""
    return settings.DAEDALUS_HOME / "stores" / "retention.lock"  # Hosts share only this folder.


def apply_retention() -> Freed:
    """Free old tasks' files. A stopped or failed task loses only its workspace, until resumed."""
    cutoff = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    freed = Freed()
    Receipt.objects.filter(created__lt=cutoff).delete()
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    with file_lock(retention_lock()):
        free_attachments(cutoff)  # First, since dropping checkpoints counts as a change of a task.
        for repository in Repository.objects.real():  # Those free their own.
            tasks = repository.tasks.only("repository", "phase", "snapshot")
            if not (tasks.filter(updated__gte=cutoff) | tasks.filter(phase__in=RUNNING)).exists():
                discard_dependencies(repository.dependencies_directory)
            for task in tasks.filter(phase__in=[Phase.COMPLETE, *HALTED], updated__lt=cutoff):
                if task.workspace_directory.exists():
                    freed.workspaces += discard_workspaces(task.workspace_directory)
                if task.phase == Phase.COMPLETE and task.snapshot:
                    freed.checkpoints += _drop_checkpoints(task.pk, cutoff)
            _free_store(repository, cutoff)
        freed.workspaces += _free_ended_instances()
    return freed


def _free_ended_instances() -> int:
    """Free this host's files of evaluation instances, which may have ended on another host."""
    ended = Task.objects.filter(repository__is_throwaway=True).exclude(phase__in=RUNNING)
    count = 0
    for task in ended.select_related("repository").only("repository__key").iterator():
        store = task.repository.store_directory
        if task.workspace_directory.exists() and not store.exists():
            remove_tree(task.workspace_directory)
            remove_tree(task.repository.dependencies_directory)
            count += 1
    return count


def _drop_checkpoints(task_id: int, cutoff: datetime) -> int:
    with locked_task(task_id) as task:
        if task.phase != Phase.COMPLETE or task.updated >= cutoff:  # Rewound just now.
            return 0
        count = checkpoints_of(task).count()
        checkpoints_of(task).delete()
        task.snapshot = task.snapshot_tree = ""
        told = f"The task's checkpoints were freed after {settings.RETENTION_DAYS} days."
        record_event(task, Event.Kind.INFO, told)
    return count


def _free_store(repository: Repository, cutoff: datetime) -> None:
    if not repository.store_directory.exists():
        return
    for expendable in (ContextCache, SavedOutputs):
        remove_older(expendable(repository.store_directory).directory, "*", cutoff.timestamp())
    # A fork's checkpoints name its source's snapshots too, which keeps those.
    checkpoints = Checkpoint.objects.filter(entry__task__repository=repository)
    tasks = Task.objects.filter(repository=repository)
    # One query, since a rewind moves a snapshot from the one to the other.
    named = set(
        tasks.order_by()
        .values_list("snapshot", flat=True)
        .union(checkpoints.order_by().values_list("snapshot", flat=True))
    )
    store = stored_checkpoints(repository.store_directory)
    # A young snapshot that nothing names may be one that a worker is about to record.
    old = {each.id for each in store.snapshots() if each.created < cutoff.timestamp()}
    if unnamed := old - named:
        store.forget(unnamed)
        store.collect()
