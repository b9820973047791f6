"""Handles an update from Telegram. Its receipt, its effect and its reply are one transaction."""

import logging
from collections.abc import Iterator
from functools import lru_cache

from django.db import OperationalError
from telegram import Message, MessageEntity, Update
from telegram.constants import ChatType

from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.features.telegram.bot import buttons, commands, pastes, replies
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.downloads import NO_FILES, Downloads
from agents.features.telegram.models import TelegramLink, TelegramReceipt
from agents.features.telegram.queries import allowed_telegram_ids
from agents.known_secrets import without_secrets
from agents.log_context import about_task
from agents.refusals import Refusal

logger = logging.getLogger(__name__)

_WENT_WRONG = "That went wrong, and nothing was done: ask an admin to look at the server's log."
_NEEDS_A_CAPTION = (
    "Nothing was done. Send files with a caption that says what should be changed or explained, "
    "or as a reply to a task's message."
)


def is_allowed(update: Update) -> bool:
    sender, place = update.effective_user, update.effective_chat
    if not (sender and place and place.type == ChatType.PRIVATE and place.id == sender.id):
        return False
    if sender.id not in allowed_telegram_ids():
        _report_stranger(sender.id)
        return False
    return True


def receive(bot_id: int, *parts: Update, downloads: Downloads = NO_FILES) -> str:
    """Handle one allowed update, or the parts of a text or album. If this raises, confirm none.

    Returns the words for a button's toast.
    """
    sender = parts[0].effective_user
    assert sender
    with about_task(None), locked_database():
        receipts = TelegramReceipt.objects
        new = [part for part in parts if receipts.get_or_create(key=_key(bot_id, part))[1]]
        if not new:
            return ""
        links = TelegramLink.objects.filter(telegram_id=sender.id)
        links.update(blocked=False)
        chat = Chat(bot_id, sender.id, links.select_related("user").first())
        try:
            with locked_database():
                return without_secrets(_handle(chat, new, downloads))
        except OperationalError:  # A full disk or a busy database is no fault of this update's.
            raise
        except Exception:  # An unconfirmed update would block all later ones for ever.
            logger.exception("Telegram update %s failed", new[0].update_id)
            chat.say(_WENT_WRONG)
            return _WENT_WRONG


def _key(bot_id: int, update: Update) -> str:
    """A receipt's key. The update's id is not enough: after a silent week, ids restart."""
    message = update.effective_message
    subject = update.callback_query.id if update.callback_query else message and message.message_id
    return f"{bot_id} {update.update_id} {subject}"


def _handle(chat: Chat, parts: list[Update], downloads: Downloads) -> str:
    update = parts[0]
    try:
        if update.callback_query:
            return buttons.handle_press(chat, update.callback_query.data or "")
        if update.message:
            _read(chat, [part.message for part in parts if part.message], downloads)
        elif (edited := update.edited_message) and (edited.text or edited.caption):
            chat.say("Editing a message changes nothing here: send a new one.")
    # Caught within the transaction, so that a wrong guess at a code stays counted.
    except (Refusal, Fault) as refusal:
        chat.say(str(refusal))
        return str(refusal)
    return ""


def _read(chat: Chat, messages: list[Message], downloads: Downloads) -> None:
    message = messages[0]
    if message.forward_origin or message.via_bot:
        raise Refusal("A forwarded message is not taken as your request: write it yourself.")
    if not (message.text or message.effective_attachment):
        return  # A service message, such as for a pin.
    if downloads.problem:
        raise Refusal(downloads.problem)
    files = downloads.files
    assert message.from_user
    text = "\n".join([pastes.joined(messages), *_linked_addresses(messages)])
    quoted = message.reply_to_message if chat.link else None
    if command := commands.read_command(text):
        if files and not (command[0] == "task" and command[1]):
            raise Refusal(_NEEDS_A_CAPTION)
        about = replies.task_of(chat, quoted) if quoted else None
        commands.handle_command(
            chat, *command, sender=message.from_user.name, in_reply_about=about, files=files
        )
    elif quoted:
        replies.handle_reply(chat, quoted, text, files)
    elif files and not text:
        raise Refusal(_NEEDS_A_CAPTION)
    else:
        commands.handle_text(chat, text, sender=message.from_user.name, files=files)


def _linked_addresses(messages: list[Message]) -> Iterator[str]:
    """The URLs of links that the text shows only as words."""
    for message in messages:
        parse = message.parse_entities if message.text else message.parse_caption_entities
        for link, words in parse([MessageEntity.TEXT_LINK]).items():
            yield f"{words}: {link.url}"


@lru_cache(maxsize=1000)  # Logs each id once, or anyone could fill the log.
def _report_stranger(telegram_id: int) -> None:
    logger.warning("Ignoring Telegram user %s: not in TELEGRAM_ALLOWED_USER_IDS", telegram_id)
