"""Who may see and do what. Pages, admin, API and WebSocket all ask here."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from agents.models import Approval, AuditRecord, Membership, Repository, Role, Task
from agents.queries.second_person import barred_approvals
from agents.refusals import Forbidden, NotFound


def role_in(user: User, repository: Repository | None) -> Role:
    """The user's role there, or with None their site-wide role."""
    if not user.is_active:
        return Role.NONE
    if user.is_superuser:
        return Role.ADMIN
    memberships = Membership.objects.filter(user=user)
    roles: dict[int | None, int] = dict(memberships.values_list("repository_id", "role"))
    site_wide = roles.get(None, Role.NONE)
    return Role(roles.get(repository.pk, site_wide) if repository else site_wide)


def repositories_for(user: User, at_least: Role = Role.VIEWER) -> QuerySet[Repository]:
    if not user.is_active:
        return Repository.objects.none()
    if user.is_superuser:
        return Repository.objects.all()
    own = Membership.objects.filter(user=user, repository__isnull=False).values("repository")
    if role_in(user, None) >= at_least:
        return Repository.objects.exclude(pk__in=own.filter(role__lt=at_least))
    return Repository.objects.filter(pk__in=own.filter(role__gte=at_least))


def tasks_for(user: User) -> QuerySet[Task]:
    return _tasks(Q(repository__in=repositories_for(user)))


def _tasks(condition: Q) -> QuerySet[Task]:
    return Task.objects.filter(condition).select_related("repository", "submitter").defer("context")


def controlled_tasks(user: User) -> QuerySet[Task]:
    """Those that the user may stop, resume, steer and decide on."""
    return _tasks(
        Q(repository__in=repositories_for(user, Role.MAINTAINER))
        | Q(repository__in=repositories_for(user, Role.DEVELOPER), submitter=user)
    )


def approvals_for(user: User) -> QuerySet[Approval]:
    return Approval.objects.filter(task__repository__in=repositories_for(user)).select_related(
        "task__repository"
    )


def approvals_to_decide(user: User) -> QuerySet[Approval]:
    """Those that the user may at least send back or reject."""
    pending = Approval.objects.filter(state=Approval.State.PENDING, task__in=controlled_tasks(user))
    return pending.select_related("task__repository")


def approvals_awaiting(user: User) -> QuerySet[Approval]:
    """Those that the user may approve."""
    pending = approvals_to_decide(user)
    return pending.exclude(pk__in=barred_approvals(user, pending))


def memberships_for(user: User) -> QuerySet[Membership]:
    """The user's own roles, and those that they may change."""
    memberships = Membership.objects.select_related("user", "repository")
    if role_in(user, None) == Role.ADMIN:
        return memberships
    return memberships.filter(
        Q(repository__in=repositories_for(user, Role.MAINTAINER))
        | Q(user=user, repository__in=repositories_for(user))
        | Q(user=user, repository=None)
    )


def audit_trail_for(user: User) -> QuerySet[AuditRecord]:
    """Records that concern no repository are for admins."""
    if role_in(user, None) == Role.ADMIN:
        return AuditRecord.objects.all()
    return AuditRecord.objects.filter(repository__in=repositories_for(user))


def may_control(user: User, task: Task) -> bool:
    return controlled_tasks(user).filter(pk=task.pk).exists()


def get_task(user: User, task_id: int) -> Task:
    task = tasks_for(user).filter(pk=task_id).first()
    if task is None:
        raise NotFound(f"There is no task #{task_id}.")
    return task


def require_control(user: User, task_id: int) -> None:
    if not may_control(user, get_task(user, task_id)):
        raise Forbidden(
            f"Only its submitter or a maintainer may direct task #{task_id}: ask one of them."
        )


def require_maintainer(user: User, repository: Repository) -> None:
    if role_in(user, repository) < Role.MAINTAINER:
        raise Forbidden(f"Only a maintainer of {repository} may change it: ask one.")


def require_admin(user: User) -> None:
    if role_in(user, None) < Role.ADMIN:
        raise Forbidden("Only an admin may change the installation: ask one.")
