"""How far a task's base has moved, and who else has committed to its branch."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents.adapters.workspace.ancestry import LoggedCommit, Tips
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed
from agents.faults import RepositoryFault
from agents.flow.table import Intent
from agents.models import Approval, Repository, Task
from agents.queries.targets import target_for

_WATCHED_FOR = timedelta(days=30)


def base_status(task: Task) -> dict[str, Any] | None:
    """As a worker last saw it, so that reading it needs neither git nor the network."""
    if task.intent != Intent.CODE or not task.base_branch:
        return None
    conflicts = task.base_state.get("conflicts", [])
    return {
        "name": task.base_branch,
        "behind": task.base_state.get("behind", 0),
        "conflicts": bool(conflicts),
        "conflicting_files": conflicts,
        "updating": task.is_updating,
    }


def watched_tasks() -> QuerySet[Task]:
    """The tasks whose base the workers keep an eye on."""
    recent = Task.objects.filter(intent=Intent.CODE, updated__gt=timezone.now() - _WATCHED_FOR)
    begun = recent.exclude(base_branch="").exclude(base_commit="")
    return begun.filter(repository__is_throwaway=False)


def tips_of(repository: Repository) -> Tips:
    """Ask where the branches stand. A checkout's origin counts only if tasks push to it."""
    target, listed = target_for(repository), {}
    if repository.url or (repository.push and target.push_url()):
        try:
            listed = target.origin.branches(target.path)
        except GitFailed as failure:
            raise RepositoryFault(
                f"Cannot list the branches of {target.push_url()} ({failure.detail}): "
                f"{target.origin.remedy(failure)}."
            ) from failure
    return Tips(PrivateClone(repository.store_directory), target, listed)


def commits_of_others(repository: Repository, commits: list[LoggedCommit]) -> list[LoggedCommit]:
    """Those of the commits that Daedalus did not make."""
    made = Approval.objects.filter(task__repository=repository, commit__in=[c.id for c in commits])
    ours = set(made.values_list("commit", flat=True))
    return [commit for commit in commits if commit.id not in ours]
