"""The demo's replies: model-written in advance for the sample repository, and replayed in order."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from agents.adapters.chat.replies import Reply, Usage

SAMPLE = Path(__file__).with_name("sample")
MODEL = "replayed demo"
# Long enough for a person to follow the page.
THINKING_SECONDS = 0.5

_CANNOT_FOLLOW = "The demo's replies are replayed, so they cannot follow new instructions. "


def demo_task() -> str:
    return _recording()["task"]


def replayed_reply(role: str, item: int, turn: int) -> Reply:
    """The recorded reply for this turn. Past the end of the recording, the last one repeats."""
    replies = _recording()["replies"][f"{role}:{item}"]
    reply = replies[min(turn, len(replies) - 1)]
    calls = []
    for number, call in enumerate(reply["calls"]):
        arguments = call["arguments"]
        if turn >= len(replies) and "summary" in arguments:
            arguments = arguments | {"summary": _CANNOT_FOLLOW + arguments["summary"]}
        function = {"name": call["name"], "arguments": json.dumps(arguments)}
        calls.append({"id": f"call_{turn}_{number}", "type": "function", "function": function})
    message = {"role": "assistant", "content": reply["text"] or None, "tool_calls": calls}
    return Reply(message, {}, Usage(0, 0, 0.0), MODEL)


@cache
def _recording() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("replies.json").read_text(encoding="utf-8"))
