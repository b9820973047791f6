"""Who may see a suite, and how far its mining has come."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet

from agents.models import Repository, Role
from agents.queries.access import repositories_for
from agents.refusals import NotFound
from research.models import Suite


def minable_repositories(user: User) -> QuerySet[Repository]:
    return repositories_for(user, Role.MAINTAINER).filter(is_sample=False)


def suites_for(user: User) -> QuerySet[Suite]:
    """The suites of the repositories that the user maintains, each with its count `kept`."""
    suites = Suite.objects.filter(repository__in=repositories_for(user, Role.MAINTAINER))
    kept = Count("searched", filter=Q(searched__dropped=""))
    return suites.select_related("repository", "author").annotate(kept=kept).order_by("-id")


def get_suite(user: User, suite_id: int) -> Suite:
    if suite := suites_for(user).filter(pk=suite_id).first():
        return suite
    raise NotFound(f"There is no suite {suite_id} in a repository that you maintain.")


@dataclass(frozen=True)
class Progress:
    searched: int
    tried: int
    drops: list[tuple[str, int]]  # Each reason with its count, the commonest first.


def progress_of(suite: Suite) -> Progress:
    dropped = suite.searched.exclude(dropped="").values_list("dropped")
    return Progress(
        suite.searched.count(),
        suite.searched.filter(was_tried=True).count(),
        list(dropped.annotate(count=Count("pk")).order_by("-count", "dropped")),
    )
