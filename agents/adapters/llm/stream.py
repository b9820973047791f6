"""The chunks of one reply. One thread adds them while another looks at the draft."""

import json
from dataclasses import dataclass, field
from typing import Any

from agents.adapters.chat.replies import Draft, new_call_id
from agents.adapters.chat.text_protocol import prose_and_tool

# In characters, of words, reasoning and calls together: twice what 128,000 tokens hold.
LARGEST_REPLY = 1_000_000
# A reply that long is a model running away, and is not worth sending back.
KEPT_OF_A_RUNAWAY = 20_000


@dataclass
class _Call:
    index: int | None  # As the server gave it.
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)

    def is_whole(self) -> bool:
        try:
            return isinstance(json.loads("".join(self.arguments), strict=False), dict)
        except (ValueError, RecursionError):
            return False


class Stream:
    def __init__(self) -> None:
        self.chunks: list[Any] = []
        # With the provider's counts so far, which litellm holds back until the stream ends.
        self.counted_chunks: list[Any] = []
        # OpenRouter's form of reasoning, which litellm leaves out when it joins the chunks.
        self.reasoning_details: list[dict[str, Any]] = []
        self.size = 0
        self._text: list[str] = []
        self._calls: list[_Call] = []
        self._thinking = False

    def add(self, chunk: Any) -> None:
        self.chunks.append(chunk)
        for choice in chunk.choices:
            delta = choice.delta
            thought = getattr(delta, "reasoning_content", None) or ""
            self._text.append(delta.content or "")
            self._thinking |= bool(thought)
            self.size += len(self._text[-1]) + len(thought)
            for detail in getattr(delta, "reasoning_details", None) or []:
                self._add_detail(dict(detail))
            for part in delta.tool_calls or []:
                if part.function:
                    self._add_to_call(part)

    def draft(self) -> Draft:
        text, written_tool = prose_and_tool("".join(self._text)[:LARGEST_REPLY])
        tool = self._calls[-1].name if self._calls else written_tool
        return Draft(text, tool, thinking=self._thinking and not (text or tool))

    def _add_to_call(self, part: Any) -> None:
        """Numbers the calls anew, since servers give two calls one index, or one call several."""
        name, arguments = part.function.name or "", part.function.arguments or ""
        position = self._continued_by(part, name, arguments)
        if position is None:
            position = len(self._calls)
            self._calls.append(_Call(part.index, part.id or "", name))
            # litellm drops a call that has no id, such as Ollama's without arguments.
            part.id = part.id or new_call_id()
        else:
            call = self._calls[position]
            part.id, part.function.name = None, None if call.name else name
            call.name = call.name or name
        part.index = position
        self._calls[position].arguments.append(arguments)
        self.size += len(arguments) + len(name)

    def _continued_by(self, part: Any, name: str, arguments: str) -> int | None:
        """The position of the call that `part` belongs to. None if it begins one."""
        same = [at for at, call in enumerate(self._calls) if call.index == part.index]
        if not same:
            return len(self._calls) - 1 if self._calls and not (name or part.id) else None
        call = self._calls[same[-1]]
        if not (name and call.name):
            return same[-1]
        # Some servers repeat the name in each chunk of a call, and some give each a new id.
        has_new_id = bool(part.id) and part.id != call.id
        begins = arguments.lstrip().startswith("{") or (has_new_id and not arguments)
        # In this order, since `is_whole` reads all the arguments so far.
        is_another = begins and (call.is_whole() or (has_new_id and not any(call.arguments)))
        return None if name != call.name or is_another else same[-1]

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """Join a piece of reasoning to the last. Its signature comes with the final piece."""
        last = self.reasoning_details[-1] if self.reasoning_details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            detail.get("type", "")
        )
        if field and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last.update({key: value for key, value in detail.items() if value}, **{field: text})
        else:
            self.reasoning_details.append(detail)
