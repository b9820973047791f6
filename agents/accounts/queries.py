"""Whose accounts, tokens and invitations a user may see."""

from django.contrib.auth.models import User
from django.db.models import Case, OuterRef, Prefetch, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from agents.accounts.models import ApiToken, Credentials, Invitation
from agents.models import Membership, Role
from agents.queries.access import member_has_role, repositories_for, role_in
from agents.refusals import NotFound

# The user who submits evaluation tasks. It is inactive, and no person can take this name.
EVALUATOR = "(evaluations)"


def people() -> QuerySet[User]:
    return User.objects.exclude(username=EVALUATOR)


def users_with_roles() -> QuerySet[User]:
    role = Membership.objects.filter(user=OuterRef("pk"), repository=None).values("role")
    return people().annotate(membership_role=Coalesce(Subquery(role), 0)).order_by("username")


def site_wide_role(user: User) -> Role:
    """Return the site-wide role of a user from `users_with_roles`, even an inactive one."""
    return Role(Role.ADMIN if user.is_superuser else vars(user)["membership_role"])


def users_for(user: User) -> QuerySet[User]:
    return users_with_roles() if user.is_superuser else users_with_roles().none()


def repository_roles() -> Prefetch:
    """Gives each user `repository_roles`: the memberships that replace their site-wide role."""
    own = Membership.objects.exclude(repository=None).select_related("repository")
    return Prefetch("memberships", own.order_by("repository__name"), to_attr="repository_roles")


def get_user(user: User, user_id: int) -> User:
    if found := users_for(user).filter(pk=user_id).first():
        return found
    raise NotFound(f"There is no user #{user_id}.")


def tokens_for(user: User) -> QuerySet[ApiToken]:
    tokens = ApiToken.objects.select_related("user")
    return tokens if user.is_superuser else tokens.filter(user=user)


def invitations_for(user: User) -> Credentials:
    """Each has `is_backed`, which is `may_invite` without a query for each."""
    maintains = member_has_role(OuterRef("invited_by"), Role.MAINTAINER, OuterRef("repository"))
    has_role = Q(invited_by__is_superuser=True) | (Q(repository__isnull=False) & maintains)
    invitations = Invitation.objects.select_related("repository", "invited_by").annotate(
        is_backed=Case(When(has_role, invited_by__is_active=True, then=True), default=False)
    )
    if user.is_superuser:
        return invitations
    return invitations.filter(repository__in=repositories_for(user, Role.MAINTAINER))


def may_invite(invitation: Invitation) -> bool:
    """Whether the inviter may give this role. Checked again when the invitation is accepted."""
    least = Role.MAINTAINER if invitation.repository else Role.ADMIN
    return role_in(invitation.invited_by, invitation.repository) >= max(least, invitation.role)


def open_invitation(code: str) -> Invitation:
    invitation = Invitation.objects.opened_by(code).filter(accepted=None).first()
    if invitation is None or not may_invite(invitation):
        raise NotFound(
            "This invitation has been used, has expired or was revoked: ask for another."
        )
    return invitation
