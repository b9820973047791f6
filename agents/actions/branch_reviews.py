"""Starting work from a review's findings. Pages and the API start a review by `submit_task`."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User

from agents.actions.choosing import choose_repository, require_usable
from agents.actions.new_tasks import create_task
from agents.actions.validation import validated_text
from agents.adapters.workspace.pull_refs import is_pull_ref
from agents.engine.history.events import record_event
from agents.engine.locks import locked_database, locked_task
from agents.flow.table import Intent
from agents.known_secrets import without_secrets
from agents.models import Event, Finding, Task
from agents.queries.access import get_task
from agents.queries.bases import base_columns
from agents.queries.branch_reviews import checked_subject, repository_in, review_request
from agents.refusals import Conflict, Refusal
from agents.text.quotations import MOST_QUOTATIONS, Quotation, bounded


def queue_review(user: User, name: str, *, repo: str = "") -> Task:
    """Start a review whose worker finds the branch, for a caller that holds a transaction."""
    name = checked_subject(name)
    repository = choose_repository(user, repo or repository_in(name))
    text = review_request(validated_text(name, what="name"))
    return create_task(user, repository, text, Intent.REVIEW, context={"to_review": name})


def address_findings(user: User, task_id: int, ids: Collection[int], words: str = "") -> Task:
    """Start a code task from the reviewed branch, which is given the chosen findings.

    Asking twice for the same gives the same task, unless that has been stopped.
    """
    review = get_task(user, task_id)
    require_usable(user, review.repository)
    words = validated_text(words, what="note")
    findings = _chosen(review, ids)
    start = _start_from(review)
    count = "a finding" if len(findings) == 1 else f"{len(findings)} findings"
    text = f"Address {count} on {review.reviewed_name}\n\n{words}".strip()
    quoted = bounded([_quotation(each) for each in findings], without_secrets)
    with locked_database(), locked_task(task_id) as review:
        alike = review.repository.tasks.filter(submitter=user, text=text, pk__gt=review.pk)
        if (last := alike.first()) and last.context.get("quoted") == quoted and not last.is_halted:
            return last
        task = create_task(
            user,
            review.repository,
            text,
            Intent.CODE,
            approve_plan=review.repository.approve_plans,
            reviewed_ref=review.reviewed_ref,
            context={"quoted": quoted, "closes": []},
            **start,
        )
        told = f"Task #{task.pk} addresses {count} of this review."
        record_event(review, Event.Kind.INFO, told, actor=user.username)
    return task


def _chosen(review: Task, ids: Collection[int]) -> list[Finding]:
    if review.intent != Intent.REVIEW:
        raise Conflict(f"Task #{review.pk} is no review, so it has no findings.")
    if not 0 < len(ids) <= MOST_QUOTATIONS:
        raise Refusal(f"Choose from 1 to {MOST_QUOTATIONS} findings.")
    reported = Finding.objects.filter(review__in=review.approvals.values("checks"))
    findings = list(reported.filter(pk__in=ids))
    if unknown := set(ids) - {each.pk for each in findings}:
        raise Refusal(f"Task #{review.pk} has no finding {min(unknown)}: choose among its own.")
    return findings


def _start_from(review: Task) -> dict[str, Any]:
    """The branch as it is now. A fork's is not ours to follow, so there the reviewed commit."""
    branch = review.reviewed_ref
    if is_pull_ref(branch) and not (branch := review.context["reviewed_branch"]):
        commit = review.reviewed_commit
        return {"base": commit, "reviewed_commit": commit, "base_branch": review.base_branch}
    is_fetched = review.repository.url or branch == review.reviewed_ref
    return base_columns(review.repository, branch if is_fetched else f"origin/{branch}", "")


def _quotation(finding: Finding) -> Quotation:
    return Quotation(source=f"Finding on {finding}", text=f"{finding.code}\n\n{finding.text}")
