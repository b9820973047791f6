"""What a webhook's delivery tells of, in the same terms for both forges."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.text.quotations import Quotation

LABEL, REVIEW, PIPELINE = "label", "review", "pipeline"

_KIND_WORDS = {
    *("lgtm", "looks", "look", "good", "great", "nice", "fine", "perfect", "work", "to", "me"),
    *("thanks", "thank", "you", "thx", "ok", "okay", "approved", "merging", "ship", "it", "1"),
}


@dataclass(frozen=True)
class News:
    kind: str = ""  # Empty if it asks for nothing, and then `reason` says why.
    reason: str = ""
    number: int = 0  # Of the issue or the pull request.
    branch: str = ""
    commit: str = ""
    subject_id: int = 0  # Of the review, the pipeline or the check, to ask the forge for more.
    quotations: Sequence[Quotation] = ()  # What the delivery itself says.
    occasion: str = ""  # Tells this from other news of the same subject.
    project_url: str = ""
    sender_id: int = 0
    sender_login: str = ""
    event: str = ""
    delivery_id: str = ""
    fingerprint: str = ""  # The same for the same news, under whatever delivery id.


FROM_A_FORK = News(reason="It concerns a fork's branch.")
NOT_FAILED = News(reason="The pipeline has not failed.")
OF_NO_CONCERN = News(reason="Such events start nothing.")


def labelled(number: Any, state: Any, when: Any) -> News:
    if state == "closed":
        return News(reason="The issue is closed.")
    return News(LABEL, number=identifier(number), occasion=str(when))


def reviewed(
    number: Any, branch: Any, said: Sequence[Quotation], occasion: Any, review_id: Any = None
) -> News:
    return News(
        REVIEW,
        number=identifier(number),
        branch=word(branch),
        subject_id=identifier(review_id or 0),
        quotations=said,
        occasion=str(occasion or said),
    )


def failed(subject: Any, branch: Any, commit: Any, said: Sequence[Quotation] = ()) -> News:
    ended = ("run_attempt", "finished_at", "completed_at", "updated_at")
    return News(
        PIPELINE,
        branch=word(branch),
        commit=word(commit, 64),
        subject_id=identifier(subject.get("id") or 0),
        quotations=said,
        occasion=str([subject.get(name) for name in ended]),
    )


def remark(source: str, text: str | None) -> list[Quotation]:
    """Nothing for mere thanks or praise, which should not set agents to work."""
    words = set(re.findall(r"\w+", re.sub(r":[\w+-]+:", "", text or "").casefold()))
    return [Quotation(source=source, text=text)] if text and words - _KIND_WORDS else []


def identifier(value: Any) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**63:
        raise ValueError(value)
    return value


def word(value: str | None, longest: int = 200) -> str:
    return "".join(filter(str.isprintable, (value or "")[:longest].strip()))
