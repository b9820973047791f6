"""Opens a pull request and keeps its evidence whole. It looks first, so it may run again."""

from contextlib import suppress

from django.utils import timezone

from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.target import Target
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.faults import Fault
from agents.features.forges.clients.forge import Forge, ForgeFault, Proposal, connected
from agents.features.forges.models import PullRequest
from agents.features.forges.queries.hosts import Project, project_of
from agents.features.forges.queries.pull_requests import (
    approvals_between,
    first_task,
    proposed_text,
    undescribed_approvals,
    updated_body,
    why_no_pull_request,
)
from agents.models import Approval, Event, Task
from agents.queries.targets import target_for

State = PullRequest.State


def propose(pull: PullRequest) -> None:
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
        proposal = _existing(forge, project, pull) or _create(forge, project, pull, task, target)
    if proposal:
        _record(pull, project, proposal)


def note_problem(pull: PullRequest, problem: str) -> None:
    """`pull.due` says when it is tried again, if ever."""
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


def _existing(forge: Forge, project: Project, pull: PullRequest) -> Proposal | None:
    """Even one that a person has closed since: they would not want it again."""
    proposals = forge.proposals_from(project.path, pull.branch)
    ours = [each for each in proposals if each.is_open or each.head == pull.head]
    return max(ours, key=lambda each: each.is_open, default=None)


def _create(
    forge: Forge, project: Project, pull: PullRequest, task: Task, target: Target
) -> Proposal | None:
    """None if another worker has taken over."""
    if not task.is_ready_for_pr or (task.branch, task.cursor.parent) != (pull.branch, pull.head):
        raise Fault("The task has gone back to work since: ask again when it is ready.")
    try:
        tips = target.origin.branches(target.path)
    except GitFailed as failure:
        sentence = f"Cannot list the branches ({failure.detail}): {target.origin.remedy(failure)}."
        raise ForgeFault(sentence, retry_after=0) from None
    base = task.repository.default_branch or task.context.get("base_branch")
    if not task.repository.default_branch and base not in tips:
        base = forge.default_branch(project.path)
    title, body = proposed_text(task, _approved_commits(task, target, tips, base))
    if not pull.claim():
        return None
    try:
        return forge.propose(project.path, pull.branch, base, title, body)
    except ForgeFault as fault:
        # Either forge's way to say, among other things, that there is one already.
        if fault.status in (409, 422) and (proposal := _existing(forge, project, pull)):
            return proposal
        raise


def _approved_commits(
    task: Task, target: Target, tips: dict[str, str], base: str
) -> list[Approval]:
    """Raises Fault if the branch would propose anything besides."""
    branch, head, start = task.branch, task.cursor.parent, first_task(task).base_commit
    for needed in (branch, base):
        if needed not in tips:
            raise Fault(f"{target.push_url()} has no branch {needed}: push it, then try again.")
    approvals = approvals_between(task, start, head)
    if tips[branch] != head or approvals is None:
        raise Fault(
            f"{branch} holds more than was approved here: someone else has pushed. "
            "Review that, and propose it yourself."
        )
    if not task.repository.url and not _has(target, base, tips[base], start):
        raise Fault(
            f"The task started from {start[:12]}, which {base} at origin lacks, so commits that "
            f"nobody approved here would be proposed too: push or fetch {base}, then try again."
        )
    return approvals


def _has(checkout: Target, branch: str, tip: str, commit: str) -> bool:
    """Whether origin's branch holds the commit. The checkout may not have fetched its tip."""
    for known in (tip, f"refs/remotes/origin/{branch}"):
        with suppress(GitFailed):
            return checkout.is_ancestor(commit, known)
    return False


def _record(pull: PullRequest, project: Project, proposal: Proposal) -> None:
    if not proposal.url.startswith(("https://", "http://")):
        raise Fault(f"The forge gave no web address for {project.noun} {proposal.number}.")
    with locked_task(pull.task_id) as task:
        unopened = PullRequest.objects.filter(pk=pull.pk).exclude(state=State.OPENED)
        opened = {"number": proposal.number, "url": proposal.url, "problem": "", "due": None}
        if not unopened.update(state=State.OPENED, **opened):
            return
        record_event(task, Event.Kind.COMMIT, f"Opened the {project.noun}: {proposal.url}")
        if proposal.head not in ("", pull.head):
            warning = f"Its head is {proposal.head[:12]}, not the approved {pull.head[:12]}."
            record_event(task, Event.Kind.INFO, warning, level=Event.Level.WARNING)


def _add_evidence(forge: Forge, project: Project, pull: PullRequest) -> None:
    if approvals := undescribed_approvals(pull):
        for proposal in forge.proposals_from(project.path, pull.branch):
            body = updated_body(proposal.body, approvals)
            if proposal.number == pull.number and body != proposal.body:
                forge.describe(project.path, proposal.number, body)
        pull.head = approvals[-1].commit
    due = timezone.now() if undescribed_approvals(pull) else None
    PullRequest.objects.filter(pk=pull.pk).update(head=pull.head, due=due)
