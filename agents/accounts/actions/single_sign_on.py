"""Find or create the user for an identity that the OpenID Connect provider has verified."""

import re
from dataclasses import dataclass
from itertools import count

from django.conf import settings
from django.contrib.auth.models import User

from agents.accounts.actions.users import add_user
from agents.accounts.models import ProviderAccount
from agents.accounts.queries import get_user, people
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.models import Role
from agents.refusals import Conflict, Forbidden
from agents.text.cleaning import storable


@dataclass(frozen=True)
class OidcIdentity:
    issuer: str
    subject: str
    username: str
    verified_email: str  # Empty unless the provider has checked it.
    first_name: str
    last_name: str


def user_for_identity(identity: OidcIdentity) -> User:
    with locked_database():
        user = _connected_user(identity) or _user_with_the_address(identity) or _new_user(identity)
        if not user.is_active:
            raise Forbidden("Your account here is deactivated: ask an admin.")
        connect_account(user, identity)
    return user


def connect_account(user: User, identity: OidcIdentity) -> None:
    with locked_database():
        connected = _connected_user(identity)
        if connected == user:
            return
        if connected or user.provider_accounts.filter(issuer=identity.issuer).exists():
            raise Conflict(
                "One of the two accounts is already connected to another: "
                "ask an admin to remove that connection."
            )
        account = ProviderAccount.objects.create(
            user=user, issuer=identity.issuer, subject=identity.subject
        )
        record_audit(user, "Connected single sign-on", user.username, detail=str(account))


def disconnect_account(admin: User, user_id: int) -> None:
    with locked_database():
        user = get_user(admin, user_id)
        if user.provider_accounts.all().delete()[0]:
            record_audit(admin, "Disconnected single sign-on", user.username)


def _connected_user(identity: OidcIdentity) -> User | None:
    return User.objects.filter(
        provider_accounts__issuer=identity.issuer, provider_accounts__subject=identity.subject
    ).first()


def _user_with_the_address(identity: OidcIdentity) -> User | None:
    if not identity.verified_email:
        return None
    # Compare as bytes, to fold ASCII case only: PostgreSQL would match a dotless i with an i.
    alike = User.objects.filter(email__iexact=identity.verified_email)
    address = storable(identity.verified_email).encode().lower()
    users = [user for user in alike if user.email.encode().lower() == address]
    # A user with a password can enter anyone's address, and so capture its owner's sign-in.
    if len(users) > 1 or any(user.has_usable_password() and user.is_active for user in users):
        raise Conflict(
            "An account here already has your e-mail address: sign in with its password, "
            "then connect single sign-on on the account page."
        )
    return users[0] if users else None


def _new_user(identity: OidcIdentity) -> User:
    if not people().exists():  # A new user would invalidate the link that creates the first admin.
        raise Conflict("There is no admin yet: open the link that Daedalus printed at its start.")
    role = Role[settings.OIDC_DEFAULT_ROLE.upper()]
    user = add_user(_free_name(identity.username), role, None, email=identity.verified_email)
    user.first_name, user.last_name = identity.first_name[:150], identity.last_name[:150]
    user.save(update_fields=["first_name", "last_name"])
    return user


def _free_name(wanted: str) -> str:
    plain = User.normalize_username(wanted).partition("@")[0]
    stem = re.sub(r"[^\w.+-]+", "-", plain)[:100].strip("-") or "user"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
