"""Publishes a commit where its approval said. Running it twice does no harm."""

from dataclasses import replace

from agents.adapters.workspace.ancestry import holds
from agents.adapters.workspace.target import BranchMoved
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.flow.outcomes import Done, Outcome, Outdated
from agents.flow.questions import ChoiceId, choice
from agents.flow.steps.branches import push_url, target_of
from agents.flow.steps.commit import decided_approval
from agents.flow.steps.ended_pull_requests import must_leave_branch
from agents.flow.steps.shared_branch import branch_tips, tip_of_others
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import Approval, Event

_IF_MOVED = [
    choice(ChoiceId.NEW_BRANCH, "Go on in a new branch, without their commits"),
    choice(ChoiceId.CHECK_AGAIN, "Try the push again"),
]
_IF_CHANGED = [
    choice(ChoiceId.NEW_ORIGIN, "Push to the new origin"),
    choice(ChoiceId.CHECK_AGAIN, "I have set origin back"),
]


def push(step: StepContext, env: TaskEnvironment) -> Outcome:
    cursor = step.cursor
    approval = decided_approval(step)
    # Only what the approval announced is pushed, and only while the repository still wants it.
    if approval and approval.push_url and not approval.pushed_to and (url := push_url(step)):
        changed = step.clean(
            f"Origin is now {url}, but the approval named {approval.push_url}. "
            f"Shall commit {approval.commit[:12]} be pushed to the new one?"
        )
        if url != approval.push_url and cursor.origin_consent != changed:
            raise NeedsPerson(changed, _IF_CHANGED)
        if must_leave_branch(step, env, approval):
            step.cursor = replace(cursor, branch="")
            return Done()
        try:
            _push(step, env, approval, url)
        except BranchMoved:
            # The commit was never published, so it can give way to one on top of theirs.
            outdated = [*cursor.outdated_tips, approval.commit]
            before = replace(cursor, approved_commit=approval.parent, outdated_tips=outdated)
            if tip_of_others(step, branch_tips(step, env), before):
                step.cursor = before
                step.final_transaction()
                step.warn(
                    f"Someone pushed to {approval.branch} first, so commit {approval.commit[:12]} "
                    "is not pushed. Its change is checked again on top of theirs, and replaces it."
                )
                return Outdated()
            if not cursor.may_leave_branch:
                raise NeedsPerson(
                    f"Someone else has pushed to {approval.branch}, so commit "
                    f"{approval.commit[:12]} is not pushed, and nothing was overwritten. "
                    "Shall the task go on in a new branch, without their commits?",
                    _IF_MOVED,
                ) from None
            step.cursor = replace(cursor, branch="")
    step.cursor = replace(step.cursor, unpublished=0)
    return Done()


def _push(step: StepContext, env: TaskEnvironment, approval: Approval, url: str) -> None:
    step.lease.require_held()
    try:
        target_of(step).push(approval.commit, approval.branch)
    except BranchMoved:
        # A person may have pushed it along with their own, or built on it after a crash.
        tip = branch_tips(step, env).at_origin(approval.branch)
        if not (tip and holds(env.clone, tip, approval.commit)):
            raise
    # Not under the lease: the push has happened, even if a person has just stopped the task.
    with locked_task(step.task.pk) as task:
        if Approval.objects.filter(pk=approval.pk, pushed_to="").update(pushed_to=url):
            record_event(task, Event.Kind.COMMIT, f"Pushed {approval.branch} to {url}")
