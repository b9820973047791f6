"""Signing in with a password, and everything else that needs or changes one."""

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator

from agents.accounts.actions.mail import mail_link
from agents.accounts.actions.sockets import recheck_sockets
from agents.accounts.actions.throttling import (
    PER_CLIENT_AND_NAME,
    PER_NAME,
    Caller,
    count_attempt,
    forgive,
    network_of,
    sign_in_limits,
)
from agents.accounts.actions.users import require_good_password, save_valid
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.queries.links import page_url
from agents.refusals import Conflict, NotFound, Refusal

_PROFILE_FIELDS = ["first_name", "last_name", "email"]


def check_sign_in(caller: Caller, name: str, password: str) -> User:
    attempts = count_attempt(sign_in_limits(caller, name))
    user = authenticate(username=name, password=password)
    if user is None:
        raise Refusal("That username and password do not match. Both are case-sensitive.")
    forgive(attempts)
    return user


def change_profile(user: User, fields: dict[str, str], password: str = "") -> None:
    """Change a name or an address. The address gets reset links, so it takes the password."""
    changed = [name for name in _PROFILE_FIELDS if name in fields]
    changed = [name for name in changed if fields[name] != getattr(user, name)]
    if not changed:
        return
    if "email" in changed:
        _confirm(user, password)
    for name in changed:
        setattr(user, name, fields[name])
    if not user.get_full_name().isprintable() or {"<", ">"} & set(user.get_full_name()):
        raise Refusal("Git cannot put that name on a commit: write one line, with no < or >.")
    with locked_database():
        save_valid(user, changed)
        detail = "\n".join(f"{name}: {fields[name]}" for name in changed)
        record_audit(user, "Changed a user", user.username, detail=detail)


def change_password(user: User, current: str, new: str) -> None:
    _confirm(user, current)
    require_good_password(new)
    user.set_password(new)
    with locked_database():
        _save_password(user, "Changed a password")


def request_reset(caller: Caller, email: str) -> None:
    """Mail a reset link, without revealing whether any user has the address."""
    count_attempt(
        {
            f"reset of {email.casefold()}": PER_CLIENT_AND_NAME,
            f"reset from {network_of(caller.address)}": PER_NAME,
        }
    )
    for user in User.objects.filter(email__iexact=email, is_active=True):
        # Users with only single sign-on get no link, or access would outlast their provider
        # account.
        if user.has_usable_password():
            subject = "Reset your Daedalus password"
            mail_link(user.email, subject, "reset.txt", user=user, link=_reset_link(user))


def make_reset_link(user: User, *, by: User | None) -> str:
    """Return a reset link for an admin, or with no `by` the server's operator, to hand over."""
    if not user.is_active:
        raise Conflict(f"{user.username} is deactivated: make them active first.")
    record_audit(by, "Made a password reset link", user.username)
    return _reset_link(user)


def user_to_reset(code: str) -> User:
    key, _, token = code.partition("-")
    is_a_key = key.isascii() and key.isdigit() and len(key) < 10
    user = User.objects.filter(pk=key, is_active=True).first() if is_a_key else None
    if user is None or not default_token_generator.check_token(user, token):
        raise NotFound("This reset link has been used or has expired: ask for another.")
    return user


def reset_password(code: str, new: str) -> User:
    user = user_to_reset(code)
    require_good_password(new)
    user.set_password(new)  # Slow, so outside the transaction.
    with locked_database():
        user_to_reset(code)
        _save_password(user, "Reset a password")
    return user


def _reset_link(user: User) -> str:
    code = f"{user.pk}-{default_token_generator.make_token(user)}"
    return page_url("reset_password", code)


def _confirm(user: User, password: str) -> None:
    if not user.has_usable_password():
        raise Refusal("This takes a password, and your account has none: ask an admin.")
    if not password:
        raise Refusal("This change takes your current password: enter it.")
    attempts = count_attempt({f"confirmation {user.pk}": PER_CLIENT_AND_NAME})
    if not user.check_password(password):
        raise Refusal("That is not your current password: enter it again.")
    forgive(attempts)


def _save_password(user: User, action: str) -> None:
    user.save(update_fields=["password"])  # Sessions hold a hash of it, so this ends them all.
    record_audit(user, action, user.username)
    recheck_sockets()
