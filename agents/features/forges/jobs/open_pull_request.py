"""Opens a pull request, or adds new evidence to it. It checks first, so it is safe to repeat."""

from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from agents.adapters.workspace.ancestry import Tips, holds
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.target import Target
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.faults import Fault
from agents.features.forges.clients.base import ForgeClient, ForgeFault, RemotePullRequest
from agents.features.forges.clients.registry import connected
from agents.features.forges.endings import record_ending
from agents.features.forges.models import PullRequest
from agents.features.forges.pull_request_text import awaits_marks
from agents.features.forges.queries.hosts import Project, project_of
from agents.features.forges.queries.pull_requests import (
    body_with_marks,
    first_task,
    marked_approvals,
    title_and_body,
    undescribed_approvals,
    updated_body,
    why_no_pull_request,
)
from agents.models import Event, Task
from agents.queries.targets import places_of, target_for

State = PullRequest.State
_WAIT_FOR_MARKS = timedelta(seconds=20)


def open_or_update(pull: PullRequest) -> None:
    task = Task.objects.select_related("repository").get(pk=pull.task_id)
    target = target_for(task.repository)
    if obstacle := why_no_pull_request(task):
        raise Fault(obstacle)
    project = project_of(task.repository)
    assert project
    with connected(project.host) as forge:
        if pull.state == State.OPENED:
            _add_evidence(forge, project, pull)
            return
        remote = _existing(forge, project, pull) or _create(forge, project, pull, task, target)
    if remote:
        _record(pull, project, remote)


def record_failure(pull: PullRequest, problem: str) -> None:
    """Store why the job failed. `pull.due` says when it is retried, if ever."""
    yet = " yet" if pull.due else ""
    with locked_task(pull.task_id) as task:
        unchanged = PullRequest.objects.filter(pk=pull.pk, state=pull.state)
        if pull.state == State.OPENED:
            is_noted = unchanged.update(due=pull.due)
            message = f"The pull request does not have the follow-up's evidence{yet}. {problem}"
        else:
            state = State.PENDING if pull.due else State.FAILED
            is_noted = unchanged.update(state=state, due=pull.due, problem=problem)
            message = f"The pull request is not open{yet}. {problem}"
        if is_noted:
            record_event(task, Event.Kind.INFO, message, level=Event.Level.WARNING)


def _existing(forge: ForgeClient, project: Project, pull: PullRequest) -> RemotePullRequest | None:
    """The branch's pull request. A closed one counts, until a person asks for another."""
    on_forge = forge.pull_requests_from(project.path, pull.branch)
    ours = [
        each
        for each in on_forge
        if each.is_open or (each.head == pull.head and each.number > (pull.number or 0))
    ]
    return max(ours, key=lambda each: each.is_open, default=None)


def _create(
    forge: ForgeClient, project: Project, pull: PullRequest, task: Task, target: Target
) -> RemotePullRequest | None:
    """Open the pull request. Returns None if another worker has claimed the job."""
    if not task.is_ready_for_pr or (task.branch, task.cursor.parent) != (pull.branch, pull.head):
        raise Fault("The task has gone back to work since: ask again when it is ready.")
    try:
        tips = target.origin.branches(target.path)
    except GitFailed as failure:
        sentence = f"Cannot list the branches ({failure.detail}): {target.origin.remedy(failure)}."
        raise ForgeFault(sentence, retry_after=0) from None
    is_named = task.base.removeprefix("origin/") == task.base_branch != ""
    base = task.base_branch if is_named else task.repository.default_branch or task.base_branch
    if not is_named and not task.repository.default_branch and base not in tips:
        base = forge.default_branch(project.path)
    title, body = title_and_body(task, _tip_to_propose(task, target, tips, base))
    if not pull.claim():
        return None
    try:
        return forge.create_pull_request(project.path, pull.branch, base, title, body)
    except ForgeFault as fault:
        # Among other things, these statuses mean that the pull request exists already.
        if fault.status in (409, 422) and (remote := _existing(forge, project, pull)):
            return remote
        raise


def _tip_to_propose(task: Task, target: Target, tips: dict[str, str], base: str) -> str:
    """The branch's tip at origin. Raises Fault if it lacks the task's work, or hides other work."""
    branch, head, start = task.branch, task.cursor.parent, first_task(task).base_commit
    for needed in (branch, base):
        if needed not in tips:
            raise Fault(f"{target.push_url()} has no branch {needed}: push it, then try again.")
    clone, tip = PrivateClone(task.repository.store_directory), tips[branch]
    if tip != head and not holds(clone, tip := Tips(clone, target, tips).at_origin(branch), head):
        raise Fault(
            f"{branch} at origin lacks commit {head[:12]}: it was rewritten, or not pushed. "
            "Review that, and propose it yourself."
        )
    if task.repository.url and task.base:  # A tag or a commit may lie outside the base branch.
        target = Target(places_of(task.repository, fetch=True)[0])
    if (task.base or not task.repository.url) and not _has(target, base, tips[base], start):
        raise Fault(
            f"The task started from {start[:12]}, which {base} at origin lacks, so commits that "
            f"nobody approved here would be proposed too: push or fetch {base}, then try again."
        )
    return tip


def _has(checkout: Target, branch: str, tip: str, commit: str) -> bool:
    """Whether origin's branch holds the commit. The checkout may not have fetched its tip."""
    for known in (tip, f"refs/remotes/origin/{branch}"):
        with suppress(GitFailed):
            return checkout.is_ancestor(commit, known)
    return False


def _record(pull: PullRequest, project: Project, remote: RemotePullRequest) -> None:
    if not remote.url.startswith(("https://", "http://")):
        raise Fault(f"The forge gave no web address for {project.noun} {remote.number}.")
    with locked_task(pull.task_id) as task:
        unopened = PullRequest.objects.filter(pk=pull.pk).exclude(state=State.OPENED)
        due = timezone.now() + _WAIT_FOR_MARKS if awaits_marks(remote.body) else None
        opened = {"number": remote.number, "url": remote.url, "problem": "", "due": due}
        if not unopened.update(state=State.OPENED, ending=remote.ending, **opened):
            return
        if remote.ending:
            told = f"The branch's {project.noun} was {remote.ending}: {remote.url}"
            record_event(task, Event.Kind.INFO, told, level=Event.Level.WARNING)
            return
        record_event(task, Event.Kind.COMMIT, f"Opened the {project.noun}: {remote.url}")
        if remote.head not in ("", pull.head):
            warning = f"Its head is {remote.head[:12]}, not the approved {pull.head[:12]}."
            record_event(task, Event.Kind.INFO, warning, level=Event.Level.WARNING)


def _add_evidence(forge: ForgeClient, project: Project, pull: PullRequest) -> None:
    marked = marked_approvals(pull)
    is_marking = not all(each.marking and each.marking.is_done for each in marked)
    approvals = undescribed_approvals(pull)
    if approvals or (marked and not is_marking):
        for remote in forge.pull_requests_from(project.path, pull.branch):
            record_ending(pull.repository_id, remote)
            body = updated_body(remote.body, approvals) if approvals else remote.body
            body = body_with_marks(body, marked)
            if remote.number == pull.number and body != remote.body:
                forge.update_body(project.path, remote.number, body)
        pull.head = approvals[-1].commit if approvals else pull.head
    due = timezone.now() + _WAIT_FOR_MARKS if is_marking else None
    due = timezone.now() if undescribed_approvals(pull) else due
    PullRequest.objects.filter(pk=pull.pk).update(head=pull.head, due=due, attempts=0)
