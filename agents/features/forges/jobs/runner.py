"""Runs the stored forge jobs that are due, and retries those that failed for a passing reason."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from agents.faults import Fault
from agents.features.forges.clients.base import ForgeFault
from agents.features.forges.jobs import open_pull_request, publish_review, webhooks
from agents.features.forges.models import ForgeDelivery, PullRequest, ReviewedPullRequest
from agents.hooks import BackgroundJob
from agents.known_secrets import without_secrets
from agents.log_context import about_task
from agents.retrying import next_pause

logger = logging.getLogger(__name__)

RETRY_SECONDS = (2, 10, 60, 300, 1800, 3600, 3 * 3600)

# Each model, with the function that runs a job and the one that records a failure.
_KINDS: list[tuple[Any, Callable[[Any], None], Callable[[Any, str], None]]] = [
    (PullRequest, open_pull_request.open_or_update, open_pull_request.record_failure),
    (ForgeDelivery, webhooks.process_delivery, webhooks.record_failure),
    (ReviewedPullRequest, publish_review.publish, publish_review.record_failure),
]


def next_job_due() -> datetime | None:
    if publish_review.outdated().exists():
        return timezone.now()
    firsts = (model.objects.aggregate(first=Min("due"))["first"] for model, *_ in _KINDS)
    return min(filter(None, firsts), default=None)


def run_due_jobs(keep_going: Callable[[], bool] = lambda: True) -> None:
    old = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    ForgeDelivery.objects.filter(created__lt=old, due=None, task=None).delete()
    publish_review.outdated().update(due=timezone.now(), attempts=0)
    for model, run, record_failure in _KINDS:
        for job in model.objects.filter(due__lte=timezone.now()).order_by("id"):
            if not keep_going():
                return
            job.attempts += 1
            if not job.claim():
                continue
            with about_task(job.task_id):
                try:
                    run(job)
                except Exception as error:
                    job.due = _next_attempt(job.attempts, error)
                    record_failure(job, _sentence(error))


FORGE_JOBS = BackgroundJob(next_job_due, run_due_jobs)


def _next_attempt(attempts: int, error: Exception) -> datetime | None:
    wait: float | None = 0
    if isinstance(error, Fault):
        wait = error.retry_after if isinstance(error, ForgeFault) else None
    if wait is None or (pause := next_pause(RETRY_SECONDS, attempts, wait)) is None:
        return None
    return timezone.now() + timedelta(seconds=pause)


def _sentence(error: Exception) -> str:
    if isinstance(error, Fault):
        return without_secrets(str(error))
    logger.exception("A forge job failed")
    return f"It failed with an unexpected {type(error).__name__}: see the server's log."
