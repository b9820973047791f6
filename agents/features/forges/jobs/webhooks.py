"""Starts a task for a stored webhook delivery, or records why it starts none."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from agents.actions.new_tasks import create_task, start_follow_up
from agents.actions.registry import sync_registry
from agents.adapters.workspace.remotes import parse_remote
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database, locked_task
from agents.features.forges.clients.events import ENDING, LABEL, PIPELINE, PROPOSAL
from agents.features.forges.clients.registry import connected
from agents.features.forges.endings import record_ending
from agents.features.forges.jobs import follow_ups, start_review
from agents.features.forges.jobs.follow_ups import NotYet
from agents.features.forges.models import ForgeDelivery, PullRequest
from agents.features.forges.proposals import read_proposal
from agents.features.forges.queries.hosts import Project, linked_user, project_at, repository_of
from agents.flow.table import Intent
from agents.models import Repository, Role, Task
from agents.queries.access import role_in
from agents.queries.threads import ENDED
from agents.refusals import Refusal

_RECHECK_AFTER = timedelta(seconds=10)
Outcome = ForgeDelivery.Outcome


def process_delivery(delivery: ForgeDelivery) -> None:
    try:
        project, repository = _place_of(delivery)
        if delivery.kind == LABEL:
            _start_on_issue(delivery, repository)
        elif delivery.kind == PROPOSAL or _ends_a_reviewed_one(delivery, repository):
            _review(delivery, project, repository)
        elif delivery.kind == ENDING:
            _note_ending(delivery, project, repository)
        else:
            _follow_up(delivery, project, repository)
    except Refusal as refusal:
        _waiting(delivery).update(
            outcome=Outcome.IGNORED, reason=str(refusal), due=None, quotations=[]
        )
    except NotYet as why:
        _waiting(delivery).update(reason=str(why), due=timezone.now() + _RECHECK_AFTER, attempts=0)


def record_failure(delivery: ForgeDelivery, problem: str) -> None:
    """Store why the job failed. `delivery.due` says when it is retried, if ever."""
    outcome = Outcome.WAITING if delivery.due else Outcome.FAILED
    _waiting(delivery).update(outcome=outcome, reason=problem, due=delivery.due)


def _waiting(*deliveries: ForgeDelivery) -> QuerySet[ForgeDelivery]:
    return ForgeDelivery.objects.filter(pk__in=[d.pk for d in deliveries], outcome=Outcome.WAITING)


def _place_of(delivery: ForgeDelivery) -> tuple[Project, Repository]:
    remote = parse_remote(delivery.project_url)
    project = project_at(remote)
    if not project or project.host.web_url != delivery.forge:
        raise Refusal(f"The project is not on {delivery.forge}, which the settings name.")
    sync_registry()
    repository = repository_of(project)
    if repository is None:
        raise Refusal(f"{remote} is not a repository here: list it in repos.yaml, or add it.")
    return project, repository


def _sender(delivery: ForgeDelivery) -> User:
    if user := linked_user(delivery.forge, delivery.sender_id):
        return user
    raise Refusal(f"{delivery.sender_login} (id {delivery.sender_id}) is linked to no user.")


def _require_developer(user: User, repository: Repository) -> None:
    if role_in(user, repository) < Role.DEVELOPER:
        raise Refusal(f"{user} may not submit tasks for {repository}.")


def _start_on_issue(delivery: ForgeDelivery, repository: Repository) -> None:
    user = _sender(delivery)
    _require_developer(user, repository)
    with locked_database():
        earlier = Task.objects.filter(pk__in=delivery.alike().values("task"))
        if busy := earlier.exclude(phase__in=ENDED).first():
            raise Refusal(f"Task #{busy.pk} is already at work on that issue.")
        _require_unhandled([delivery])
        # The issue's title is left out: a task's text is trusted as its submitter's own words.
        text, approve_plan = f"Fix issue #{delivery.number}", repository.approve_plans
        task = create_task(user, repository, text, Intent.CODE, approve_plan=approve_plan)
        _record_start([delivery], task)


def _ends_a_reviewed_one(delivery: ForgeDelivery, repository: Repository) -> bool:
    """Whether it closes or reopens a person's pull request, where those are reviewed."""
    ours = PullRequest.objects.filter(repository=repository, number=delivery.number)
    return delivery.kind == ENDING and repository.review_pull_requests and not ours.exists()


def _review(delivery: ForgeDelivery, project: Project, repository: Repository) -> None:
    if not repository.review_pull_requests:
        raise Refusal(f'"Review pull requests" is off for {repository}.')
    latest = start_review.latest_review(repository, delivery.number)
    proposal = read_proposal(project, delivery.number)
    start_review.require_news(delivery, project, proposal, latest)
    user = start_review.author_of(project, repository, proposal)
    _require_developer(user, repository)
    with locked_database():
        _require_unhandled([delivery])
        task = start_review.start_review(user, repository, delivery.number, proposal, latest)
        _record_start([delivery], task)


def _note_ending(delivery: ForgeDelivery, project: Project, repository: Repository) -> None:
    """Deliveries may arrive in any order, so the forge is asked how its pull request stands."""
    pull = follow_ups.pull_request_for(delivery, project.noun, repository)
    with connected(project.host) as forge:
        for remote in forge.pull_requests_from(project.path, pull.branch):
            record_ending(repository.pk, remote)
    pull.refresh_from_db()
    raise Refusal(f"The {project.noun} is now shown as {pull.ending or 'open'}. No task is needed.")


def _follow_up(delivery: ForgeDelivery, project: Project, repository: Repository) -> None:
    pull = follow_ups.pull_request_for(delivery, project.noun, repository)
    user = pull.task.submitter if delivery.kind == PIPELINE else _sender(delivery)
    _require_developer(user, repository)
    with connected(project.host) as forge:
        follow_ups.resolve_trial_merge(forge, project, delivery, pull)
        follow_ups.require_ready_for(delivery, pull)
        together, quotations = follow_ups.gather(forge, project, delivery, pull)
    what = "Repair the failed pipeline" if delivery.kind == PIPELINE else "Address the review"
    with locked_database(), locked_task(pull.task_id) as task:
        follow_ups.require_ready_for(delivery, pull)
        _require_unhandled(together)
        text = f"{what} of {project.noun} {pull.number}"
        options = {"continues_branch": pull.branch, "issue_title": task.issue_title}
        _record_start(together, start_follow_up(task, user, text, **options))
        ForgeDelivery.objects.filter(pk=delivery.pk).update(quotations=quotations)


def _require_unhandled(deliveries: list[ForgeDelivery]) -> None:
    if not deliveries or _waiting(*deliveries).count() != len(deliveries):
        raise NotYet("Another worker is handling it.")


def _record_start(deliveries: list[ForgeDelivery], task: Task) -> None:
    record_audit(task.submitter, "Started a task by webhook", str(deliveries[0]), task=task)
    started = {"outcome": Outcome.STARTED, "task": task}
    _waiting(*deliveries).update(**started, reason="", due=None, quotations=[])
