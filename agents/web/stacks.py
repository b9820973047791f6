"""The template context of a task's stack, for the task page and the admin."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from agents.faults import Fault
from agents.flow.table import Phase
from agents.models import Approval, Check, Task
from agents.models.markings import HunkVerdict, count_verdicts
from agents.queries.deciding import why_not_decide
from agents.queries.reviews import diff_of_stack
from agents.queries.status import pending_approval, waiting_changes
from agents.refusals import Refusal
from agents.web.rendering.diffs import show_diff

ALL = "all"  # In `?change=`, in place of an approval's id.


@dataclass(frozen=True)
class StackRow:
    approval: Approval
    trees: str  # Its own and those below it, as a form posts them. Empty if the user may not.
    checks: str
    added: int
    removed: int


def stack_rows(user: User, task: Task) -> list[StackRow]:
    rows, trees, may_approve = [], [], True
    for approval in waiting_changes(task):
        trees.append(approval.tree)
        may_approve = may_approve and not why_not_decide(user, approval, approving=True)
        rows.append(
            StackRow(
                approval,
                trees=" ".join(trees) if may_approve else "",
                checks=_tally(approval),
                added=sum(change["added"] for change in approval.changes),
                removed=sum(change["removed"] for change in approval.changes),
            )
        )
    return rows


def _tally(approval: Approval) -> str:
    """The checks by outcome. "7 of 8 passed" would read as if one had failed."""
    counts = Counter(approval.checks.values_list("outcome", flat=True))
    passed = counts.pop(Check.Outcome.PASSED, 0)
    others = [f"{count} {outcome.replace('_', ' ')}" for outcome, count in counts.items()]
    if unchecked := count_verdicts(approval.hunks)[HunkVerdict.UNCHECKED]:
        others.append(f"{unchecked} unchecked hunk{pluralize(unchecked)}")
    return ", ".join([f"{passed} check{pluralize(passed)} passed", *others])


def stack_context(user: User, task: Task, shown: Approval | None) -> dict[str, Any]:
    rows = stack_rows(user, task)
    return {
        "stack": rows,
        "shown_row": next((row for row in rows if row.approval == shown), None),
    }


def foremost_approval(task: Task) -> Approval | None:
    """The approval that a task's page opens with. A question or a failure comes before it."""
    is_held_up = task.phase in (Phase.WAITING_FOR_INPUT, Phase.FAILED)
    return None if is_held_up else pending_approval(task)


def chosen_in_stack(request: HttpRequest, user: User, task: Task) -> dict[str, Any]:
    """What the task page's panel reviews: the change named by `?change=`, or the foremost.

    `review_key` changes whenever that does. It is empty if the panel shows no review.
    """
    wanted, changes = request.GET.get("change"), waiting_changes(task)
    if wanted == ALL and len(changes) > 1:
        return stack_context(user, task, None) | {
            "approval": None,
            "whole_stack": lambda: _as_one_diff(changes),  # Called only if the panel is drawn.
            "review_key": f"all-{changes[0].pk}-{changes[-1].pk}",
        }
    shown = next((each for each in changes if str(each.pk) == wanted), None)
    shown = shown or foremost_approval(task)
    key = f"approval-{shown.pk}" if shown else ""
    if shown in changes[1:]:  # Its Approve button names the changes below it too.
        key += f"-above-{changes[0].pk}"
    return stack_context(user, task, shown) | {"approval": shown, "review_key": key}


def _as_one_diff(changes: list[Approval]) -> dict[str, Any]:
    try:
        return {"diff": show_diff(diff_of_stack(changes), whole=False)}
    except (Refusal, Fault) as problem:
        return {"problem": str(problem)}
