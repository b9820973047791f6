"""Whether a branch's pull request was closed or merged. Only the forge knows, so it is asked."""

from agents.faults import Fault
from agents.features.forges.clients.base import ForgeFault, RemotePullRequest
from agents.features.forges.clients.registry import connected
from agents.features.forges.models import PullRequest
from agents.features.forges.queries.hosts import project_of
from agents.features.forges.queries.pull_requests import why_no_pull_request
from agents.hooks import EndedPullRequest
from agents.models import Task


def ended_pull_request(task: Task, branch: str) -> EndedPullRequest | None:
    """A person may have opened the pull request of a follow-up's branch, so it needs no row."""
    pulls = PullRequest.objects.filter(repository=task.repository_id, branch=branch)
    if branch != task.continues_branch and not pulls.exists():
        return None
    if why_no_pull_request(task) or not (project := project_of(task.repository)):
        return None
    try:
        with connected(project.host) as forge:
            on_forge = forge.pull_requests_from(project.path, branch)
    except ForgeFault as fault:
        raise Fault(f"Cannot tell whether the {project.noun} is still open. {fault}") from None
    for remote in on_forge:
        record_ending(task.repository_id, remote)
    if not on_forge or any(remote.is_open for remote in on_forge):
        return None
    last = max(on_forge, key=lambda remote: (remote.is_merged, remote.number))
    sentence = f"{project.noun.capitalize()} {last.number} was {last.ending}."
    return EndedPullRequest(sentence, last.is_merged, last.head)


def record_ending(repository_id: int, remote: RemotePullRequest) -> None:
    pulls = PullRequest.objects.filter(repository=repository_id, number=remote.number)
    pulls.exclude(ending=remote.ending).update(ending=remote.ending)
