"""The calls to Telegram's Bot API, and what its errors mean here."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

import telegram
from telegram import error as errors
from telegram.constants import CallbackQueryLimit, ParseMode

from agents.faults import Fault
from agents.features.telegram.bot.formatting import start_of
from agents.features.telegram.bot.transport import NoSuchMethod, Transport
from agents.features.telegram.models import TelegramMessage
from agents.features.telegram.queries import BotAddress
from agents.text.masking import Secrets

_CONNECTIONS = 64
_TIMEOUT_SECONDS = 30
_TOAST_SECONDS = 3  # Later updates wait for it.
_UPDATES = [
    telegram.Update.MESSAGE,
    telegram.Update.EDITED_MESSAGE,
    telegram.Update.CALLBACK_QUERY,
]


class RateLimited(Fault):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Telegram asks for a pause of {seconds:g} seconds.")
        self.seconds = seconds


class ChatClosed(Fault):
    """The person has blocked the bot, or has never written to it."""


class Rejected(Fault):
    """Telegram refuses this call, and a retry would not help."""


class Client:
    def __init__(self, bot: telegram.Bot) -> None:
        self._bot = bot
        self.id, self.username = bot.id, bot.username

    async def updates(self, offset: int | None, seconds: int) -> Sequence[telegram.Update]:
        """Poll for updates. Telegram deletes those before `offset`."""
        with _as_faults(self._bot.token):
            return await self._bot.get_updates(offset, timeout=seconds, allowed_updates=_UPDATES)

    async def download(self, file_id: str) -> bytes:
        with _as_faults(self._bot.token):
            file = await self._bot.get_file(file_id)
            if not file.file_path:
                raise Rejected("Telegram gives no address for the file.")
            return bytes(await file.download_as_bytearray())

    async def send(self, message: TelegramMessage, file: tuple[str, bytes] | None) -> int | None:
        """Send a message or a file, and return its id if the server gives one."""
        with _as_faults(self._bot.token):
            if file:
                sent = await self._bot.send_document(
                    message.chat_id,
                    file[1],
                    filename=file[0],
                    caption=message.html,
                    parse_mode=ParseMode.HTML,
                    disable_notification=True,  # The message with the buttons follows.
                )
            else:
                sent = await self._bot.send_message(
                    message.chat_id,
                    message.html,
                    parse_mode=ParseMode.HTML,
                    reply_markup=_markup(message),
                    # For a preview, Telegram would fetch an address that an agent wrote.
                    link_preview_options=telegram.LinkPreviewOptions(is_disabled=True),
                )
        return sent.message_id if isinstance(sent, telegram.Message) else None

    async def remove_buttons(self, message: TelegramMessage) -> None:
        with _as_faults(self._bot.token):
            await self._bot.edit_message_reply_markup(message.chat_id, message.message_id)

    async def acknowledge(self, press: telegram.CallbackQuery, text: str) -> None:
        """Ends the button's spinner. It may fail: the same words are in the outbox."""
        with suppress(errors.TelegramError):
            shown = start_of(text, CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH)
            await self._bot.answer_callback_query(press.id, shown, read_timeout=_TOAST_SECONDS)

    async def offer_menu(self, commands: dict[str, str]) -> None:
        with suppress(errors.TelegramError):  # The commands work without it.
            await self._bot.set_my_commands(list(commands.items()))

    async def has_webhook(self) -> bool:
        # A server that has no webhooks may answer anything.
        with _as_faults(self._bot.token), suppress(NoSuchMethod, AttributeError, TypeError):
            return bool((await self._bot.get_webhook_info()).url)
        return False


@asynccontextmanager
async def connected(address: BotAddress) -> AsyncIterator[Client]:
    request = Transport(
        _CONNECTIONS,
        read_timeout=_TIMEOUT_SECONDS,
        write_timeout=_TIMEOUT_SECONDS,
        media_write_timeout=_TIMEOUT_SECONDS,
        pool_timeout=_TIMEOUT_SECONDS,
    )
    bot = telegram.Bot(
        address.token,
        base_url=lambda token: f"{address.url}/bot{token}",
        base_file_url=lambda token: f"{address.url}/file/bot{token}",
        request=request,
        get_updates_request=request,
    )
    async with request:
        with _as_faults(address.token):
            await bot.initialize()
        yield Client(bot)


def _markup(message: TelegramMessage) -> telegram.InlineKeyboardMarkup | telegram.ForceReply | None:
    rows = [
        [telegram.InlineKeyboardButton(label, callback_data=data) for label, data in row]
        for row in message.buttons
    ]
    if rows:
        return telegram.InlineKeyboardMarkup(rows)
    return telegram.ForceReply() if message.asks_for_reply else None


@contextmanager
def _as_faults(token: str) -> Iterator[None]:
    try:
        yield
    except errors.TelegramError as error:
        # Not chained: the library's errors may quote the token, or an address that holds it.
        raise _fault(error, Secrets([token]).masked(error.message)) from None


def _fault(error: errors.TelegramError, reason: str) -> Fault:
    if isinstance(error, errors.RetryAfter):
        return RateLimited(error.retry_after)
    if isinstance(error, errors.InvalidToken):
        return Fault("Telegram refuses TELEGRAM_BOT_TOKEN: copy it from @BotFather again.")
    if isinstance(error, NoSuchMethod):
        return Fault("Telegram answers 404: check TELEGRAM_BOT_TOKEN and TELEGRAM_API_URL.")
    if isinstance(error, errors.Conflict):
        return Fault(
            f"Another program takes this bot's messages ({reason}): "
            "stop it, or give Daedalus a bot of its own."
        )
    if isinstance(error, errors.Forbidden) or "chat not found" in reason.lower():
        return ChatClosed(f"Telegram refuses ({reason}).")
    if isinstance(error, errors.BadRequest):
        return Rejected(f"Telegram refuses ({reason}).")
    return Fault(f"Telegram does not answer ({reason}): check the network and TELEGRAM_API_URL.")
