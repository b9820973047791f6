"""Who may see and do what. Pages, admin, API and WebSocket all ask here."""

from collections import defaultdict
from collections.abc import Collection, Hashable

from django.contrib.auth.models import User
from django.db.models import Exists, F, IntegerField, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThanOrEqual

from agents import hooks
from agents.log_context import name_task
from agents.models import Approval, AuditRecord, Membership, Repository, Role, Task
from agents.queries.second_person import barred_approvals
from agents.refusals import Forbidden, NotFound


def role_in(user: User, repository: Repository | None) -> Role:
    """The user's role in a repository or, given None, their site-wide role."""
    if not user.is_active:
        return Role.NONE
    if repository and not repository.policy.is_directed_by_people:  # Nobody steers a measurement.
        return min(role_in(user, repository.copy_of), Role.VIEWER)
    if user.is_superuser:
        return Role.ADMIN
    memberships = Membership.objects.filter(user=user)
    roles: dict[int | None, int] = dict(memberships.values_list("repository_id", "role"))
    site_wide = roles.get(None, Role.NONE)
    return Role(roles.get(repository.pk, site_wide) if repository else site_wide)


def role_fingerprint(user_ids: Collection[int]) -> dict[int, Hashable]:
    """All that `role_in` reads of each user. Open sockets check access again when it changes."""
    columns = ("is_active", "is_superuser", "memberships__repository", "memberships__role")
    grounds = defaultdict(set)
    for row in User.objects.filter(pk__in=user_ids).values_list("pk", *columns):
        grounds[row[0]].add(row[1:])
    return {user_id: frozenset(rows) for user_id, rows in grounds.items()}


def repositories_for(user: User, at_least: Role = Role.VIEWER) -> QuerySet[Repository]:
    """The repositories that the user may see, without the throw-away clones of evaluations."""
    return Repository.objects.real().filter(_has_role(user, at_least, "pk"))


def get_repository(user: User, repository_id: int) -> Repository:
    if repository := repositories_for(user).filter(pk=repository_id).first():
        return repository
    raise NotFound(f"There is no repository {repository_id}.")


def _has_role(user: User, at_least: Role, repository: str) -> Q:
    """`role_in` as a condition on the column `repository`. Every page builds several of these."""
    if not user.is_active:
        return Q(pk__in=[])
    if user.is_superuser:
        return Q(pk__isnull=False)
    return member_has_role(user, at_least, OuterRef(repository))


def member_has_role(user: User | OuterRef, at_least: Role, repository: int | OuterRef) -> Q:
    """Whether the user's memberships give that role there. It ignores admins and deactivation."""
    own_first = Membership.objects.filter(
        Q(repository=repository) | Q(repository=None), user=user
    ).order_by(F("repository_id").asc(nulls_last=True))
    return Q(GreaterThanOrEqual(Subquery(own_first.values("role")[:1]), at_least.value))


def maintainers_of(repository_id: int) -> QuerySet[User]:
    """The active users who are maintainers there, or admins."""
    maintains = member_has_role(OuterRef("pk"), Role.MAINTAINER, repository_id)
    return User.objects.filter(Q(is_superuser=True) | maintains, is_active=True).order_by("pk")


def readable_repositories(user: User) -> QuerySet[Repository]:
    """`repositories_for` plus throw-away clones, whose tasks are in no list but can be opened."""
    real = repositories_for(user)
    readable = Q(pk__in=real) | Q(is_throwaway=True, copy_of__in=real)
    if role_in(user, None) >= Role.VIEWER:
        readable |= Q(is_throwaway=True, copy_of=None)
    return Repository.objects.filter(readable)


def readable_tasks(user: User) -> QuerySet[Task]:
    return _tasks(Q(repository__in=readable_repositories(user)))


def tasks_for(user: User) -> QuerySet[Task]:
    return _tasks(Q(repository__in=repositories_for(user)))


def _tasks(condition: Q) -> QuerySet[Task]:
    return Task.objects.filter(condition).select_related("repository", "submitter").defer("context")


def controlled_tasks(user: User) -> QuerySet[Task]:
    """The tasks that the user may stop, resume, steer and decide on."""
    own = Q(submitter=user) & _has_role(user, Role.DEVELOPER, "repository")
    maintained = _has_role(user, Role.MAINTAINER, "repository")
    return _tasks((own | maintained) & Q(repository__is_throwaway=False))


def approvals_for(user: User) -> QuerySet[Approval]:
    return _approvals(repositories_for(user))


def readable_approvals(user: User) -> QuerySet[Approval]:
    return _approvals(readable_repositories(user))


def _approvals(repositories: QuerySet[Repository]) -> QuerySet[Approval]:
    """Approvals of every kind, each annotated with `in_repository` and `repository_name`."""
    kinds = list(hooks.approval_kinds)
    homes = ["task__repository", *(f"{kind.subject}__{kind.repository}" for kind in kinds)]
    # Coalesce needs two expressions, even if no feature adds a kind.
    approvals = Approval.objects.annotate(
        in_repository=Coalesce(*homes, None, output_field=IntegerField()),
        repository_name=Coalesce(*(f"{home}__name" for home in homes), None),
    )
    return approvals.filter(in_repository__in=repositories.values("pk")).select_related(
        *homes, *(f"{kind.subject}__task" for kind in kinds)
    )


def approvals_to_decide(user: User) -> QuerySet[Approval]:
    """The gates of tasks that the user may at least send back or reject."""
    is_controlled = Exists(controlled_tasks(user).filter(pk=OuterRef("task")))
    pending = Approval.objects.filter(is_controlled, state=Approval.State.PENDING)
    return pending.select_related("task__repository")


def approvals_awaiting(user: User) -> QuerySet[Approval]:
    """The pending approvals that the user may approve."""
    pending = approvals_to_decide(user)
    return pending.exclude(pk__in=barred_approvals(user, pending))


def memberships_for(user: User) -> QuerySet[Membership]:
    """The user's own memberships, and those that they may change."""
    memberships = Membership.objects.select_related("user", "repository")
    if role_in(user, None) == Role.ADMIN:
        return memberships
    return memberships.filter(
        Q(repository__in=repositories_for(user, Role.MAINTAINER))
        | Q(user=user, repository__in=repositories_for(user))
        | Q(user=user, repository=None)
    )


def audit_trail_for(user: User) -> QuerySet[AuditRecord]:
    """The audit records that the user may see. Those without a repository are for admins."""
    if role_in(user, None) == Role.ADMIN:
        return AuditRecord.objects.all()
    return AuditRecord.objects.filter(repository__in=repositories_for(user))


def may_control(user: User, task: Task) -> bool:
    return controlled_tasks(user).filter(pk=task.pk).exists()


def get_task(user: User, task_id: int) -> Task:
    # As `readable_tasks`, whose subqueries take longer to build than the rest of a status reply.
    task = _tasks(Q(pk=task_id)).first()
    if task is None or role_in(user, task.repository) < Role.VIEWER:
        raise NotFound(f"There is no task #{task_id}.")
    name_task(task.pk)
    return task


def name_task_of(row: object) -> None:
    """Name in the log the task that the API or the admin has looked up, or a row's task."""
    name_task(row.pk if isinstance(row, Task) else getattr(row, "task_id", None))


def require_control(user: User, task_id: int) -> None:
    task = get_task(user, task_id)
    if not task.repository.policy.is_directed_by_people:
        raise Forbidden(
            f"Task #{task_id} is part of an evaluation, which nobody may direct: "
            "stop or resume its run instead."
        )
    if not may_control(user, task):
        raise Forbidden(
            f"Only its submitter or a maintainer may direct task #{task_id}: ask one of them."
        )


def require_maintainer(user: User, repository: Repository) -> None:
    if role_in(user, repository) < Role.MAINTAINER:
        raise Forbidden(f"Only a maintainer of {repository} may change it: ask one.")


def require_admin(user: User) -> None:
    if role_in(user, None) < Role.ADMIN:
        raise Forbidden("Only an admin may change the installation: ask one.")


def require_overseer(user: User) -> None:
    """Guard the workers' page and the metrics, which span all repositories and name hosts."""
    if role_in(user, None) < Role.ADMIN:
        raise Forbidden("Only an admin may see the workers and the metrics: ask one.")
