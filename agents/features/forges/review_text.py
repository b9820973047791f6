"""What a forge shows of a review: a commit status, and a comment whose quoted text is defused."""

from agents.features.forges.clients.base import CommitStatus, StatusState
from agents.features.forges.pull_request_text import LONGEST_BODY, inert, within
from agents.features.forges.queries.pull_requests import evidence_line
from agents.flow.table import Phase
from agents.known_secrets import without_secrets
from agents.models import Approval, Task, Verdict
from agents.queries.branch_reviews import findings_of, report_of
from agents.queries.links import page_url
from agents.text.cleaning import headline

_LONGEST_DESCRIPTION = 140
_LONGEST_QUOTE = 3000


def status_of(task: Task) -> CommitStatus:
    """A failed task's error stays on its page, since it may name paths on the server."""
    if verdict := task.review_verdict:
        # A branch may require this status, and forges have no state for "untested".
        state = StatusState.SUCCESS if verdict == Verdict.PASSED else StatusState.FAILURE
        said = task.answer
    elif task.is_halted:
        how = "was stopped" if task.phase == Phase.STOPPED else "could not be finished"
        state, said = StatusState.ABANDONED, f"The review {how}, and has no result."
    else:
        how = "waits for a person in Daedalus" if task.is_waiting else "is under way"
        state, said = StatusState.PENDING, f"The review {how}."
    description = headline(said, _LONGEST_DESCRIPTION)
    return CommitStatus(task.reviewed_commit, state, description, page_url("task", task.pk))


def superseded_status(commit: str, by: Task) -> CommitStatus:
    said = "A newer commit is reviewed instead."
    return CommitStatus(commit, StatusState.ABANDONED, said, page_url("task", by.pk))


def comment_on(task: Task) -> str:
    """Each line begins with our own words, so none is a GitLab quick action."""
    status, report = status_of(task), report_of(task)
    verdict = f": {task.phase_label}" if report else ""
    lines = [f"**Daedalus's review of {task.reviewed_commit[:12]}{verdict}**", ""]
    lines += [f"{task.answer if report else status.description} [Open the review]({status.url})"]
    return within("\n".join(lines + (_details(report) if report else [])), LONGEST_BODY)


def _details(report: Approval) -> list[str]:
    lines = ["", "### Evidence"]
    lines += [f"- {_quoted(evidence_line(check))}" for check in report.checks.defer("output")]
    lines += [f"- {report.hunk_summary}"] if report.hunk_summary else []
    lines += [f"- **Flagged:** {_quoted(each['reason'])}" for each in report.triggers]
    said = [f"- **Overall:** {_quoted(report.summary)}"] if report.summary else []
    said += [
        f"- **{finding.get_severity_display()}**, {_quoted(str(finding))}: {_quoted(finding.text)}"
        for finding in findings_of(report)
    ]
    return lines + (["", "### What a model found", *said] if said else [])


def _quoted(text: str) -> str:
    return inert(without_secrets(text), _LONGEST_QUOTE)
