"""Ends the task on a branch that holds its approved commits, and no others."""

from dataclasses import replace

from agents import hooks
from agents.flow.outcomes import WROTE_MEANWHILE, Completed, Outcome, Outdated, Redirected
from agents.flow.steps.branches import push_url, target_of, usable_branch
from agents.flow.steps.commit import record_stray_commits
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval


def finish(step: StepContext, env: TaskEnvironment) -> Outcome | Completed:
    cursor = step.cursor
    record_stray_commits(step, env)
    if cursor.parent == step.task.base_commit:
        answer = "Nothing needed to change, so there is no commit."
    elif (branch := usable_branch(step)) != cursor.branch:
        step.cursor = replace(cursor, branch=branch)
        return Outdated()  # The name is stored first, so that a retry makes no other branch.
    else:
        url = _publish(step, env)
        answer = f"Ready for PR: {branch} at {cursor.parent[:12]}{url and f', pushed to {url}'}."
    on_completion = [prepare(step) for prepare in hooks.task_finishing]
    task = step.final_transaction()
    if step.has_waiting_notes():
        return Redirected(WROTE_MEANWHILE)
    for write in on_completion:
        write(task)
    return Completed(answer)


def _publish(step: StepContext, env: TaskEnvironment) -> str:
    """Make the branch, which a rewind or a fork may lack. Returns the URL it is pushed to."""
    commit, branch = step.cursor.parent, step.cursor.branch
    approvals = Approval.objects.filter(task__repository=step.task.repository).defer("diff")
    last = approvals.filter(commit=commit)[0]
    step.lease.require_held()
    target_of(step).land(env.clone.changes, commit, branch, previous={""})
    if last.pushed_to and last.branch == branch:
        return last.pushed_to
    url = push_url(step)
    if not url or url != (last.pushed_to or last.push_url):
        return ""
    target_of(step).push(commit, branch)
    return url
