"""Users, their tokens, and the link that creates the first admin."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import transaction
from knox.models import AuthToken

from agents.journal.audit import record_audit
from agents.models import Membership, Role
from agents.refusals import Conflict, NotFound, Refusal

_LINK_SALT = "daedalus.first-admin"
_LINK_LIFETIME = timedelta(days=1)


def add_user(name: str, role: Role, password: str | None, *, email: str = "") -> User:
    """With no password, the user can sign in by token only."""
    user = User(
        username=User.normalize_username(name.strip()),
        email=email,
        is_superuser=role == Role.ADMIN,
        is_staff=role >= Role.MAINTAINER,
    )
    user.set_password(password)
    with transaction.atomic():
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict(f"A user named {user.username} already exists: choose another name.")
        try:
            user.full_clean()
        except ValidationError as error:
            raise Refusal(" ".join(error.messages)) from error
        user.save()
        if role != Role.ADMIN:
            Membership.objects.create(user=user, role=role)
        record_audit(None, "Added a user", f"{user.username}, as {role.label.lower()}")
    return user


def find_user(name: str) -> User:
    if user := User.objects.filter(username=name, is_active=True).first():
        return user
    raise NotFound(f"There is no user named {name}: create one with 'daedalus user add {name}'.")


def create_token(user: User) -> str:
    """The token in clear, this once. Only its hash is stored."""
    with transaction.atomic():
        record_audit(None, "Made a token", f"For {user.username}")
        return AuthToken.objects.create(user)[1]


def first_admin_code() -> str | None:
    """The secret part of the first-run link, for as long as there is no user."""
    return None if User.objects.exists() else signing.dumps("admin", salt=_LINK_SALT)


def first_admin_code_is_valid(code: str) -> bool:
    try:
        signing.loads(code, salt=_LINK_SALT, max_age=_LINK_LIFETIME)
    except signing.BadSignature:
        return False
    return not User.objects.exists()


def create_first_admin(code: str, name: str, password: str, *, email: str = "") -> User:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from error
    with transaction.atomic():
        if not first_admin_code_is_valid(code):
            raise NotFound("This link has been used or has expired: sign in, or restart Daedalus.")
        return add_user(name, Role.ADMIN, password, email=email)
