"""Keeps a commit status and one comment in step with a pull request's latest review.

Nothing is queued when a review moves on. Its state is compared with what was last published, so
no crash loses an update, and each call is safe to repeat.
"""

import secrets
from contextlib import suppress
from hashlib import sha256
from typing import Any

from django.db.models import F, Q, QuerySet

from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.faults import Fault
from agents.features.forges.clients.base import (
    CommitStatus,
    ForgeClient,
    ForgeFault,
    StatusState,
    ignoring_refusals,
)
from agents.features.forges.clients.registry import connected
from agents.features.forges.models import ReviewedPullRequest
from agents.features.forges.queries.hosts import project_of
from agents.features.forges.review_text import comment_on, status_of, superseded_status
from agents.flow.table import RUNNING
from agents.models import Event, Task


class _Overtaken(Exception):
    """Another worker has claimed the job."""


def outdated() -> QuerySet[ReviewedPullRequest]:
    """Those whose review has moved on since it was published, and that are not due already."""
    is_running = Q(task__phase__in=RUNNING)
    is_shown = (is_running & Q(shown_seq=0)) | (~is_running & Q(shown_seq=F("task__last_seq")))
    return ReviewedPullRequest.objects.filter(due=None).exclude(is_shown & Q(shown_task=F("task")))


def publish(pull: ReviewedPullRequest) -> None:
    pull.refresh_from_db(fields=["task", "branch", "fork"])
    task = pull.task
    status, text = status_of(task), comment_on(task)
    digest = sha256(repr((status, text)).encode()).hexdigest()
    with suppress(_Overtaken):
        if digest != pull.shown_digest:
            _store(pull, shown_digest="")
            _send(pull, status, text)
        _store(pull, shown_digest=digest, **_shown(task), due=None)


def record_failure(pull: ReviewedPullRequest, problem: str) -> None:
    """Store why the job failed. `pull.due` says when it is retried, if ever."""
    seen = pull.task
    with locked_task(seen.pk) as task:
        has_moved = task.last_seq != seen.last_seq
        if pull.attempts == 1 or not pull.due:
            told = f"The forge does not show this review{' yet' if pull.due else ''}. {problem}"
            record_event(task, Event.Kind.INFO, told, level=Event.Level.WARNING)
        # After a refusal, it is tried again only when the review has something new to show.
        shown = _shown(seen if has_moved else task)
        ReviewedPullRequest.objects.filter(pk=pull.pk).update(due=pull.due, **shown)


def _shown(task: Task) -> dict[str, int]:
    return {"shown_task": task.pk, "shown_seq": 0 if task.is_running else task.last_seq}


def _store(pull: ReviewedPullRequest, **fields: Any) -> None:
    """Renew the claim, for the call that follows, and store the fields."""
    if not pull.claim():
        raise _Overtaken
    ReviewedPullRequest.objects.filter(pk=pull.pk).update(**fields)
    vars(pull).update(fields)


def _send(pull: ReviewedPullRequest, status: CommitStatus, text: str) -> None:
    if not (project := project_of(pull.repository)):
        raise Fault(f"{pull.repository} is no longer on a forge that the settings name.")
    with connected(project.host) as forge:
        try:
            _set_status(forge, project.path, pull, status)
        except ForgeFault as fault:
            if fault.retry_after is None:  # A token may be allowed only one of the two.
                _write_comment(forge, project.path, pull, text)
            raise
        _write_comment(forge, project.path, pull, text)


def _set_status(
    forge: ForgeClient, project: str, pull: ReviewedPullRequest, status: CommitStatus
) -> None:
    source = {"branch": pull.branch, "fork": pull.fork}
    if pull.pending_commit not in ("", status.commit):
        with ignoring_refusals():  # A force push may have removed that commit.
            forge.set_status(project, superseded_status(pull.pending_commit, pull.task), **source)
    is_pending = status.state == StatusState.PENDING
    was_pending = pull.pending_commit == status.commit
    _store(pull, pending_commit=status.commit if is_pending or was_pending else "")
    forge.set_status(project, status, **source)
    _store(pull, pending_commit=status.commit if is_pending else "")


def _write_comment(forge: ForgeClient, project: str, pull: ReviewedPullRequest, text: str) -> None:
    """The key is stored before the comment is made, so a lost reply leads to no second one."""
    if pull.comment_key and not pull.comment_id:
        # The first is ours: nobody else could know the key before it.
        comments = forge.comments(project, pull.number)
        found = [number for number, body in comments if body.startswith(_marker(pull))]
        _store(pull, comment_id=min(found, default=None))
    if pull.comment_id:
        try:
            forge.write_comment(project, pull.number, _marker(pull) + text, pull.comment_id)
        except ForgeFault as fault:
            if not fault.is_missing:
                raise
            pull.comment_key = ""  # Somebody has deleted it, and its key is no secret now.
        else:
            return
    _store(pull, comment_key=pull.comment_key or secrets.token_hex(16), comment_id=None)
    _store(pull, comment_id=forge.write_comment(project, pull.number, _marker(pull) + text, None))


def _marker(pull: ReviewedPullRequest) -> str:
    return f"<!-- daedalus-review {pull.comment_key} -->\n"
