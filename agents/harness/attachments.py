"""Showing an agent the files that people have attached, and the images that it asks for."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agents.adapters.attachments.files import TEXT
from agents.harness.conversation import Conversation
from agents.harness.prompts import render
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.models import Attachment, Entry
from agents.queries.attachments import attachment_store, attachments_named
from agents.text.attachment_references import keys_in
from agents.text.cleaning import fenced

LONGEST_QUOTED = 6000  # Bytes of one text file. A longer one is read on demand.
MOST_QUOTED = 12_000  # Of all that are shown together.


def files_named_in(agent: Agent, facts: dict[str, Any]) -> dict[str, Any]:
    """The details for an assignment's entry, by which `show_attachments` finds its files."""
    keys = [key for text in (facts["request"], *facts["words"]) for key in keys_in(text)]
    return {"names": keys} if keys and agent.is_shown_attachments else {}


def show_attachments(
    step: StepContext, conversation: Conversation, folder: Path | None = None
) -> None:
    """Tell the agent of each file that its conversation names and has not shown yet.

    An agent that lacks our file tools needs a `folder` that it can read, for long text files.
    """
    if not (keys := _unshown(conversation.entries)):
        return
    files = list(attachments_named(step.task, keys).values())
    if not files:
        return
    text = render("attachments", files=_described(files, folder), has_file_tools=not folder)
    images = [file.as_image() for file in files if file.is_image]
    conversation.tell(text, images=images, shows=keys)


def images_of(message: dict[str, Any]) -> list[tuple[str, bytes]]:
    """The media type and the bytes of each image of a stored message that is still kept."""
    read = ((each, attachment_store().read(each["key"])) for each in message.get("images", ()))
    return [(image["media_type"], data) for image, data in read if data]


def text_files(step: StepContext, conversation: Conversation) -> dict[str, bytes]:
    """The text files that the conversation names, by their names in `show_attachments`' folder."""
    files = attachments_named(step.task, _named(conversation.entries)).values()
    return {
        _file_name(file): attachment_store().read(file.key) or b""
        for file in files
        if file.media_type == TEXT
    }


def _named(entries: Iterable[Entry]) -> list[str]:
    """Only assignments and people's words count: a tool's result may hold any text."""
    keys = []
    for entry in entries:
        keys += [*entry.details.get("names", ()), *keys_in(entry.details.get("words", ""))]
    return list(dict.fromkeys(keys))


def _unshown(entries: list[Entry]) -> list[str]:
    shown = {key for entry in entries for key in entry.details.get("shows", ())}
    return [key for key in _named(entries) if key not in shown]


def _described(files: list[Attachment], folder: Path | None) -> list[dict[str, Any]]:
    described, room = [], MOST_QUOTED
    for file in files:
        quoted = ""
        fits = file.media_type == TEXT and file.size <= min(LONGEST_QUOTED, room)
        if fits and (data := attachment_store().read(file.key)):
            quoted, room = fenced(data.decode().removesuffix("\n")), room - file.size
        path = folder / _file_name(file) if folder else file.path
        described.append({"file": file, "quoted": quoted, "path": path})
    return described


def _file_name(file: Attachment) -> str:
    return f"{file.key}.txt"
