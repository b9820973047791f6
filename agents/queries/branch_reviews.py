"""What a review task is asked to review, and what it has found."""

from typing import Any

from django.db.models import QuerySet

from agents import hooks
from agents.adapters.workspace.bases import Unrelated, bases_of, require_related
from agents.adapters.workspace.pull_refs import ref_name
from agents.adapters.workspace.remotes import parse_remote
from agents.flow.table import Intent
from agents.known_secrets import without_secrets
from agents.models import Approval, Finding, Repository, Task, Verdict
from agents.queries.bases import base_columns
from agents.queries.mentions import without_page
from agents.queries.targets import target_for
from agents.refusals import Refusal
from agents.text.cleaning import storable
from agents.text.quotations import Quotation, bounded

_LONGEST_NAME = 500
_USUAL_BASES = ("main", "master", "origin/main", "origin/master")


def checked_subject(name: str) -> str:
    name = storable(name).strip()
    if not name or len(name) > _LONGEST_NAME or not name.isprintable():
        raise Refusal("Name what to review: a branch, or a pull request's number or URL.")
    return name


def repository_in(name: str) -> str:
    """The URL of the repository whose pull request has this URL. Empty for any other name."""
    remote = parse_remote(name) if "://" in name else None
    return without_page(remote).url if remote else ""


def review_columns(repository: Repository, name: str, base: str = "") -> dict[str, Any]:
    """A review task's columns, for a branch or a pull request. This may ask a server."""
    name = checked_subject(name)
    found = (find(repository, name) for find in hooks.proposed_changes)
    if change := next(filter(None, found), None):
        return columns_of_proposed(change) | base_columns(repository, base, "")
    branch = base_columns(repository, name, "")["base"]
    base = base.strip() or _base_for(repository, branch)
    columns = base_columns(repository, base, "")
    try:
        require_related(target_for(repository), branch, columns.get("base", ""))
    except Unrelated as unrelated:
        raise Refusal(str(unrelated)) from None
    return {"reviewed_ref": branch, **columns}


def columns_of_proposed(change: hooks.ProposedChange) -> dict[str, Any]:
    source = f"Description of {ref_name(change.ref)}"
    described = Quotation(source=source, text=f"{change.title}\n\n{change.description}")
    quoted, [title] = (
        bounded([each], without_secrets)
        for each in (described, Quotation(source=change.title, text=""))
    )
    return {
        "reviewed_ref": change.ref,
        "reviewed_commit": change.commit,
        "base": change.base_branch,
        "base_branch": change.base_branch,
        "issue_title": title["source"],
        "context": {"quoted": quoted, "closes": [], "reviewed_branch": change.branch},
    }


def review_request(ref: str, words: str = "") -> str:
    """A review task's text. A pull request's title stays out: the text counts as a user's words."""
    return f"Review {ref_name(ref)}\n\n{words}".strip()


def _base_for(repository: Repository, branch: str) -> str:
    """Empty for the default branch. A checkout's is its HEAD, which may be the branch itself."""
    if repository.url or repository.default_branch:
        return ""
    target = target_for(repository)
    if target.head_branch() != branch.removeprefix("origin/"):
        return ""
    known = bases_of(target)
    return next((name for name in _USUAL_BASES if name in known and name != branch), "")


def report_of(task: Task) -> Approval | None:
    if not task.review_verdict:
        return None
    return task.approvals.filter(type=Approval.Type.REVIEW).defer("diff").first()


def findings_of(report: Approval) -> QuerySet[Finding]:
    """The blocking ones come first."""
    return Finding.objects.filter(review__in=report.checks.all()).order_by("severity", "id")


def review_status(task: Task) -> dict[str, Any] | None:
    if task.intent != Intent.REVIEW:
        return None
    report, verdict = report_of(task), task.review_verdict
    fields = ("id", "path", "side", "line", "severity", "text", "code")
    return {
        "of": task.reviewed_name or None,
        "commit": task.reviewed_commit or None,
        "base": task.base or task.base_branch or None,
        "verdict": verdict,
        "passed": verdict == Verdict.PASSED if verdict else None,
        "approval_id": report.pk if report else None,
        "comments": report.summary if report else None,
        "checks": [each.as_data() for each in report.checks.defer("output")] if report else [],
        "triggers": report.triggers if report else [],
        "findings": list(findings_of(report).values(*fields)) if report else [],
    }
