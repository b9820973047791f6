"""Ends the task on a branch that holds its approved commits, and no others."""

from dataclasses import replace

from agents.features.forges.actions.pull_requests import queue_evidence, queue_pull_request
from agents.features.forges.queries.pull_requests import earlier_pull_request, why_no_pull_request
from agents.flow.cursor import WROTE_MEANWHILE
from agents.flow.steps.branches import push_url, target_of, usable_branch
from agents.flow.steps.commit import record_stray_commits
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval


def finish(step: StepContext, env: TaskEnvironment) -> None:
    cursor = step.cursor
    record_stray_commits(step, env)
    if cursor.parent == step.task.base_commit:
        answer = "Nothing needed to change, so there is no commit."
    elif (branch := usable_branch(step)) != cursor.branch:
        step.advance(
            replace(cursor, branch=branch)
        )  # Stored first, so that a retry makes no other.
        return
    else:
        url = _publish(step, env)
        answer = f"Ready for PR: {branch} at {cursor.parent[:12]}{url and f', pushed to {url}'}."
    proposes = cursor.parent != step.task.base_commit and _opens_pull_request(step)
    with step.lease.write() as task:
        if step.has_waiting_notes():
            step.advance(cursor.sent_back(WROTE_MEANWHILE, iterations=0))
        else:
            queue_evidence(task)
            if proposes:
                queue_pull_request(task)
            step.complete(answer)


def _opens_pull_request(step: StepContext) -> bool:
    if not step.task.repository.open_pull_requests:
        return False
    obstacle = why_no_pull_request(step.task)
    if not obstacle and earlier_pull_request(step.task):
        obstacle = "This work has a pull request on another branch, so a second needs a click."
    if obstacle:
        step.warn(obstacle)
    return not obstacle


def _publish(step: StepContext, env: TaskEnvironment) -> str:
    """Where the branch is pushed to. After a rewind or a fork, it may not even exist yet."""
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
