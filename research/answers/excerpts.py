"""A part of one file at a research task's commit, for a person who may read it."""

import re
from dataclasses import dataclass, field

from django.contrib.auth.models import User

from agents.adapters.files.display import WIDEST_LINE, excerpt
from agents.adapters.workspace.git import GitFailed
from agents.known_secrets import known_secrets
from agents.models import Role, Task
from agents.queries.access import role_in
from agents.refusals import NotFound, Refusal
from agents.text.cleaning import storable
from research.answers.source import NoSuchFile, Unreadable, source_of
from research.answers.thread import get_research_task, thread_of

PAGE_LINES = 1500
_LINES_BEFORE = 100
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


@dataclass(frozen=True)
class Excerpt:
    task: Task
    path: str
    marked: range
    start: int = 1
    lines: list[str] = field(default_factory=list)
    total: int = 0
    problem: str = ""  # Why no line can be shown.

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1


def excerpt_of(user: User, task_id: int, path: str, lines: str = "", start: str = "") -> Excerpt:
    """A page of the file: from `start`, or else one that holds the beginning of `lines`."""
    task = get_research_task(user, task_id)
    marked, first = _range(lines, "lines"), _range(start, "start").start
    if not task.base_commit or not _may_read(user, task, path):
        raise _not_found(task)
    try:
        text = source_of(task).lines(path)
    except NoSuchFile:
        raise _not_found(task) from None
    except Unreadable as why:
        return Excerpt(task, path, marked, problem=f"This {why}, so it is not shown.")
    except GitFailed as failure:
        raise NotFound(
            f"The server's copy of {task.repository.name} cannot be read ({failure.detail}): "
            f"look at commit {task.base_commit[:12]} in your own clone."
        ) from failure
    if not first and marked.stop > PAGE_LINES:
        first = marked.start - _LINES_BEFORE
    first = max(1, min(first, len(text)))
    # Masked before long lines are cut, which could halve a secret.
    page = known_secrets().masked(storable("\n".join(text[first - 1 : first - 1 + PAGE_LINES])))
    shown = [excerpt(line, 0, WIDEST_LINE) for line in page.split("\n")] if text else []
    return Excerpt(task, path, marked, first, shown, len(text))


def _may_read(user: User, task: Task, path: str) -> bool:
    """Whether the user may read the file: developers any, viewers only those validly cited."""
    if role_in(user, task.repository) >= Role.DEVELOPER:
        return True
    cited = (each for answer in thread_of(task).answers for each in answer.citations)
    return any(each.path == path and not each.problem for each in cited)


def _range(written: str, name: str) -> range:
    if not written:
        return range(0)
    if not (found := _RANGE.fullmatch(written)):
        raise Refusal(f"`{name}` cannot be read: give a line's number, or a range such as 12-30.")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _not_found(task: Task) -> NotFound:
    return NotFound(f"Task #{task.pk} has no such file: follow a citation in one of its answers.")
