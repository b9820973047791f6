"""A task's pull request: whether it has or can have one, and its title and body."""

from itertools import groupby
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from agents.adapters.workspace.ancestry import LoggedCommit, commits_between
from agents.adapters.workspace.clone import PrivateClone
from agents.faults import Fault
from agents.features.forges.models import PullRequest
from agents.features.forges.pull_request_text import (
    CommittedChange,
    body_of,
    title_of,
    with_follow_up,
    with_marks,
    with_others,
)
from agents.features.forges.queries.hosts import project_of
from agents.hooks import StatusField
from agents.known_secrets import without_secrets
from agents.models import Approval, Check, Task, TodoItem
from agents.models.markings import HunkVerdict, place_of
from agents.queries.access import may_control
from agents.queries.links import page_url
from agents.text.cleaning import listing


def pull_request_of(task: Task) -> PullRequest | None:
    if not task.branch or not (task.continues_branch or task.is_ready_for_pr):
        return None
    return PullRequest.objects.filter(repository=task.repository_id, branch=task.branch).first()


def earlier_pull_request(task: Task) -> PullRequest | None:
    """This work's pull request from another branch, as after a rewind, a fork or a push.

    None if the task's own branch has one.
    """
    family = _with_its_sources(task)
    source = family[-1]
    related = Q(task__in=family) | Q(task__forked_from__in=family)
    related |= Q(branch__in={source.continues_branch, source.branch})
    pulls = PullRequest.objects.filter(related, repository=task.repository_id)
    if PullRequest.objects.filter(repository=task.repository_id, branch=task.branch).exists():
        return None
    return pulls.exclude(state=PullRequest.State.FAILED).last()


def pull_request_status(task: Task) -> dict[str, Any] | None:
    if pull := pull_request_of(task):
        fields = {"url": pull.url or None, "problem": pull.problem or None}
        return {"state": pull.ending or pull.state, "number": pull.number, **fields}
    return None


def _in_words(pull: dict[str, Any]) -> str:
    ending = f" ({pull['state']})" if pull["state"] in PullRequest.Ending.values else ""
    return f"Pull request{ending}: {pull['url']}" if pull["url"] else ""


STATUS_FIELD = StatusField(
    name="pull_request",
    value=pull_request_status,
    serializer="agents.features.forges.api.PullRequestState",
    sentence=_in_words,
)


def why_no_pull_request(task: Task) -> str:
    """The sentence that says which setting prevents a pull request, or "" if none does."""
    try:
        project = project_of(task.repository)
    except Fault as fault:
        return str(fault)
    if project is None:
        return (
            f"{task.repository} is on no GitHub or GitLab that Daedalus knows: "
            "open the pull request yourself, or set GITHUB_API_URL or GITLAB_URL."
        )
    if not project.host.token:
        return f"To open {project.noun}s from here, set {project.host.token_setting} in Settings."
    if not task.repository.push:
        return f"Pushing is off for {task.repository}: push the branch and propose it yourself."
    return ""


def may_open_pull_request(user: User, task: Task) -> bool:
    if not task.is_ready_for_pr or not may_control(user, task):
        return False
    pull = pull_request_of(task)
    return (not pull or pull.may_be_asked_for) and not why_no_pull_request(task)


def first_task(task: Task) -> Task:
    """The first task whose commits this one's branch holds, and that have not been merged."""
    source = _with_its_sources(task)[-1]
    branch, repository = source.continues_branch, task.repository_id
    merged = PullRequest.objects.filter(repository=repository, ending=PullRequest.Ending.MERGED)
    if not branch or merged.filter(branch=branch).exists():
        return task
    followed = Task.objects.filter(repository=repository, branch=branch, pk__lt=source.pk).last()
    return first_task(followed) if followed else task


def commits_up_to(task: Task, head: str) -> tuple[list[Approval], list[LoggedCommit]]:
    """The branch's commits since its first task began: the approvals of ours, and people's own.

    Ours are found by their ids, since a fork shares commits with the task that it came from.
    """
    start, committed = first_task(task).base_commit, _committed(task.repository_id)
    latest: list[Approval] = []
    while head != start and (last := committed.filter(commit=head).first()):
        latest.insert(0, last)
        head = last.parent
    clone = PrivateClone(task.repository.store_directory)
    earlier = commits_between(clone, start, head) if head != start else []
    ours = {each.commit: each for each in committed.filter(commit__in=[c.id for c in earlier])}
    approvals = [ours[commit.id] for commit in earlier if commit.id in ours]
    return approvals + latest, [commit for commit in earlier if commit.id not in ours]


def undescribed_approvals(pull: PullRequest) -> list[Approval]:
    """The approvals pushed since the pull request's body was last written, oldest first."""
    committed = _committed(pull.repository_id)
    described = committed.filter(commit=pull.head).values_list("pk", flat=True).first() or 0
    later = committed.filter(branch=pull.branch, pk__gt=described).exclude(pushed_to="")
    return list(later.order_by("pk"))


def title_and_body(task: Task, head: str) -> tuple[str, str]:
    approvals, others = commits_up_to(task, head)
    first = first_task(task)
    items = TodoItem.objects.filter(plan_id__in=[first.plan_id or 0, task.plan_id or 0])
    body = body_of(
        request=first.text,
        task_url=page_url("task", task.pk),
        closes=first.context.get("closes", []),
        plan=[
            (item.description, item.acceptance)
            for item in items.order_by("plan", "index")
            if item.acceptance or item.description != first.text  # As the quick route's one item.
        ],
        changes=[_change(approval) for approval in approvals],
        others=others,
        mask=without_secrets,
    )
    title = approvals[0].message if len(items) == 1 and approvals else first.title
    return title_of(title, without_secrets), body


def updated_body(body: str, approvals: list[Approval]) -> str:
    for task, own in groupby(approvals, lambda approval: approval.gated_task):
        changes = [_change(approval) for approval in own]
        body = with_follow_up(
            body, task_url=page_url("task", task.pk), changes=changes, mask=without_secrets
        )
    _, others = commits_up_to(approvals[-1].gated_task, approvals[-1].commit)
    return with_others(body, others, without_secrets)


def marked_approvals(pull: PullRequest) -> list[Approval]:
    """The branch's approvals that have hunks. A person may approve before those are marked."""
    marked = _committed(pull.repository_id).filter(branch=pull.branch, marking__isnull=False)
    return list(marked.select_related("marking"))


def body_with_marks(body: str, approvals: list[Approval]) -> str:
    return with_marks(body, [_change(approval) for approval in approvals], without_secrets)


def _with_its_sources(task: Task) -> list[Task]:
    return [task, *_with_its_sources(task.forked_from)] if task.forked_from else [task]


def _committed(repository_id: int) -> QuerySet[Approval]:
    return Approval.objects.filter(task__repository=repository_id).exclude(commit="").defer("diff")


def _change(approval: Approval) -> CommittedChange:
    unchecked = [
        place_of(each) for each in approval.hunks if each["verdict"] == HunkVerdict.UNCHECKED
    ]
    return CommittedChange(
        commit=approval.commit,
        title=approval.message.partition("\n")[0],
        summary=approval.summary,
        approver=approval.decider_name,
        evidence=[*map(evidence_line, approval.evidence), approval.left_out_note],
        risks=[each["reason"] for each in approval.triggers if each["type"] != "commit"],
        hunks=approval.hunk_summary + (f" Unchecked: {listing(unchecked)}." if unchecked else ""),
    )


def evidence_line(check: Check) -> str:
    by = check.command or check.model
    return f"{check}{by and f' ({by})'}. {check.finding}"
