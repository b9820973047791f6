"""The template context of a review, for the task page, the approval page and the admin."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest

from agents.adapters.workspace.patches import parse_patch
from agents.flow.triggers.weakened_tests import with_edited_assertions
from agents.known_secrets import without_secrets
from agents.models import Approval, Check, Role
from agents.models.comments import LineComment
from agents.queries.access import role_in
from agents.queries.branch_reviews import findings_of
from agents.queries.deciding import why_not_decide
from agents.queries.reviews import comments_on, earlier_rounds, last_reviewed
from agents.queries.second_person import has_rule, second_person_reason, words_reach_agents
from agents.text.cleaning import listing
from agents.web.refused import person
from agents.web.rendering.diffs import show_diff

LAYOUT_COOKIE = "diff_layout"
_EDITED_MESSAGE = "edited_message"


def review_of(request: HttpRequest, approval: Approval) -> dict[str, Any]:
    user, split = person(request), wants_split(request)
    return {
        **comments_of(user, approval),
        "split": split,
        "diff": show_diff(approval.diff, split=split, whole=False),
        "all_clear": partial(_all_clear, approval),  # Called only if the template gets to it.
        "has_moved": _has_moved(approval),
        "last_reviewed": last_reviewed(user, approval),
        "cannot_approve": why_not_decide(user, approval, approving=True),
        "words_reach_agents": approval.is_undecided and words_reach_agents(user, approval),
        "has_second_person_rule": has_rule(approval),
        "second_person_for": second_person_reason(approval),
        "edited_message": request.session.pop(f"{_EDITED_MESSAGE}:{approval.pk}", None),
    }


def comments_of(user: User, approval: Approval) -> dict[str, Any]:
    if approval.type == Approval.Type.REVIEW:
        may_fix = role_in(user, approval.repository) >= Role.DEVELOPER
        return {"findings": list(findings_of(approval)), "may_fix": may_fix}
    cannot_decide = why_not_decide(user, approval, approving=False)
    rounds = list(earlier_rounds(approval))
    sent = LineComment.objects.filter(approval__in=rounds, is_draft=False).select_related("author")
    said = [(each, [c for c in sent if c.approval_id == each.pk]) for each in rounds]
    return {
        "cannot_decide": cannot_decide,
        "may_comment": approval.is_undecided and not cannot_decide,
        "comments": list(comments_on(user, approval)),
        "rounds": [(each, on_lines) for each, on_lines in said if each.comment or on_lines],
    }


def wants_split(request: HttpRequest) -> bool:
    return request.GET.get("layout", request.COOKIES.get(LAYOUT_COOKIE)) == "split"


def keep_edited_message(
    request: HttpRequest, approval: Approval, message: str, *, form_remains: bool
) -> None:
    """Keep an edited commit message after a refusal: in the form, or else in a notice."""
    message = without_secrets(message.replace("\r\n", "\n").strip())
    if message == approval.message:
        return
    if form_remains:
        request.session[f"{_EDITED_MESSAGE}:{approval.pk}"] = message
    else:
        messages.warning(request, f"Your commit message was not used: {message}")


def _has_moved(approval: Approval) -> bool:
    """Whether the change waits again only because it has a new parent."""
    last = earlier_rounds(approval).first()
    if not last or not approval.is_undecided or approval.type != Approval.Type.COMMIT:
        return False
    was_not_sent_back = last.state in (Approval.State.APPROVED, Approval.State.STALE)
    return was_not_sent_back and not last.edited_tree and last.parent != approval.parent


def _all_clear(approval: Approval) -> list[str]:
    """Explain what "Nothing was flagged" covers, when `commit` is the only trigger."""
    checks = approval.evidence
    if any(check.outcome == Check.Outcome.FAILED for check in checks):  # Only on a reviewed branch.
        return ["Nothing else was flagged."]
    # A review with no finding is from a release that did not record what was shown.
    # No model reads the files that a merge takes from the base.
    if approval.merged or not any(check.model and check.finding for check in checks):
        return ["Nothing was flagged."]
    lines = [
        "Nothing was flagged: every check ran, none got worse, and a model reviewed each file."
    ]
    if red := [name for check in checks for name in check.comparison.get("red_already", ())]:
        lines.append(f"Still red, as before: {listing(red)}.")
    if edited := with_edited_assertions(parse_patch(approval.diff)):
        lines.append(f"It edits assertions in {listing(edited)}: check that they ask no less.")
    if any(check.kind == Check.Kind.PROOF and check.outcome != "passed" for check in checks):
        lines.append("No test proves this change, so judge its behaviour from the diff.")
    return lines
