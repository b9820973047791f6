"""The background job that keeps each task's `base` fresh.

A repository is asked every 10 seconds while its tasks are active, and then ever more rarely.
"""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Max, Min
from django.utils import timezone

from agents.actions.bases import compare_with_base
from agents.faults import Fault
from agents.hooks import BackgroundJob
from agents.models import Repository
from agents.queries.shared_branches import tips_of, watched_tasks

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=10), timedelta(minutes=2)
_MOST_TASKS = 100  # Of one repository: those that changed last.


def _due_times() -> dict[int, datetime]:
    rows = watched_tasks().order_by().values_list("repository", "repository__bases_checked")
    now, due = timezone.now(), {}
    for pk, checked, first, active in rows.annotate(Min("created"), Max("updated")):
        pause = min(max((now - active) / 60, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        due[pk] = (checked or first) + pause
    return due


def next_check_due() -> datetime | None:
    return min(_due_times().values(), default=None)


def check_due_bases(keep_going: Callable[[], bool] = lambda: True) -> None:
    for pk, due in _due_times().items():
        if due <= timezone.now() and keep_going():
            Repository.objects.filter(pk=pk).update(bases_checked=timezone.now())
            check_bases(Repository.objects.get(pk=pk))


def check_bases(repository: Repository) -> None:
    tasks = watched_tasks().filter(repository=repository).defer("context").order_by("-updated")
    try:
        tips = tips_of(repository)
        for task in tasks[:_MOST_TASKS]:
            compare_with_base(task, tips)
    except Fault as fault:  # The last result stands, and the next round tries again.
        logger.info("The bases of %s were not checked: %s", repository.name, fault)


BASE_WATCH = BackgroundJob(next_check_due, check_due_bases)
