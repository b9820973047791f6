"""The chunks of one reply. One thread adds them while another looks at the draft."""

from typing import Any

from agents.rules.replies import Draft, new_call_id
from agents.rules.text_protocol import prose_and_tool


class Stream:
    def __init__(self) -> None:
        self.chunks: list[Any] = []
        # OpenRouter's form of reasoning, which litellm leaves out when it joins the chunks.
        self.reasoning_details: list[dict[str, Any]] = []
        self._text: list[str] = []
        self._tool = ""
        self._thinking = False

    def add(self, chunk: Any) -> None:
        self.chunks.append(chunk)
        for choice in chunk.choices:
            delta = choice.delta
            self._text.append(delta.content or "")
            self._thinking |= bool(getattr(delta, "reasoning_content", None))
            for detail in getattr(delta, "reasoning_details", None) or []:
                self._add_detail(dict(detail))
            for call in delta.tool_calls or []:
                if call.function and call.function.name:
                    self._tool = call.function.name
                    # litellm drops a call that has no id, such as Ollama's without arguments.
                    call.id = call.id or new_call_id()

    def draft(self) -> Draft:
        text, written_tool = prose_and_tool("".join(self._text))
        tool = self._tool or written_tool
        return Draft(text, tool, thinking=self._thinking and not (text or tool))

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """Text arrives in pieces, and its signature in the last of them."""
        last = self.reasoning_details[-1] if self.reasoning_details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            detail.get("type", "")
        )
        if field and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last.update({key: value for key, value in detail.items() if value}, **{field: text})
        else:
            self.reasoning_details.append(detail)
