"""The task list, and what in it needs a person."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Case, Count, Max, OuterRef, Q, QuerySet, Subquery, Sum, When

from agents.flow.table import RUNNING, WAITING, Phase
from agents.models import Approval, Repository, Task
from agents.queries.access import controlled_tasks, repositories_for, role_fingerprint, tasks_for
from agents.queries.deciding import without_second_person
from agents.queries.second_person import barred_approvals

NEEDS_YOU, UNDER_WAY, ENDED = range(3)
MOST_SEARCH_WORDS = 10

STATES = {
    "needs_you": ("Needs you", Q(urgency=NEEDS_YOU)),
    "running": ("Running", Q(phase__in=RUNNING)),
    "waiting": ("Waiting for anyone", Q(phase__in=WAITING)),
    "complete": ("Complete", Q(phase=Phase.COMPLETE)),
    "stopped": ("Stopped", Q(phase=Phase.STOPPED)),
    "failed": ("Failed", Q(phase=Phase.FAILED)),
}


def tasks_needing(user: User) -> QuerySet[Task]:
    """The tasks with an approval that the user may give, or with their own question or failure.

    An approval that nobody may give needs all who direct its task, or it would wait unseen.
    """
    gates = Approval.objects.filter(state=Approval.State.PENDING, task__isnull=False)
    approvable = gates
    if barred := barred_approvals(user, gates):
        tasks = gates.filter(pk__in=barred).values("task")
        stuck = without_second_person(controlled_tasks(user).filter(pk__in=tasks))
        approvable = gates.filter(~Q(pk__in=barred) | Q(task__in=stuck))
    return controlled_tasks(user).filter(
        Q(pk__in=approvable.values("task")) | Q(phase__in=[Phase.WAITING_FOR_INPUT, Phase.FAILED]),
        phase__in=[*RUNNING, *WAITING, Phase.FAILED],  # On its own, so that an index is used.
    )


def tasks_by_urgency(
    user: User, *, search: str = "", repo: str = "", state: str = "", mine: bool = False
) -> QuerySet[Task]:
    """The user's tasks, each with an `urgency`: it needs this user, is under way, or has ended."""
    # By their keys alone, so that sorting reads an index and not every task.
    under_way = Task.objects.filter(phase__in=[*RUNNING, *WAITING])
    urgency = Case(
        When(pk__in=tasks_needing(user).values("pk"), then=NEEDS_YOU),
        When(pk__in=under_way.values("pk"), then=UNDER_WAY),
        default=ENDED,
    )
    conditions = [_mentions(word) for word in search.split()[:MOST_SEARCH_WORDS]]
    if repo:
        conditions.append(Q(repository__name=repo))
    if state:
        conditions.append(STATES[state][1])
    if mine:
        conditions.append(Q(submitter=user))
    tasks = tasks_for(user).annotate(urgency=urgency)
    return tasks.filter(*conditions).order_by("urgency", "-id")


def note_waiting_changes(tasks: Collection[Task]) -> None:
    """Give each task the number `changes_waiting`. It takes one query."""
    waiting = Approval.objects.filter(
        task__in=[task.pk for task in tasks],
        type=Approval.Type.COMMIT,
        state__in=Approval.UNDECIDED,
    )
    counts = Counter(waiting.values_list("task", flat=True))
    for task in tasks:
        vars(task)["changes_waiting"] = counts[task.pk]


def last_change(user: User) -> str | None:
    """When any task that the user may see last changed."""
    changes = Task.objects.filter(repository=OuterRef("pk")).order_by("-updated").values("updated")
    latest = repositories_for(user).aggregate(latest=Max(Subquery(changes[:1])))["latest"]
    return latest.isoformat() if latest else None


def changes_since(time: datetime) -> set[tuple[int, datetime]]:
    """Recent changes to anyone's tasks. Naming the repositories lets the query use their index."""
    changed = Task.objects.filter(repository__in=Repository.objects.all(), updated__gte=time)
    return set(changed.order_by().values_list("pk", "updated"))


def needs_stamp() -> object:
    """A fingerprint: while it and the roles stay the same, so does everyone's `tasks_needing`."""
    needy = Task.objects.filter(phase__in=[*WAITING, Phase.FAILED])
    policies = list(
        Repository.objects.real()
        .order_by("pk")
        .values_list("second_person_always", "second_person_triggers", "second_person_paths")
    )
    gates = Approval.objects.filter(state=Approval.State.PENDING)  # Also of tasks that work ahead.
    return (
        needy.aggregate(Count("pk"), Sum("pk"), Max("updated")),
        gates.aggregate(Count("pk"), Sum("pk")),
        policies,
        # Whether anybody can be the second person depends on other people's roles.
        any(map(any, policies)) and role_fingerprint(User.objects.values_list("pk", flat=True)),
    )


def _mentions(word: str) -> Q:
    number = word.removeprefix("#")
    is_number = number.isascii() and number.isdecimal() and len(number) < 10
    if is_number and word.startswith("#"):
        return Q(pk=int(number))
    found = Q(text__icontains=word) | Q(issue_title__icontains=word) | Q(branch__icontains=word)
    found |= Q(submitter__username__iexact=word)
    return found | Q(pk=int(number)) if is_number else found
