"""What the end of a task does about its pull request."""

from collections.abc import Callable
from functools import partial

from agents.features.forges.actions.pull_requests import queue_evidence, queue_pull_request
from agents.features.forges.queries.pull_requests import earlier_pull_request, why_no_pull_request
from agents.harness.step_context import StepContext
from agents.models import Task


def plan_pull_request(step: StepContext) -> Callable[[Task], None]:
    """Decide whether to open a pull request, which may run git, and so must precede the lock."""
    has_commits = step.cursor.parent != step.task.base_commit
    return partial(_queue, opens=has_commits and _opens_pull_request(step))


def _queue(task: Task, *, opens: bool) -> None:
    queue_evidence(task)
    if opens:
        queue_pull_request(task)


def _opens_pull_request(step: StepContext) -> bool:
    if not step.task.repository.open_pull_requests:
        return False
    obstacle = why_no_pull_request(step.task)
    if not obstacle and (earlier := earlier_pull_request(step.task)) and not earlier.ending:
        obstacle = "This work has a pull request on another branch, so a second needs a click."
    if obstacle:
        step.warn(obstacle)
    return not obstacle
