"""Ends the task on a branch that holds its approved commits, and none that it gave up."""

from dataclasses import replace

from agents import hooks
from agents.adapters.workspace.ancestry import Tips
from agents.flow.outcomes import WROTE_MEANWHILE, Completed, Outcome, Outdated, Redirected
from agents.flow.steps.branches import acceptable_tips, push_url, target_of, usable_branch
from agents.flow.steps.commit import record_stray_commits
from agents.flow.steps.quick_route import add_item
from agents.flow.steps.shared_branch import tip_of_others
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval


def finish(step: StepContext, env: TaskEnvironment) -> Outcome | Completed:
    cursor = step.cursor
    record_stray_commits(step, env)
    if cursor.approved_commit == step.task.base_commit:
        answer = "Nothing needed to change, so there is no commit."
    elif (branch := _final_branch(step, env)) != cursor.branch:
        step.cursor = replace(cursor, branch=branch)
        return Outdated()  # The name is stored first, so that a retry makes no other branch.
    else:
        tip, url = cursor.approved_commit[:12], _publish(step, env)
        answer = f"Ready for PR: {branch} at {tip}{url and f', pushed to {url}'}."
    on_completion = [prepare(step) for prepare in hooks.task_finishing]
    task = step.final_transaction()
    if step.has_waiting_notes():
        if cursor.is_quick:  # It has no documenter to hear them.
            add_item(step, task, "\n\n".join(each.text for each in task.notes.filter(waiting=True)))
        return Redirected(WROTE_MEANWHILE)
    if task.wants_update:
        return Outdated()
    for write in on_completion:
        write(task)
    return Completed(answer)


def _final_branch(step: StepContext, env: TaskEnvironment) -> str:
    """People's commits on top of the task's last one stay where they are."""
    branch, in_checkout = step.cursor.branch, Tips(env.clone, target_of(step), {})
    return branch if tip_of_others(step, in_checkout, step.cursor) else usable_branch(step)


def _publish(step: StepContext, env: TaskEnvironment) -> str:
    """Make the branch, which a rewind or a fork may lack. Returns the URL it is pushed to."""
    commit, branch = step.cursor.approved_commit, step.cursor.branch
    approvals = Approval.objects.filter(task__repository=step.task.repository).defer("diff")
    step.lease.require_held()
    target_of(step).land(env.clone.changes, commit, branch, previous=acceptable_tips(step))
    if not (last := approvals.filter(commit=commit).first()):
        return ""  # The last commit is a person's, and theirs to push.
    if last.pushed_to and last.branch == branch:
        return last.pushed_to
    url = push_url(step)
    if not url or url != (last.pushed_to or last.push_url):
        return ""
    target_of(step).push(commit, branch)
    return url
