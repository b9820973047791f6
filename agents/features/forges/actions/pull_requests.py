"""Queueing a pull request, which `jobs.open_pull_request` then opens."""

from django.contrib.auth.models import User
from django.utils import timezone

from agents.engine.history.audit import record_audit
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.features.forges.models import PullRequest
from agents.features.forges.queries.pull_requests import pull_request_of, why_no_pull_request
from agents.models import Event, Task
from agents.queries.access import get_task, require_control
from agents.queries.allow_list import require_allowed
from agents.refusals import Conflict


def open_pull_request(user: User, task_id: int) -> PullRequest:
    """Queue a ready task's pull request. A repeat changes nothing, unless it failed or closed."""
    require_control(user, task_id)
    found = get_task(user, task_id)
    require_allowed(found.repository)
    obstacle = why_no_pull_request(found)
    with locked_task(task_id) as task:
        if not task.is_ready_for_pr:
            raise Conflict(f"Task #{task_id} has no finished branch yet: wait until it is ready.")
        pull = pull_request_of(task)
        if pull and not pull.may_be_asked_for:
            return pull
        if obstacle:
            raise Conflict(obstacle)
        record_audit(user, "Asked for a pull request", task.branch, task=task)
        record_event(task, Event.Kind.INFO, "Asked for a pull request.", actor=user.username)
        if pull and pull.ending:
            PullRequest.objects.filter(pk=pull.pk).update(
                state=PullRequest.State.PENDING, ending=""
            )
        return queue_pull_request(task)


def queue_evidence(task: Task) -> None:
    """Queue adding the task's new commits to the body of the branch's open pull request."""
    pulls = PullRequest.objects.filter(repository=task.repository_id, branch=task.branch)
    behind = pulls.filter(state=PullRequest.State.OPENED).exclude(head=task.cursor.parent)
    behind.update(due=timezone.now(), attempts=0)


def queue_pull_request(task: Task) -> PullRequest:
    """Queue the pull request of the task's branch. `task` must be locked."""
    wanted = {"task": task, "head": task.cursor.parent, "due": timezone.now(), "attempts": 0}
    pull, is_new = PullRequest.objects.get_or_create(
        repository_id=task.repository_id, branch=task.branch, defaults=wanted
    )
    if not is_new:
        unopened = PullRequest.objects.filter(pk=pull.pk).exclude(state=PullRequest.State.OPENED)
        unopened.update(**wanted, state=PullRequest.State.PENDING, problem="")
        pull.refresh_from_db()
    return pull
