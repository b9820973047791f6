"""Users, their access, and the link that creates the first admin."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import Model, Q

from agents import hooks
from agents.accounts.actions.sockets import recheck_sockets
from agents.accounts.queries import get_user, people, site_wide_role, users_with_roles
from agents.engine.history.audit import record_audit
from agents.engine.history.events import record_event
from agents.engine.history.people import stop_as
from agents.engine.locks import locked_database, locked_task
from agents.flow.table import RUNNING
from agents.models import Event, Membership, Role
from agents.refusals import Conflict, NotFound, Refusal

_LINK_SALT = "daedalus.first-admin"
_LINK_LIFETIME = timedelta(days=1)


def add_user(
    name: str, role: Role, password: str | None, *, email: str = "", by: User | None = None
) -> User:
    """Create a user. Without a password, they can use only tokens or single sign-on."""
    user = User(
        username=User.normalize_username(name.strip()),
        email=email,
        is_superuser=role == Role.ADMIN,
        is_staff=role >= Role.MAINTAINER,
    )
    user.set_password(password)
    with locked_database():
        require_free_name(user.username)
        save_valid(user)
        if role != Role.ADMIN:
            Membership.objects.create(user=user, role=role)
        record_audit(by, "Added a user", f"{user.username}, as {role.label.lower()}")
    return user


def require_free_name(name: str, *, besides: User | None = None) -> None:
    """Refuse a name that is taken, ignoring case: lookalikes would mislead in the audit trail."""
    others = User.objects.exclude(pk=besides.pk) if besides else User.objects.all()
    if others.filter(username__iexact=name).exists():
        raise Conflict(f"A user named {name} already exists: choose another name.")


def find_user(name: str) -> User:
    if user := User.objects.filter(username=name, is_active=True).first():
        return user
    raise NotFound(f"There is no user named {name}: create one with 'daedalus user add {name}'.")


def change_access(
    admin: User, user_id: int, *, role: Role | None = None, is_active: bool | None = None
) -> User:
    """Set a user's site-wide role, or whether their account is active."""
    with locked_database():
        user = get_user(admin, user_id)
        role = site_wide_role(user) if role is None else role
        user.is_superuser = role == Role.ADMIN
        was_active = user.is_active
        user.is_active = was_active if is_active is None else is_active
        require_an_admin_left(user)
        user.save(update_fields=["is_superuser", "is_active"])
        if role != Role.ADMIN:
            user.memberships.update_or_create(repository=None, defaults={"role": role})
        detail = f"role: {role.label.lower()}\nis_active: {user.is_active}"
        record_audit(admin, "Changed a user", user.username, detail=detail)
        apply_roles()
        if was_active and not user.is_active:
            stop_work_of(admin, user)
    return users_with_roles().get(pk=user_id)


def stop_work_of(admin: User, user: User) -> list[Model]:
    """Stop and return what a deactivated user has running. Tasks that wait spend nothing."""
    stopped = [each for stop in hooks.after_deactivation for each in stop(admin, user)]
    for task_id in list(user.tasks.filter(phase__in=RUNNING).values_list("pk", flat=True)):
        with locked_task(task_id) as task:
            told = f"Its submitter, {user.username}, was deactivated."
            record_event(task, Event.Kind.INFO, told, level=Event.Level.WARNING)
            stop_as(task, admin)
        stopped.append(task)
    return stopped


def require_an_admin_left(changed: User) -> None:
    """Refuse a change that would leave no active admin. Call before `changed` is saved."""
    admins = list(User.objects.filter(is_superuser=True, is_active=True))
    if admins == [changed] and not (changed.is_superuser and changed.is_active):
        raise Conflict(f"{changed.username} is the only admin: make another one first.")


def apply_roles() -> None:
    """Update admin access after any change of roles: maintainers need the review queue."""
    maintainers = Membership.objects.filter(role__gte=Role.MAINTAINER).values("user")
    admitted = Q(is_superuser=True) | Q(pk__in=maintainers)
    User.objects.filter(admitted, is_staff=False).update(is_staff=True)
    User.objects.filter(~admitted, is_staff=True).update(is_staff=False)
    recheck_sockets()


def save_valid(user: User, fields: list[str] | None = None) -> None:
    try:
        user.full_clean()
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from error
    user.save(update_fields=fields)


def require_good_password(password: str) -> None:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from error


def first_admin_code() -> str | None:
    """The secret part of the first-run link, for as long as there is no user."""
    return None if people().exists() else signing.dumps("admin", salt=_LINK_SALT)


def first_admin_code_is_valid(code: str) -> bool:
    try:
        signing.loads(code, salt=_LINK_SALT, max_age=_LINK_LIFETIME)
    except signing.BadSignature:
        return False
    return not people().exists()


def create_first_admin(code: str, name: str, password: str, *, email: str = "") -> User:
    require_good_password(password)
    with locked_database():
        if not first_admin_code_is_valid(code):
            raise NotFound("This link has been used or has expired: sign in, or restart Daedalus.")
        return add_user(name, Role.ADMIN, password, email=email)
