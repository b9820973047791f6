"""Where a task's commits go."""

from agents.faults import Fault
from agents.harness.run import Run
from agents.journal.locks import lock_repository
from agents.models import Approval, Task
from agents.queries.targets import target_for
from agents.rules.commits import branch_name
from agents.workspace.target import Target


def target_of(run: Run) -> Target:
    return target_for(run.task.repository)


def push_url(run: Run) -> str:
    """Empty if nothing is to be pushed."""
    return target_of(run).push_url() if run.task.repository.push else ""


def unpushed_commits(run: Run) -> int:
    """How many commits of the checkout, which origin lacks, the task's push would publish."""
    if not push_url(run) or run.task.continues_branch:
        return 0
    return target_of(run).unpushed_commits(run.task.base_commit)


def acceptable_tips(run: Run) -> set[str]:
    """Where the task's branch may stand for the next commit to go on it. "" is no branch."""
    if run.cursor.parent != run.task.base_commit:
        return {"", run.cursor.parent}
    if run.cursor.branch == run.task.continues_branch:
        return {"", run.cursor.parent, run.task.context.get("outdated_tip", "")}
    return {""}


def first_branch(run: Run) -> str:
    """A follow-up's is the one that it continues. A fork of one leaves that to its source."""
    task, target = run.task, target_of(run)
    if not task.continues_branch or task.forked_from_id:
        return free_branch(run)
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


def usable_branch(run: Run) -> str:
    """The task's branch, unless a rewind or a person has left other commits on it."""
    branch = run.cursor.branch
    # Our last commit counts too: the branch may be deleted here, and still hold it at origin.
    ours = run.task.approvals.filter(branch=branch).exclude(commit="")
    last = ours.values_list("commit", flat=True).first() or ""
    if branch and {target_of(run).branch_tip(branch), last} <= acceptable_tips(run):
        return branch
    return free_branch(run)


def free_branch(run: Run) -> str:
    """A name that neither the repository, its origin nor another task uses. It is then reserved."""
    taken = target_of(run).branch_names(ask_origin=bool(push_url(run)))
    if "feature" in taken:
        raise Fault(
            "git cannot have branches under feature/ beside one named feature: "
            "rename that branch, here and at origin, then resume the task."
        )
    with run.lease.write() as task:
        lock_repository(task.repository_id)
        tasks = Task.objects.filter(repository=task.repository_id)
        taken.update(tasks.exclude(pk=task.pk).values_list("branch", flat=True))
        committed = Approval.objects.filter(task__in=tasks).exclude(commit="")
        taken.update(committed.values_list("branch", flat=True))
        task.branch = branch_name(task.text, task.created.date(), taken)
    return task.branch
