"""Rejoins what Telegram cuts into several messages: a long text, unmarked, and an album."""

from collections.abc import Sequence
from datetime import timedelta

from telegram import Message, Update

from agents.features.telegram.bot.commands import MENU, read_command
from agents.features.telegram.bot.formatting import LONGEST_MESSAGE, units

WAIT_SECONDS = 2.0  # For a next part.

_SHORTEST_PART = 2000  # To cut between lines, an app gives up as much as half of a message.
_LONGEST_GAP = timedelta(seconds=5)


def parts_of_first(updates: Sequence[Update]) -> list[Update]:
    """The first update, with those that continue its text or its album."""
    parts = [updates[0]]
    for update in updates[1:]:
        if update.message and update.effective_chat == parts[0].effective_chat:
            last = parts[-1].message
            if not (last and may_continue(parts[-1]) and _continues(update.message, last)):
                break
            parts.append(update)
    return parts


def may_continue(update: Update) -> bool:
    if not (message := update.message):
        return False
    return bool(message.media_group_id) or units(message.text or "") >= _SHORTEST_PART


def joined(messages: Sequence[Message]) -> str:
    """Join the parts. An app drops white space at a cut, and cuts words only when full."""
    if not messages[0].text:  # Each file of an album may have a caption.
        return "\n".join(filter(None, (message.caption for message in messages)))
    *first, last = (message.text or "" for message in messages)
    return "".join(text + "\n" * (units(text) < LONGEST_MESSAGE) for text in first) + last


def _continues(message: Message, earlier: Message) -> bool:
    if earlier.media_group_id:
        return message.media_group_id == earlier.media_group_id
    command = read_command(message.text or "")
    return bool(
        message.text
        and not (command and command[0] in MENU)
        and message.date - earlier.date <= _LONGEST_GAP
        and message.reply_to_message in (None, earlier.reply_to_message)
        and bool(message.forward_origin) == bool(earlier.forward_origin)
    )
