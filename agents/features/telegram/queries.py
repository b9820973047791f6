"""How Telegram is set up, and whose links a user may see."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.faults import Fault
from agents.features.telegram.models import TelegramLink
from agents.refusals import NotFound

_PUBLIC_API = "https://api.telegram.org"


@dataclass(frozen=True)
class BotAddress:
    url: str
    token: str = field(repr=False)


def telegram_is_on() -> bool:
    return bool(_setting("TELEGRAM_BOT_TOKEN"))


def bot_processes() -> list[list[str]]:
    """The command line that `daedalus up` keeps running, if there is a bot."""
    return [["telegram"]] if telegram_is_on() else []


def bot_address() -> BotAddress:
    token = _setting("TELEGRAM_BOT_TOKEN")
    if not token:
        raise Fault("TELEGRAM_BOT_TOKEN is not set: make a bot with @BotFather, and set its token.")
    if not re.fullmatch(r"[\w:-]+", token, re.ASCII):
        raise Fault("TELEGRAM_BOT_TOKEN is not a bot's token: copy it from @BotFather again.")
    url = (_setting("TELEGRAM_API_URL") or _PUBLIC_API).rstrip("/")
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise Fault(f"TELEGRAM_API_URL is not an address: write it like {_PUBLIC_API}.")
    return BotAddress(parts._replace(path=parts.path.removesuffix("/bot")).geturl(), token)


def allowed_telegram_ids() -> frozenset[int]:
    words = re.findall(r"""[^\s,;\[\]"']+""", _setting("TELEGRAM_ALLOWED_USER_IDS"))
    for word in words:
        if not re.fullmatch(r"[0-9]{1,18}", word):
            raise Fault(
                f"TELEGRAM_ALLOWED_USER_IDS has {word!r}: list people's numeric ids, "
                "as in 1234567,7654321."
            )
    return frozenset(map(int, words))


def links_for(user: User) -> QuerySet[TelegramLink]:
    links = TelegramLink.objects.select_related("user")
    return links if user.is_superuser else links.filter(user=user)


def get_link(user: User, link_id: int) -> TelegramLink:
    if link := links_for(user).filter(pk=link_id).first():
        return link
    raise NotFound(f"There is no Telegram link #{link_id}.")


def _setting(name: str) -> str:
    return settings.READ_ENVIRONMENT().get(name, "").strip()
