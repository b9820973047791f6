"""Who may decide an approval."""

from django.contrib.auth.models import User

from agents.models import Approval
from agents.queries.access import may_control


def why_not_decide(user: User, approval: Approval, *, approving: bool) -> str:
    """A sentence for the user, or "" if they may. Sending back and rejecting are not `approving`."""
    if may_control(user, approval.task):
        return ""
    return "Only the task's submitter or a maintainer can decide."
