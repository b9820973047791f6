"""What a program is told when it starts: all of its conversation that its session lacks."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from acp import schema

from agents.harness.attachments import images_of
from agents.harness.metering import traits_of, warn_of_unseen_images
from agents.harness.prompt_facts import repository_facts
from agents.harness.prompts import render
from agents.harness.tool_provider import ToolSession
from agents.models import Entry
from agents.text.cleaning import clipped, fenced

INSTRUCTIONS = "outside/coder"
ATTACHMENTS = "attachments"  # The folder for long text files, in the program's home.
_NO_IMAGES = "[The attached images cannot be shown to you.]"
_WORK = (Entry.Kind.REPLY, Entry.Kind.RESULT)
_LONGEST_PIECE = 2000
_LONGEST_RESULT = 32_000
_LONGEST_RECORD = 60_000


@dataclass(frozen=True)
class SavedSession:
    """A program's own files, which hold its conversation up to the entry that names them."""

    program: str
    id: str
    snapshot: str
    files: list[str]


def last_session(entries: Sequence[Entry], program: str) -> tuple[SavedSession | None, list[Entry]]:
    """The program's latest session, and the entries that came after it."""
    for position, entry in reversed(list(enumerate(entries))):
        if (stored := entry.details.get("session")) and stored["program"] == program:
            return SavedSession(**stored), list(entries[position + 1 :])
    return None, list(entries)


def prompt_of(
    session: ToolSession, unheard: Sequence[Entry], notice: str, *, takes_images: bool
) -> list[schema.TextContentBlock | schema.ImageContentBlock]:
    step = session.step
    told = (entry.message for entry in unheard if entry.kind not in _WORK)
    images = [image for message in told for image in images_of(message)]
    model = step.config.models[session.agent.model_role]
    if images and not (takes_images and traits_of(step, model).sees_images is not False):
        warn_of_unseen_images(step, f"{model if takes_images else 'The agent'} cannot see images")
        images, notice = [], f"{notice}\n{_NO_IMAGES}".strip()
    return [
        schema.TextContentBlock(text=_text_of(session, unheard, notice)),
        *(
            schema.ImageContentBlock(mime_type=kind, data=base64.b64encode(data).decode())
            for kind, data in images
        ),
    ]


def _text_of(session: ToolSession, unheard: Sequence[Entry], notice: str) -> str:
    """People's words and the assignment stand whole. Of earlier work, the latest that fits."""
    pieces: list[str] = []
    room = _LONGEST_RECORD
    for entry in reversed(unheard):
        if entry.message.get("role") == "system":  # It may be the built-in coder's.
            pieces.append(render(INSTRUCTIONS, **repository_facts(session.step, session.env)))
        elif entry.kind not in _WORK:
            pieces.append(_words_of(entry))
        elif room > 0:
            # The latest result may be that of a call which waited for a person, and so is new.
            longest = _LONGEST_PIECE if room < _LONGEST_RECORD else _LONGEST_RESULT
            pieces.append(piece := _work_of(entry, longest))
            room -= len(piece)
    replies = [each for each in session.conversation.entries if each.kind == Entry.Kind.REPLY]
    ending = render(
        "outside/go_on",
        has_record=room < _LONGEST_RECORD,
        is_cut=room <= 0,
        has_worked=bool(replies),
        was_interrupted=bool(replies) and "closing" not in replies[-1].details,
    )
    return "\n\n".join(filter(None, [*reversed(pieces), notice, ending]))


def _words_of(entry: Entry) -> str:
    if entry.kind == Entry.Kind.ANSWER:
        return f"The person answered:\n\n{entry.message['content']}"
    return entry.message.get("content") or ""


def _work_of(entry: Entry, longest_result: int) -> str:
    content = entry.message.get("content") or ""
    if entry.kind == Entry.Kind.RESULT:
        return f"[Result]\n{fenced(clipped(content, longest_result))}"
    functions = (call["function"] for call in entry.message.get("tool_calls") or ())
    lines = [f"[You said] {content}"] if content else []
    lines += [f"[You called] {each['name']} {each['arguments']}" for each in functions]
    return "\n".join(clipped(line, _LONGEST_PIECE) for line in lines)
