"""Where a task's commits go."""

from agents.adapters.workspace.target import Target
from agents.engine.locks import lock_repository
from agents.faults import Fault
from agents.flow.commits.identity import branch_name
from agents.harness.step_context import StepContext
from agents.models import Approval, Task
from agents.queries.targets import target_for


def target_of(step: StepContext) -> Target:
    return target_for(step.task.repository)


def push_url(step: StepContext) -> str:
    """The URL to which the task's branch is pushed. Empty if pushing is off."""
    return target_of(step).push_url() if step.task.repository.push else ""


def unpushed_commits(step: StepContext) -> int:
    """How many commits of the checkout, which origin lacks, the task's push would publish."""
    if (
        not push_url(step)
        or step.task.continues_branch
        or step.task.context.get("starts_at_origin")
    ):
        return 0
    return target_of(step).unpushed_commits(step.task.base_commit)


def acceptable_tips(step: StepContext) -> set[str]:
    """Where the task's branch may stand for the next commit to go on it. "" is no branch."""
    cursor, task = step.cursor, step.task
    is_continued = cursor.branch == task.continues_branch
    if cursor.approved_commit == task.base_commit and not is_continued:
        return {"", *cursor.outdated_tips}
    lagging = task.context.get("outdated_tip", "") if is_continued else ""
    return {"", cursor.approved_commit, lagging, *cursor.outdated_tips}


def first_branch(step: StepContext) -> str:
    """The branch to start on: a follow-up continues its own, and all others get a new one."""
    task, target = step.task, target_of(step)
    if not task.continues_branch or task.forked_from_id:
        return free_branch(step)
    default = target.head_branch() if task.repository.url else target.default_branch
    if task.continues_branch == default:
        raise Fault(f"{default} is the default branch: submit a new task instead.")
    # Our copy of the branch may lag behind origin's. It gives way if nothing is lost by that.
    if tip := target.branch_tip(task.continues_branch):
        ours = Approval.objects.filter(task__repository=task.repository_id, commit=tip)
        is_kept = (ours if task.repository.url else ours.exclude(pushed_to="")).exists()
        if is_kept or target.is_ancestor(tip, task.base_commit):
            task.context["outdated_tip"] = tip
    return task.continues_branch


def usable_branch(step: StepContext) -> str:
    """The task's branch, or a new one if a rewind or a person has left other commits on it."""
    branch = step.cursor.branch
    # Our last commit counts too: the branch may be deleted here, and still hold it at origin.
    ours = step.task.approvals.filter(branch=branch).exclude(commit="")
    last = ours.values_list("commit", flat=True).first() or ""
    if branch and {target_of(step).branch_tip(branch), last} <= acceptable_tips(step):
        return branch
    return free_branch(step)


def free_branch(step: StepContext) -> str:
    """Reserve a branch name that neither the repository, its origin nor another task uses."""
    taken = target_of(step).branch_names(ask_origin=bool(push_url(step)))
    if "feature" in taken:
        raise Fault(
            "git cannot have branches under feature/ beside one named feature: "
            "rename that branch, here and at origin, then resume the task."
        )
    with step.lease.write() as task:
        lock_repository(task.repository_id)
        tasks = Task.objects.filter(repository=task.repository_id)
        taken.update(tasks.exclude(pk=task.pk).values_list("branch", flat=True))
        committed = Approval.objects.filter(task__in=tasks).exclude(commit="")
        taken.update(committed.values_list("branch", flat=True))
        task.branch = branch_name(task.text, task.created.date(), taken)
    return task.branch
