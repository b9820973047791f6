"""Who may decide an approval."""

from collections.abc import Collection

from django.contrib.auth.models import User

from agents.models import Approval, Task
from agents.queries.access import approvals_to_decide, maintainers_of, may_control
from agents.queries.second_person import involvement_in, second_person_reason
from agents.refusals import Conflict

NO_SECOND_PERSON = (
    "Nobody can be the second person, since every maintainer had a hand in it. An admin or a "
    "maintainer can give someone else that role, or turn the rule off, on the repository's "
    "admin page."
)


def why_not_decide(user: User, approval: Approval, *, approving: bool) -> str:
    """Why the user may not decide, or "" if they may. Only approving can need a second person."""
    if kind := approval.kind:
        return kind.why_not_decide(user, approval.subject, approving=approving)
    task = approval.gated_task
    if not may_control(user, task):
        return "Only its submitter or a maintainer may decide on this task: ask one of them."
    reason = second_person_reason(approval) if approving else ""
    if reason and (did := involvement_in(user, [task]).get(task.pk)):
        fix = ": ask a maintainer who did not submit, steer or fork it."
        if without_second_person([task]):
            fix = f". {NO_SECOND_PERSON}"
        return (
            f"{task.repository} requires a second person's approval for {reason}. "
            f"You cannot give it for task #{task.pk}, because you {did}{fix}"
        )
    return ""


def without_second_person(tasks: Collection[Task]) -> list[Task]:
    """The tasks that every maintainer of their repository had a hand in."""
    found = []
    for repository_id in {task.repository_id for task in tasks}:
        left = [task for task in tasks if task.repository_id == repository_id]
        for maintainer in maintainers_of(repository_id):
            hands = involvement_in(maintainer, left)
            if not (left := [task for task in left if task.pk in hands]):
                break
        found += left
    return found


def why_nobody_can_approve(approval: Approval) -> str:
    """Why a task's approval would wait for ever, or "" if somebody may give it."""
    is_guarded = approval.is_undecided and second_person_reason(approval)
    return NO_SECOND_PERSON if is_guarded and without_second_person([approval.gated_task]) else ""


def approval_meant(user: User) -> int:
    """The id of the approval that a decision without one refers to.

    An approval that the user may only send back counts too. Otherwise someone who means their own
    change, and may not approve it, would approve a colleague's unseen. Only a task's approvals
    count.
    """
    pending = approvals_to_decide(user)
    # As in a task's status, a set-up or a plan comes before the changes that wait below it.
    blocked = pending.exclude(type=Approval.Type.COMMIT).values("task")
    pending = pending.exclude(type=Approval.Type.COMMIT, task__in=blocked)
    waiting = list(pending.values_list("pk", flat=True)[:2])
    if not waiting:
        raise Conflict("No approval is waiting for you.")
    if len(waiting) > 1:
        raise Conflict("Several approvals are open to your decision: name one with approval_id.")
    return waiting[0]
