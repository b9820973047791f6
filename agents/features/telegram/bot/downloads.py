"""Fetches the photos and documents of a message or an album, before its transaction begins."""

from collections.abc import Sequence
from dataclasses import dataclass

from asgiref.sync import sync_to_async
from telegram import Document, Message, PhotoSize, Update

from agents.actions.attachments import Files, checked_files, require_within_limits
from agents.faults import Fault
from agents.features.telegram.bot.client import Client
from agents.features.telegram.models import TelegramLink
from agents.refusals import Refusal


@dataclass(frozen=True)
class Downloads:
    files: Files = ()
    problem: str = ""  # Why nothing is done with the message.


NO_FILES = Downloads()


async def download(client: Client, parts: Sequence[Update]) -> Downloads:
    """A failure is told to the sender. Retrying for ever would hold up everybody's messages."""
    messages = [part.message for part in parts if part.message]
    messages = [each for each in messages if each.effective_attachment and not each.forward_origin]
    if not messages:
        return NO_FILES
    linked = TelegramLink.objects.filter(telegram_id=messages[0].chat_id, user__is_active=True)
    if not await linked.aexists():
        return NO_FILES
    try:
        sent = [_file_of(each, number) for number, each in enumerate(messages, 1)]
        sizes = [(name, file.file_size or 0) for name, file in sent]
        await sync_to_async(require_within_limits)(sizes)
        fetched = [(name, await client.download(file.file_id)) for name, file in sent]
        return Downloads(await sync_to_async(checked_files)(fetched))
    except Refusal as refusal:
        return Downloads(problem=f"Nothing was done. {refusal}")
    except Fault as fault:
        said = "Nothing was done, since a file could not be fetched: send it again."
        return Downloads(problem=f"{said} {fault}")


def _file_of(message: Message, number: int) -> tuple[str, PhotoSize | Document]:
    if message.photo:
        return f"photo-{number}.jpg", max(message.photo, key=lambda size: size.width * size.height)
    if message.document:
        return message.document.file_name or f"file-{number}", message.document
    raise Refusal("Only words, photos and files are read here: send it as one of those.")
