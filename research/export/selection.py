"""Which tasks an export holds."""

from collections.abc import Iterator
from datetime import date

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from agents.models import Repository, Task
from agents.queries.access import readable_repositories
from agents.refusals import NotFound

_BATCH = 200


def chosen_tasks(user: User | None, repo: str = "", since: date | None = None) -> QuerySet[Task]:
    """The chosen tasks that the user may see. No user means the server's operator."""
    repositories = readable_repositories(user) if user else Repository.objects.all()
    if repo := repo.strip():
        if not (named := repositories.filter(name__iexact=repo).first()):
            raise NotFound(f"There is no repository {repo}: give its name as the task list has it.")
        repositories = repositories.filter(Q(pk=named.pk) | Q(copy_of=named))
    tasks = Task.objects.filter(repository__in=repositories, is_demo=False)
    tasks = tasks.filter(created__date__gte=since) if since else tasks
    return tasks.select_related("repository").defer("context").order_by("pk")


def families(tasks: QuerySet[Task]) -> Iterator[list[Task]]:
    """Each task once, together with those that share history with it through forks."""
    after = 0
    # In batches, and no open cursor: a long read would keep SQLite's log from being emptied.
    while batch := list(tasks.filter(pk__gt=after)[:_BATCH]):
        after = batch[-1].pk
        sources = Task.objects.filter(forked_from__in=[task.pk for task in batch])
        forked = set(sources.values_list("forked_from", flat=True))
        for task in batch:
            if not (task.forked_from_id or task.pk in forked):
                yield [task]
            elif (family := tasks.filter(pk__in=_relatives(task))).first() == task:
                yield list(family)


def _relatives(task: Task) -> list[int]:
    while task.forked_from:
        task = task.forked_from
    found, generation = [], [task.pk]
    while generation:
        found += generation
        generation = list(
            Task.objects.filter(forked_from__in=generation).values_list("pk", flat=True)
        )
    return found
