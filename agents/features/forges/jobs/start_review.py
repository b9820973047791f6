"""Reviews a linked account's pull request when it is opened, and again on each push."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from agents.actions.new_tasks import create_task
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import interrupt, set_phase
from agents.engine.locks import locked_task
from agents.features.forges.clients.base import Proposal
from agents.features.forges.jobs.follow_ups import NotYet
from agents.features.forges.models import ForgeDelivery, PullRequest, ReviewedPullRequest
from agents.features.forges.queries.hosts import Project, linked_user
from agents.flow.table import Intent, Phase
from agents.models import Approval, Event, Repository, Task
from agents.queries.branch_reviews import columns_of_proposed, review_request
from agents.queries.threads import ENDED
from agents.refusals import Refusal

_API_LAG = timedelta(minutes=1)  # How long a forge's API may take to show a push.


def _reviews_of(repository: Repository, number: int) -> QuerySet[ReviewedPullRequest]:
    return ReviewedPullRequest.objects.filter(repository=repository, number=number)


def latest_review(repository: Repository, number: int) -> Task | None:
    return Task.objects.filter(pk__in=_reviews_of(repository, number).values("task")).first()


def require_news(
    delivery: ForgeDelivery, project: Project, proposal: Proposal, latest: Task | None
) -> None:
    """Deliveries come twice and in any order, so only what the forge says now counts."""
    change = proposal.change
    if not proposal.is_open:
        if latest and latest.phase not in ENDED:
            _end(latest, f"The {project.noun} is no longer open.")
        raise Refusal(f"The {project.noun} is not open.")
    if latest and (latest.reviewed_commit, latest.base) == (change.commit, change.base_branch):
        is_recent = timezone.now() - delivery.created < _API_LAG
        if is_recent and delivery.commit not in ("", change.commit):
            raise NotYet(f"The {project.noun} does not show that commit yet.")
        raise Refusal(f"Task #{latest.pk} is the review of its latest commit.")


def author_of(project: Project, repository: Repository, proposal: Proposal) -> User:
    """The user for whom the pull request is reviewed. Raises Refusal if there is none."""
    branch, author = proposal.change.branch, proposal.author
    ours = Approval.objects.filter(task__repository=repository, branch=branch).exclude(commit="")
    opened = PullRequest.objects.filter(repository=repository, branch=branch)
    if branch and (opened.exists() or ours.exists()):
        raise Refusal(f"The {project.noun} is Daedalus's own, and has its evidence already.")
    if user := linked_user(project.host.web_url, author.id):
        return user
    raise Refusal(f"Its author, {author.login} (id {author.id}), is linked to no user.")


def start_review(
    user: User, repository: Repository, number: int, proposal: Proposal, latest: Task | None
) -> Task:
    """Call it in a `locked_database`. `latest` is from before the forge was asked."""
    if latest_review(repository, number) != latest:
        raise NotYet("Another worker has just started a review of it.")
    text, columns = review_request(proposal.change.ref), columns_of_proposed(proposal.change)
    task = create_task(user, repository, text, Intent.REVIEW, **columns)
    source = {"task": task, "branch": proposal.source_branch, "fork": proposal.fork}
    if latest:
        _end(latest, f"Task #{task.pk} reviews the newer state, and supersedes this review.")
        _reviews_of(repository, number).update(**source)
    else:
        ReviewedPullRequest.objects.create(repository=repository, number=number, **source)
    return task


def _end(review: Task, why: str) -> None:
    with locked_task(review.pk) as task:
        record_event(task, Event.Kind.INFO, why)
        if task.phase not in ENDED:
            interrupt(task)
            set_phase(task, Phase.STOPPED)
