"""The pool's row among the installation's workers."""

import os
import shutil
import socket
import time
from contextlib import suppress
from datetime import timedelta
from importlib.metadata import version

import psutil
from django.conf import settings
from django.db import Error
from django.db.models import Q
from django.db.models.functions import Now

from agents.engine.workers.shutdown import shutdown
from agents.models.workers import Worker

_FORGOTTEN_AFTER = timedelta(hours=1)
_MEMORY_SECONDS = 30  # Measuring it walks every page.


class WorkerRegistration:
    def __init__(self, slots: int) -> None:
        self._folder = settings.DAEDALUS_WORKSPACE_DIR
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._place = {"host": socket.gethostname(), "workspace_directory": str(self._folder)}
        self._facts = {"pid": os.getpid(), "version": version("daedalus"), "slots": slots}
        self._due = self._memory_due = 0.0
        self._memory_bytes = 0
        self._said_draining = False
        self.worker_id: int | None = None

    def report_if_due(self) -> None:
        now = time.monotonic()
        if now < self._due and self._said_draining == shutdown.drains:
            return
        if now >= self._memory_due:
            self._memory_bytes = _memory_bytes()
            # The first report comes before there is any process to measure.
            self._memory_due = now + _MEMORY_SECONDS if self.worker_id else now
            self._forget_the_dead()
        drains = shutdown.drains
        state = {"seen": Now(), "is_draining": drains, "memory_bytes": self._memory_bytes}
        with suppress(OSError):
            state["free_disk_bytes"] = shutil.disk_usage(self._folder).free
        if not Worker.objects.filter(pk=self.worker_id or 0).update(**state):
            row = Worker.objects.create(pk=self.worker_id, **self._place, **self._facts, **state)
            self.worker_id = row.pk
        self._due, self._said_draining = now + Worker.REPORTS_EVERY.total_seconds(), drains
        with suppress(OSError):
            (self._folder / "worker.alive").touch()  # For a container's health check.

    def leave(self) -> None:
        with suppress(Error):  # Others will remove it.
            Worker.objects.filter(pk=self.worker_id or 0).delete()

    def _forget_the_dead(self) -> None:
        """Delete silent workers' rows: at once if replaced, else only once people could notice."""
        replaced = Q(**self._place, seen__lt=Now() - Worker.SILENT_AFTER)
        dead = Worker.objects.filter(replaced | Q(seen__lt=Now() - _FORGOTTEN_AFTER))
        if (dead := dead.exclude(pk=self.worker_id or 0)).exists():
            dead.delete()


def _memory_bytes() -> int:
    """The memory of the pool and its children. Shared pages count once, where that is known."""
    pool, total = psutil.Process(), 0
    for process in (pool, *pool.children()):
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total
