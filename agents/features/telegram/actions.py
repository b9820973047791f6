"""Linking a Telegram account to a user, by a code that the user sends to the bot."""

import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from agents.accounts.actions.throttling import PER_CLIENT_AND_NAME, count_attempt, forgive
from agents.accounts.models import digest_of
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.features.telegram.models import TelegramBot, TelegramCode, TelegramLink
from agents.features.telegram.queries import get_link, telegram_is_on
from agents.refusals import Conflict, Refusal
from agents.text.cleaning import headline, storable

CODE_MINUTES = 10

_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # No characters that look alike.
_CODE = re.compile(rf"[{_ALPHABET}]{{12}}")
_ISSUED = re.compile("-".join([rf"[{_ALPHABET}]{{4}}"] * 3))


@dataclass(frozen=True)
class LinkCode:
    code: str
    expires: datetime
    url: str | None  # Opens the bot with the code, once the bot has connected.


def issue_link_code(user: User) -> LinkCode:
    """Make a code, which is shown only once, and revoke the user's earlier ones."""
    if not telegram_is_on():
        raise Conflict("Telegram is not set up: ask an admin to set TELEGRAM_BOT_TOKEN.")
    code = "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(3))
    expires = timezone.now() + timedelta(minutes=CODE_MINUTES)
    with locked_database():
        if TelegramLink.objects.filter(user=user).exists():
            raise Conflict("You have linked a Telegram account already: unlink it first.")
        TelegramCode.objects.filter(user=user).delete()
        TelegramCode.objects.create(user=user, digest=digest_of(_bare(code)), expires=expires)
    bot = TelegramBot.objects.first()
    return LinkCode(code, expires, f"https://t.me/{bot.username}?start={code}" if bot else None)


def looks_like_code(text: str, *, as_issued: bool) -> bool:
    """Whether text is a code. `as_issued` requires its dashes, where it could be plain words."""
    return bool(_ISSUED.fullmatch(text.strip()) if as_issued else _CODE.fullmatch(_bare(text)))


def link_account(code: str, telegram_id: int, name: str) -> TelegramLink:
    # A code never replaces a link, or tapping someone's URL would make this chat act as them.
    if link := TelegramLink.objects.filter(telegram_id=telegram_id).first():
        raise Conflict(f"This chat acts as {link.user.username} already: send /unlink first.")
    attempts = count_attempt({f"telegram {telegram_id}": PER_CLIENT_AND_NAME})
    with locked_database():
        found = TelegramCode.objects.opened_by(_bare(code)).filter(user__is_active=True).first()
        if found is None:
            raise Refusal("That code is wrong, used or expired: get a new one on your account.")
        link = TelegramLink.objects.create(
            user=found.user, telegram_id=telegram_id, name=headline(storable(name))
        )
        found.delete()
        record_audit(link.user, "Linked Telegram", str(link))
        forgive(attempts)
    return link


def set_only_own_tasks(user: User, link_id: int, *, only_own_tasks: bool) -> TelegramLink:
    with locked_database():
        link = get_link(user, link_id)
        link.only_own_tasks = only_own_tasks
        link.save(update_fields=["only_own_tasks"])
    return link


def unlink_account(user: User, link_id: int) -> None:
    """Delete the link, and with it the messages that still wait to be sent."""
    with locked_database():
        link = get_link(user, link_id)
        record_audit(user, "Unlinked Telegram", str(link))
        link.delete()


def _bare(code: str) -> str:
    return re.sub(r"[\W_]", "", code).upper()
