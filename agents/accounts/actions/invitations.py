"""Links that give a role to whoever opens them first."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.utils import timezone

from agents.accounts.actions.mail import mail_link
from agents.accounts.actions.users import add_user, apply_roles, require_good_password
from agents.accounts.models import Invitation, digest_of
from agents.accounts.queries import invitations_for, may_invite, open_invitation
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.models import Role
from agents.queries.access import get_repository, role_in
from agents.queries.links import page_url
from agents.refusals import Conflict, Forbidden, NotFound, Refusal

DEFAULT_DAYS = 7
MOST_DAYS = 30


@dataclass(frozen=True)
class Invited:
    invitation: Invitation
    link: str  # Available only now: the database keeps a hash.
    emailed: bool


def invite(
    user: User,
    role: Role,
    *,
    repository_id: int | None = None,
    email: str = "",
    expires_days: int = DEFAULT_DAYS,
) -> Invited:
    """Create an invitation to a role in a repository or, without one, a site-wide role."""
    repository = None if repository_id is None else get_repository(user, repository_id)
    if not 1 <= expires_days <= MOST_DAYS:
        raise Refusal(f"An invitation cannot last {expires_days} days: give 1 to {MOST_DAYS}.")
    code = secrets.token_hex(32)
    invitation = Invitation(
        digest=digest_of(code),
        role=role,
        repository=repository,
        email=email,
        invited_by=user,
        expires=timezone.now() + timedelta(days=expires_days),
    )
    if not may_invite(invitation):
        raise Forbidden(
            "You may invite only to a repository that you maintain, with no role above your own: "
            "ask an admin."
        )
    if repository and role == Role.ADMIN:
        raise Refusal("An admin is one everywhere: choose all repositories, or another role.")
    with locked_database():
        invitation.save()
        _audit(user, "Made an invitation", invitation)
    link = page_url("join", code)
    subject = f"{user.username} invites you to Daedalus"
    emailed = mail_link(email, subject, "invitation.txt", invitation=invitation, link=link)
    return Invited(invitation, link, emailed)


def revoke_invitation(user: User, invitation_id: int) -> Invitation:
    with locked_database():
        invitation = invitations_for(user).filter(pk=invitation_id).first()
        if invitation is None:
            raise NotFound(f"There is no invitation #{invitation_id}.")
        if invitation.accepted:
            raise Conflict("That invitation has been accepted: change the user's role instead.")
        if not invitation.revoked:
            invitation.revoked = timezone.now()
            invitation.save(update_fields=["revoked"])
            _audit(user, "Revoked an invitation", invitation)
    return invitation


def join(code: str, name: str, password: str, *, email: str = "") -> User:
    """Accept an invitation by creating an account."""
    require_good_password(password)
    hashed = make_password(password)  # Slow, so outside the transaction.
    with locked_database():
        invitation = open_invitation(code)
        user = add_user(name, Role.NONE, None, email=email, by=invitation.invited_by)
        user.password = hashed
        user.save(update_fields=["password"])
        _grant(invitation, user)
    return user


def accept_invitation(user: User, code: str) -> None:
    """Accept an invitation with an existing account. This never lowers a role."""
    with locked_database():
        invitation = open_invitation(code)
        if role_in(user, invitation.repository) >= invitation.role:
            raise Conflict("You already have this role or a higher one, so the link stays unused.")
        _grant(invitation, user)


def _grant(invitation: Invitation, user: User) -> None:
    if invitation.role == Role.ADMIN:
        user.is_superuser = True
        user.save(update_fields=["is_superuser"])
    else:
        role = {"role": invitation.role}
        user.memberships.update_or_create(repository=invitation.repository, defaults=role)
    invitation.accepted = timezone.now()
    invitation.save(update_fields=["accepted"])
    _audit(user, "Accepted an invitation", invitation)
    apply_roles()


def _audit(user: User, action: str, invitation: Invitation) -> None:
    subject = f"#{invitation.pk} from {invitation.invited_by}: {invitation}"
    record_audit(user, action, subject, repository=invitation.repository)
