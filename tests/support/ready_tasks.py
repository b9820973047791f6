"""A finished task with its branch on a forge's stand-in, for tests that need no agent."""

from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from agents.models import Approval, Task
from agents.queries.targets import target_for
from tests.support.repositories import git

BRANCH = "feature/subtract"


def commit_on(forge, branch, parent):
    """As someone's push would leave it."""
    identity = ("-c", "user.name=Someone", "-c", "user.email=someone@example.com")
    commit = git(forge.bare, *identity, "commit-tree", "main^{tree}", "-p", parent, "-m", branch)
    git(forge.bare, "branch", "--force", branch, commit.strip())
    return commit.strip()


def make_ready(task, forge, branch=BRANCH, after="main"):
    """Gives it one approved and pushed commit."""
    parent = forge.tip(after)
    commit = commit_on(forge, branch, parent)
    Task.objects.filter(pk=task.pk).update(
        phase=Phase.COMPLETE,
        intent="code",
        branch=branch,
        base_commit=parent,
        base_branch="main",
        stored_cursor=Cursor(StepName.FINISH, parent=commit, branch=branch).dump(),
    )
    approved = {"type": "commit", "state": "approved", "message": f"feat: task {task.pk}"}
    where = {"branch": branch, "parent": parent, "commit": commit, "pushed_to": forge.project_url}
    Approval.objects.create(task=task, summary="It subtracts.", **approved, **where)
    task = Task.objects.get(pk=task.pk)
    target_for(task.repository).path.mkdir(parents=True, exist_ok=True)
    return task
