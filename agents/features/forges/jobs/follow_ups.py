"""Whether a review or a failed pipeline starts a follow-up task now, and what that task reads."""

from django.db.models import Q
from django.utils import timezone

from agents.features.forges.clients.base import MAX_FAILED_JOBS, ForgeClient, ignoring_refusals
from agents.features.forges.clients.events import PIPELINE, REVIEW
from agents.features.forges.clients.registry import plugin_for
from agents.features.forges.endings import record_ending
from agents.features.forges.models import ForgeDelivery, PullRequest
from agents.features.forges.queries.hosts import Project
from agents.known_secrets import without_secrets
from agents.models import Approval, Repository, Task
from agents.queries.threads import ENDED, thread_of
from agents.refusals import Refusal
from agents.text.quotations import Quotation, bounded

MAX_PIPELINE_FOLLOW_UPS = 3  # For one pull request.

Outcome = ForgeDelivery.Outcome


class NotYet(Exception):
    """The delivery must wait. It is checked again for as long as it takes."""


def pull_request_for(delivery: ForgeDelivery, noun: str, repository: Repository) -> PullRequest:
    """The pull request that a delivery names by its branch, its number or its commit."""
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


def require_ready_for(delivery: ForgeDelivery, pull: PullRequest) -> None:
    if delivery.kind == PIPELINE:
        _require_worth_repairing(delivery, pull)
    elif delivery.subject_id:
        handled = delivery.alike().filter(outcome=Outcome.STARTED, subject_id=delivery.subject_id)
        if handled.exists():
            raise Refusal("That review has had its follow-up.")
    on_branch = Q(branch=pull.branch) | Q(continues_branch=pull.branch, branch="")
    tasks = Task.objects.filter(on_branch, repository=pull.repository_id) | thread_of(pull.task)
    if busy := tasks.exclude(phase__in=ENDED).values_list("pk", flat=True).first():
        raise NotYet(f"Task #{busy} is on that branch. This follows once it ends or is stopped.")


def resolve_trial_merge(
    forge: ForgeClient, project: Project, delivery: ForgeDelivery, pull: PullRequest
) -> None:
    """If the pipeline ran on the forge's trial merge of our head, count it as our head's."""
    head = _our_head(pull)
    if delivery.kind == PIPELINE and delivery.number and delivery.commit != head:
        with ignoring_refusals():
            if forge.merged_commit(project.path, delivery.commit) == head:
                delivery.commit = head
                delivery.save(update_fields=["commit"])


def gather(
    forge: ForgeClient, project: Project, delivery: ForgeDelivery, pull: PullRequest
) -> tuple[list[ForgeDelivery], list[Quotation]]:
    """The deliveries and quotations for one follow-up.

    Those are all of one person's waiting comments, or all the failures on one commit.
    """
    waiting = delivery.alike().filter(outcome=Outcome.WAITING).order_by("id")
    if delivery.kind == REVIEW:
        waiting = waiting.filter(sender_id=delivery.sender_id)
    now, burst = timezone.now(), plugin_for(project.host.kind).burst
    if waiting.filter(attempts=0, due__gt=now, created__gt=now - burst):
        raise NotYet("More of it is still arriving.")
    together = list(waiting)
    _require_open(forge, project, delivery, pull)
    if delivery.kind == REVIEW:
        quotations = [q for each in together for q in _review(forge, project, each, together)]
        if not quotations:
            raise Refusal("The review asks for nothing.")
    else:
        quotations = [
            q for each in together[:MAX_FAILED_JOBS] for q in _failure(forge, project, each)
        ]
        quotations = quotations or [
            Quotation(source="The pipeline", text="It failed. No log can be read.")
        ]
    purpose = Quotation(source=f"What the {project.noun} is for", text=pull.task.title)
    distinct = [each for index, each in enumerate(quotations) if each not in quotations[:index]]
    return together, bounded([*distinct, purpose], without_secrets)


def _require_open(
    forge: ForgeClient, project: Project, delivery: ForgeDelivery, pull: PullRequest
) -> None:
    for remote in forge.pull_requests_from(project.path, pull.branch):
        if remote.number != pull.number:
            continue
        record_ending(pull.repository_id, remote)
        if not remote.is_open:
            raise Refusal(f"The {project.noun} is no longer open.")
        if delivery.kind == PIPELINE and remote.head not in ("", delivery.commit):
            raise Refusal(f"The {project.noun} has moved on from that commit.")


def _review(
    forge: ForgeClient, project: Project, delivery: ForgeDelivery, together: list[ForgeDelivery]
) -> list[Quotation]:
    """Quote the whole review from the forge, since some deliveries may not have arrived."""
    if not delivery.subject_id:
        return delivery.quotations
    parts = [each for each in together if each.subject_id == delivery.subject_id]
    if delivery != parts[0]:
        return []
    whole = []
    with ignoring_refusals():
        whole = forge.review(project.path, delivery.number, delivery.subject_id)
    return whole or [quotation for part in parts for quotation in part.quotations]


def _failure(forge: ForgeClient, project: Project, delivery: ForgeDelivery) -> list[Quotation]:
    jobs = []
    with ignoring_refusals():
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
    if len(repaired) >= MAX_PIPELINE_FOLLOW_UPS:
        raise Refusal(
            f"Failed pipelines have started {len(repaired)} follow-ups on that branch, "
            "which is the limit: a review starts another."
        )
