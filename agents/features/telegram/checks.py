"""The check of `daedalus doctor` for Telegram."""

import asyncio
from collections.abc import Callable, Iterator

from agents.engine.messaging import wake
from agents.faults import Fault
from agents.features.telegram.models import TelegramLink
from agents.features.telegram.queries import (
    BotAddress,
    allowed_telegram_ids,
    bot_address,
    telegram_is_on,
)

# A wake-up topic on which nothing is sent. The bot listens on it to show that it runs.
RUNNING = "telegram"


def checks() -> Iterator[tuple[str, Callable[[], str]]]:
    if telegram_is_on():
        yield "telegram", _telegram


def _telegram() -> str:
    allowed = allowed_telegram_ids()
    name = asyncio.run(_bot_name(bot_address()))
    if not allowed:
        raise Fault(f"{name} hears nobody: list people's ids in TELEGRAM_ALLOWED_USER_IDS.")
    if not wake.anyone_listens(RUNNING):
        raise Fault(f"{name} is not running: start it with 'daedalus up'.")
    linked = TelegramLink.objects.filter(telegram_id__in=allowed).count()
    return f"{name} is running. Allowed ids: {len(allowed)}, linked: {linked}"


async def _bot_name(address: BotAddress) -> str:
    """Ask Telegram for the bot's name. It does not poll, which would cut off the bot."""
    from agents.features.telegram.bot.client import connected

    async with connected(address) as client:
        if await client.has_webhook():
            raise Fault(
                f"@{client.username} has a webhook, so its messages go elsewhere: "
                "delete the webhook, or give Daedalus a bot of its own."
            )
        return f"@{client.username}"
