"""The background job that reads those files of a large repository that its tasks passed over."""

import logging
import os
import sqlite3
from collections.abc import Callable
from datetime import datetime

from django.utils import timezone

from agents import hooks
from agents.adapters.context.cache import ContextCache
from agents.adapters.context.map.index import finish_index, forget_indexes
from agents.adapters.workspace.blobs import CommitBlobs
from agents.adapters.workspace.clone import PrivateClone
from agents.faults import Cancelled, Fault
from agents.harness.repository_context import unfinished_maps
from agents.models import Repository

logger = logging.getLogger(__name__)

_NICENESS = 10


def next_map_due() -> datetime | None:
    return timezone.now() if unfinished_maps() else None


def finish_maps(keep_going: Callable[[], bool] = lambda: True) -> None:
    for note, key, commit in unfinished_maps():
        try:
            if repository := Repository.objects.filter(key=key).first():
                _finish(PrivateClone(repository.store_directory), commit, keep_going)
        except Cancelled:
            return
        except (Fault, OSError) as fault:  # The repository's next task asks again.
            logger.info("The map of commit %s was not finished: %s", commit, fault)
        note.unlink(missing_ok=True)


def _finish(clone: PrivateClone, commit: str, keep_going: Callable[[], bool]) -> None:
    cache = ContextCache(clone.directory)
    try:
        finish_index(cache, CommitBlobs(clone, commit), lambda: not keep_going())
    except (sqlite3.DatabaseError, ValueError) as error:
        forget_indexes(cache)
        raise Fault(str(error)) from error


def _finish_when_idle(keep_going: Callable[[], bool]) -> None:
    os.nice(_NICENESS)
    finish_maps(keep_going)


MAP_INDEXING = hooks.BackgroundJob(next_map_due, _finish_when_idle)
