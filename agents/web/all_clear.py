"""What "Nothing was flagged" covers, and what is left for the person to look at."""

from agents.adapters.workspace.patches import parse_patch
from agents.flow.triggers.weakened_tests import with_edited_assertions
from agents.models import Approval, Check
from agents.text.cleaning import listing


def all_clear(approval: Approval) -> list[str]:
    """Explain what "Nothing was flagged" covers, when `commit` is the only trigger."""
    checks = list(approval.checks.all())
    # A review with no finding is from a release that did not record what was shown.
    if not any(check.model and check.finding for check in checks):
        return ["Nothing was flagged."]
    told = ["Nothing was flagged: every check ran, none got worse, and a model reviewed each file."]
    if red := [name for check in checks for name in check.comparison.get("red_already", ())]:
        told.append(f"Still red, as before: {listing(red)}.")
    if edited := with_edited_assertions(parse_patch(approval.diff)):
        told.append(f"It edits assertions in {listing(edited)}: check that they ask no less.")
    if any(check.kind == Check.Kind.PROOF and check.outcome != "passed" for check in checks):
        told.append("No test proves this change, so judge its behaviour from the diff.")
    return told
