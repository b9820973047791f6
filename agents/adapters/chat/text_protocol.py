"""Tool calls as plain text, for a model that has no other way to make them.

Only the request takes this form. What is stored stays native, so any model can go on from it.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

_TAG = "<tool_call>"
_FORM = '<tool_call>{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}</tool_call>'
_INSTRUCTIONS = f"""# How to call a tool
You act only by calling tools. Write each call on a line of its own, in exactly this form:

{_FORM}

Between the tags stands one JSON object, with line breaks in strings written as \\n. Stop after \
your calls: each result comes back in <tool_result> tags, which you never write yourself.

# Your tools"""
_REMINDER = f"Write a call as: {_FORM}"
_CALLED = re.compile(r'"name"\s*:\s*"([\w-]+)"')

Message = dict[str, Any]


def as_text(messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> list[Message]:
    """The conversation with no tool fields, in the strict turns that simple templates demand."""
    written: list[Message] = []
    if tools:
        system = [m["content"] for m in messages if m["role"] == "system"]
        parts = [*system, _INSTRUCTIONS, *(_described(tool["function"]) for tool in tools)]
        written.append({"role": "system", "content": "\n\n".join(parts)})
        messages = [message for message in messages if message["role"] != "system"]
    names: dict[str, str] = {}
    called_nothing = False
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "assistant":
            calls = message.get("tool_calls") or []
            names |= {call["id"]: call["function"]["name"] for call in calls}
            content = "\n".join([content, *map(_written_call, calls)]).strip()
        elif role == "tool":
            name = names.get(message["tool_call_id"], "")
            role, content = "user", f'<tool_result name="{name}">\n{content}\n</tool_result>'
        elif called_nothing and tools:
            content = f"{content}\n{_REMINDER}"
        called_nothing = role == "assistant" and not message.get("tool_calls")
        if written and written[-1]["role"] == role:
            written[-1]["content"] += f"\n\n{content}"
        else:
            written.append({"role": role, "content": content})
        if images := message.get("images"):
            written[-1].setdefault("images", []).extend(images)
    return written


def prose_and_tool(unfinished: str) -> tuple[str, str]:
    """The words of a reply that is still being written, and the tool that it has got to."""
    prose, *calls = unfinished.split(_TAG)
    called = _CALLED.search(calls[-1]) if calls else None
    return prose, called[1] if called else ""


def _described(function: Mapping[str, Any]) -> str:
    schema = json.dumps(function.get("parameters", {}), ensure_ascii=False)
    return f"## {function['name']}\n{function.get('description', '')}\nArguments: {schema}"


def _written_call(call: Mapping[str, Any]) -> str:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return f'{_TAG}{{"name": "{name}", "arguments": {arguments}}}</tool_call>'
