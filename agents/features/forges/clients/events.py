"""A webhook's event in the same terms for every forge, and helpers to build one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.text.quotations import Quotation

LABEL, REVIEW, PIPELINE, ENDING = "label", "review", "pipeline", "ending"
PROPOSAL = "proposal"  # A pull request is opened, or has new commits or another base.
STATUS_NAME = "daedalus/review"  # That of our commit status.

_PRAISE = {
    *("lgtm", "looks", "look", "good", "great", "nice", "fine", "perfect", "work", "to", "me"),
    *("thanks", "thank", "you", "thx", "ok", "okay", "approved", "merging", "ship", "it", "1"),
}


@dataclass(frozen=True)
class WebhookEvent:
    kind: str = ""  # One of the kinds above. Empty if it is ignored, and `reason` says why.
    reason: str = ""
    number: int = 0  # Of the issue or the pull request.
    branch: str = ""
    commit: str = ""
    subject_id: int = 0  # Of the review, the pipeline or the check, to ask the forge for more.
    quotations: Sequence[Quotation] = ()  # The comments or reports in the payload itself.
    occurrence: str = ""  # Distinguishes events about the same subject.
    project_url: str = ""
    sender_id: int = 0
    sender_login: str = ""
    event: str = ""
    delivery_id: str = ""
    fingerprint: str = ""  # Equal for a repeated event, even under a new delivery id.


FROM_A_FORK = WebhookEvent(reason="It concerns a fork's branch.")
NOT_FAILED = WebhookEvent(reason="The pipeline has not failed.")
IRRELEVANT = WebhookEvent(reason="Such events start nothing.")


def labelled(number: Any, state: Any, when: Any) -> WebhookEvent:
    if state == "closed":
        return WebhookEvent(reason="The issue is closed.")
    return WebhookEvent(LABEL, number=identifier(number), occurrence=str(when))


def reviewed(
    number: Any,
    branch: Any,
    quotations: Sequence[Quotation],
    occurrence: Any,
    review_id: Any = None,
) -> WebhookEvent:
    return WebhookEvent(
        REVIEW,
        number=identifier(number),
        branch=printable(branch),
        subject_id=identifier(review_id or 0),
        quotations=quotations,
        occurrence=str(occurrence or quotations),
    )


def ended_or_reopened(number: Any, action: Any, when: Any) -> WebhookEvent:
    return WebhookEvent(ENDING, number=identifier(number), occurrence=f"{action} {when}")


def proposed(number: Any, commit: Any, when: Any) -> WebhookEvent:
    return WebhookEvent(
        PROPOSAL, number=identifier(number), commit=printable(commit, 64), occurrence=str(when)
    )


def failed(
    subject: Any, branch: Any, commit: Any, quotations: Sequence[Quotation] = ()
) -> WebhookEvent:
    ended = ("run_attempt", "finished_at", "completed_at", "updated_at")
    return WebhookEvent(
        PIPELINE,
        branch=printable(branch),
        commit=printable(commit, 64),
        subject_id=identifier(subject.get("id") or 0),
        quotations=quotations,
        occurrence=str([subject.get(name) for name in ended]),
    )


def quote_comment(source: str, text: str | None) -> list[Quotation]:
    """Quote a comment, unless it is only thanks or praise, which should start no task."""
    words = set(re.findall(r"\w+", re.sub(r":[\w+-]+:", "", text or "").casefold()))
    return [Quotation(source=source, text=text)] if text and words - _PRAISE else []


def identifier(value: Any) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**63:
        raise ValueError(value)
    return value


def printable(value: str | None, longest: int = 200) -> str:
    return "".join(filter(str.isprintable, (value or "")[:longest].strip()))
