"""Whether a review or a failed pipeline calls for a follow-up now, and what that is told."""

from django.db.models import Q
from django.utils import timezone

from agents.features.forges.actions.accounts import PAUSES
from agents.features.forges.clients.forge import MOST_JOBS, Forge, if_offered
from agents.features.forges.clients.news import PIPELINE, REVIEW
from agents.features.forges.models import ForgeDelivery, PullRequest
from agents.features.forges.queries.hosts import Project
from agents.flow.table import Phase
from agents.known_secrets import without_secrets
from agents.models import Approval, Repository, Task
from agents.refusals import Refusal
from agents.text.quotations import Quotation, bounded

MOST_PIPELINE_FOLLOW_UPS = 3  # For one pull request.
OVER = (Phase.COMPLETE, Phase.STOPPED)

Outcome = ForgeDelivery.Outcome


class NotYet(Exception):
    """The delivery keeps, for however long this lasts."""


def pull_request_for(delivery: ForgeDelivery, noun: str, repository: Repository) -> PullRequest:
    """Some events name only the branch, some only the number, and a status only the commit."""
    pulls = PullRequest.objects.filter(repository=repository)
    if delivery.branch:
        pulls = pulls.filter(branch=delivery.branch)
    elif delivery.number:
        pulls = pulls.filter(number=delivery.number)
    else:
        ours = Approval.objects.filter(task__repository=repository, commit=delivery.commit)
        pulls = pulls.filter(Q(head=delivery.commit) | Q(branch__in=ours.values("branch")))
    pull = pulls.last()
    if pull and pull.state == PullRequest.State.PENDING:
        raise NotYet(f"The {noun} is still being opened.")
    if not pull or not pull.number or delivery.number not in (0, pull.number):
        raise Refusal(f"It concerns no {noun} that Daedalus opened.")
    return pull


def require_its_turn(delivery: ForgeDelivery, pull: PullRequest) -> None:
    if delivery.kind == PIPELINE:
        _require_worth_repairing(delivery, pull)
    elif delivery.subject_id:
        heard = delivery.alike().filter(outcome=Outcome.STARTED, subject_id=delivery.subject_id)
        if heard.exists():
            raise Refusal("That review has had its follow-up.")
    on_branch = Q(branch=pull.branch) | Q(continues_branch=pull.branch, branch="")
    tasks = Task.objects.filter(on_branch, repository=pull.repository_id)
    if busy := tasks.exclude(phase__in=OVER).values_list("pk", flat=True).first():
        raise NotYet(f"Task #{busy} is on that branch. This follows once it ends or is stopped.")


def see_through_trial_merge(
    forge: Forge, project: Project, delivery: ForgeDelivery, pull: PullRequest
) -> None:
    """A merged results pipeline runs on a commit of GitLab's own, but tests ours."""
    head = _our_head(pull)
    if delivery.kind == PIPELINE and delivery.number and delivery.commit != head:
        with if_offered():
            if forge.merged_commit(project.path, delivery.commit) == head:
                delivery.commit = head
                delivery.save(update_fields=["commit"])


def gather(
    forge: Forge, project: Project, delivery: ForgeDelivery, pull: PullRequest
) -> tuple[list[ForgeDelivery], list[Quotation]]:
    """All that one person has said meanwhile, or all that has failed on one commit."""
    waiting = delivery.alike().filter(outcome=Outcome.WAITING).order_by("id")
    if delivery.kind == REVIEW:
        waiting = waiting.filter(sender_id=delivery.sender_id)
    now = timezone.now()
    if waiting.filter(attempts=0, due__gt=now, created__gt=now - PAUSES[project.host.kind]):
        raise NotYet("More of it is still arriving.")
    together = list(waiting)
    _require_open(forge, project, delivery, pull)
    if delivery.kind == REVIEW:
        said = [q for each in together for q in _review(forge, project, each, together)]
        if not said:
            raise Refusal("The review asks for nothing.")
    else:
        said = [q for each in together[:MOST_JOBS] for q in _failure(forge, project, each)]
        said = said or [Quotation(source="The pipeline", text="It failed. No log can be read.")]
    purpose = Quotation(source=f"What the {project.noun} is for", text=pull.task.title)
    distinct = [each for index, each in enumerate(said) if each not in said[:index]]
    return together, bounded([*distinct, purpose], without_secrets)


def _require_open(
    forge: Forge, project: Project, delivery: ForgeDelivery, pull: PullRequest
) -> None:
    for proposal in forge.proposals_from(project.path, pull.branch):
        if proposal.number != pull.number:
            continue
        if not proposal.is_open:
            raise Refusal(f"The {project.noun} is no longer open.")
        if delivery.kind == PIPELINE and proposal.head not in ("", delivery.commit):
            raise Refusal(f"The {project.noun} has moved on from that commit.")


def _review(
    forge: Forge, project: Project, delivery: ForgeDelivery, together: list[ForgeDelivery]
) -> list[Quotation]:
    """The forge has all of a review, whichever of its deliveries have come."""
    if not delivery.subject_id:
        return delivery.quotations
    parts = [each for each in together if each.subject_id == delivery.subject_id]
    if delivery != parts[0]:
        return []
    whole = []
    with if_offered():
        whole = forge.review(project.path, delivery.number, delivery.subject_id)
    return whole or [quotation for part in parts for quotation in part.quotations]


def _failure(forge: Forge, project: Project, delivery: ForgeDelivery) -> list[Quotation]:
    jobs = []
    with if_offered():
        jobs = forge.failed_jobs(project.path, delivery.event, delivery.subject_id)
    return jobs or delivery.quotations


def _our_head(pull: PullRequest) -> str:
    ours = Approval.objects.filter(task__repository=pull.repository_id, branch=pull.branch)
    return ours.exclude(commit="").values_list("commit", flat=True).first() or pull.head


def _require_worth_repairing(delivery: ForgeDelivery, pull: PullRequest) -> None:
    if delivery.commit != (head := _our_head(pull)):
        raise Refusal(f"The pipeline ran on {delivery.commit[:12]}, not on our {head[:12]}.")
    repairs = ForgeDelivery.objects.filter(
        kind=PIPELINE, task__repository=pull.repository_id, task__continues_branch=pull.branch
    )
    repaired = set(repairs.values_list("commit", flat=True))
    if head in repaired:
        raise Refusal("That commit has had its follow-up.")
    if len(repaired) >= MOST_PIPELINE_FOLLOW_UPS:
        raise Refusal(
            f"Failed pipelines have started {len(repaired)} follow-ups on that branch, "
            "which is the limit: a review starts another."
        )
