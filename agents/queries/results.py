"""Where a finished task's branch is, and the git command that gets it."""

from shlex import quote
from typing import NamedTuple

from agents.adapters.workspace.clone import PrivateClone
from agents.models import Approval, Task


class Result(NamedTuple):
    repository: str  # A URL, or a folder on the server.
    where: str  # Where to run the command, as the start of a sentence.
    command: str

    def __str__(self) -> str:
        return f"{self.where}, run:\n{self.command}"


def result_of(task: Task) -> Result | None:
    if not task.is_ready_for_pr:
        return None
    repository, branch = task.repository, quote(task.branch)
    may_have_it = task.continues_branch == task.branch  # From an earlier task of the thread.
    if url := _pushed_to(task):
        command = f"git fetch origin && git switch {branch}"
        command += f" && git pull --ff-only origin {branch}" * may_have_it
        return Result(url, f"In a clone of {url}", command)
    if not repository.url and (repository.checkout / ".git").exists():
        place = str(repository.checkout)
        return Result(
            place, f"It is in {place}. On the server", f"git -C {quote(place)} switch {branch}"
        )
    own = PrivateClone(repository.store_directory).changes
    place = str(own if repository.url else repository.checkout)
    # git fetches into no branch that is checked out.
    command = "git switch --detach && " * may_have_it
    command += f"git fetch {quote(place)} {branch}:{branch} && git switch {branch}"
    return Result(place, f"It is only in {place}. In a clone on the server", command)


def _pushed_to(task: Task) -> str:
    """A fork's last commit may have been approved in the task that it came from."""
    ours = Approval.objects.filter(task__repository=task.repository_id, commit=task.cursor.parent)
    pushed, announced = ours.values_list("pushed_to", "push_url").first() or ("", "")
    return pushed or (announced if task.repository.push else "")
