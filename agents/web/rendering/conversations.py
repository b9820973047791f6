"""An agent's conversation, as turns that a person can read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.queries.checkpoints import Conversation
from agents.text.cleaning import headline

_SPEAKERS = {"system": "Instructions", "user": "Told", "tool": "Result"}


@dataclass(frozen=True)
class Turn:
    speaker: str
    text: str
    by_agent: bool
    images: Sequence[dict[str, Any]] = ()


def turns_of(conversation: Conversation) -> list[Turn]:
    turns = []
    for message in conversation.messages:
        role = message.get("role", "")
        if content := message.get("content"):
            speaker, images = _SPEAKERS.get(role, "Said"), message.get("images", ())
            turns.append(Turn(speaker, str(content), role == "assistant", images))
        turns += [
            Turn("Called", _call_text(call["function"]), by_agent=True)
            for call in message.get("tool_calls") or []
        ]
    return turns


def _call_text(function: dict[str, Any]) -> str:
    try:
        arguments = dict(json.loads(function["arguments"]))
    except (ValueError, TypeError):
        return f"{function['name']}\n{function['arguments']}"
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )
    subject = str(arguments.get("path") or arguments.get("command") or "")
    return "\n".join([f"{function['name']} {headline(subject)}", *lines])
