"""Giving people roles."""

from django.contrib.auth.models import User

from agents.accounts.actions.users import apply_roles
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.models import Membership, Repository, Role
from agents.queries.access import require_admin, require_maintainer
from agents.refusals import Refusal


@locked_database()
def set_role(user: User, member: User, repository: Repository | None, role: Role) -> Membership:
    """Give a role in a repository. With None, it applies wherever the member has no other."""
    require_role_giver(user, repository)
    if role == Role.ADMIN:
        raise Refusal("An admin is one everywhere, which is set on the user: choose another role.")
    membership, is_new = member.memberships.get_or_create(
        repository=repository, defaults={"role": role}
    )
    if is_new or membership.role != role:
        membership.role = role
        membership.save(update_fields=["role"])
        record_audit(user, "Gave a role", str(membership), repository=repository)
    apply_roles()
    return membership


@locked_database()
def remove_role(user: User, membership: Membership) -> None:
    """Remove a role. The member's site-wide role then applies, even if it is higher."""
    require_role_giver(user, membership.repository)
    record_audit(user, "Removed a role", str(membership), repository=membership.repository)
    Membership.objects.filter(pk=membership.pk).delete()
    apply_roles()


def require_role_giver(user: User, repository: Repository | None) -> None:
    if repository is None:
        require_admin(user)
    else:
        require_maintainer(user, repository)
