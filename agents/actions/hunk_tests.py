"""Asking the coder for tests of the hunks that no test checks."""

from django.contrib.auth.models import User

from agents.actions.approvals import decide_approval
from agents.actions.attachments import Files
from agents.models import Approval
from agents.models.markings import HunkVerdict, place_of
from agents.queries.reviews import get_approval
from agents.refusals import Refusal

_MOST_LISTED = 50
_REQUEST = (
    "No test fails when one of these hunks is taken away. Add tests that assert what each of them "
    "does. If a hunk changes no behaviour, say so in your summary instead."
)


def ask_for_tests(
    user: User, approval_id: int, *, comment: str = "", attachments: Files = ()
) -> Approval:
    """Request changes, with the list of unchecked hunks after the person's own comment."""
    hunks = get_approval(user, approval_id).hunks
    lines = [
        f"- {place_of(hunk)}: {hunk['reason']}"
        for hunk in hunks
        if hunk["verdict"] == HunkVerdict.UNCHECKED
    ]
    if not lines:
        raise Refusal("No hunk is marked unchecked: write what you want, and request changes.")
    more = [f"- and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []
    request = "\n".join([_REQUEST, *lines[:_MOST_LISTED], *more])
    said = f"{comment}\n\n{request}".strip()
    return decide_approval(
        user, approval_id, approved=False, rework=True, comment=said, attachments=attachments
    )
