"""Anthropic's Messages API, which Claude Code speaks."""

import json
import re
from collections.abc import Iterator, Mapping

from agents.adapters.chat.replies import Reply, new_call_id
from agents.adapters.inference import wire
from agents.adapters.inference.shapes import anything, by_type, content, each, either, fields, plain
from agents.adapters.inference.wire import Json, Reading, Wire
from agents.adapters.providers.protocols import Protocol
from agents.adapters.providers.traits import LONGEST_REPLY

_LEAST_THINKING = 1024
# Each is followed by its date. Others switch on hosted tools, stored files or higher prices.
_BETAS = """
    advanced-tool-use claude-code compact context-1m context-management effort extended-cache-ttl
    fine-grained-tool-streaming inline-tools interleaved-thinking mid-conversation-output-config
    mid-conversation-tool-changes per-turn-control prompt-caching prompt-caching-scope
    redact-thinking structured-outputs task-budgets thinking-display-updates thinking-token-count
    token-efficient-tools tool-examples tool-search-tool
""".split()  # noqa: SIM905
_FOR_ANTHROPIC_ALONE = "x-anthropic-billing-header:"

_CACHED = fields("type ttl scope")
_TOOL = by_type(
    {
        "custom": fields(
            "name description defer_loading eager_input_streaming strict",
            input_schema=anything,
            input_examples=anything,
            cache_control=_CACHED,
            needs="name input_schema",
        )
    },
    default="custom",
)
_ATTACHED = by_type(dict.fromkeys(["base64", "text"], fields("media_type data")))
_SHOWN = {
    "text": fields("text", cache_control=_CACHED),
    "image": fields(source=_ATTACHED, cache_control=_CACHED, needs="source"),
    "document": fields("title context", source=_ATTACHED, cache_control=_CACHED, needs="source"),
    "tool_reference": fields("tool_name", cache_control=_CACHED),
}
_TOOL_CHANGE = fields(
    tool=by_type(
        {
            "tool_reference": fields("name"),
            "tool_definition": fields(definition=_TOOL, needs="definition"),
        }
    ),
    cache_control=_CACHED,
    needs="tool",
)
_BLOCKS = _SHOWN | {
    "thinking": fields("thinking signature"),
    "redacted_thinking": fields("data"),
    "compaction": fields("content encrypted_content signature", cache_control=_CACHED),
    "tool_use": fields("id name", input=anything, cache_control=_CACHED),
    "tool_result": fields(
        "tool_use_id is_error", content=content(by_type(_SHOWN), "text"), cache_control=_CACHED
    ),
    "tool_addition": _TOOL_CHANGE,
    "tool_removal": _TOOL_CHANGE,
}
_OUTPUT = fields(
    "effort", format=fields("type", schema=anything), task_budget=fields("type total remaining")
)
_AMOUNT = either(plain, fields("type value"))
_CLEARING = fields(
    trigger=_AMOUNT,
    keep=_AMOUNT,
    clear_at_least=_AMOUNT,
    exclude_tools=each(plain),
    clear_tool_inputs=either(plain, each(plain)),
)
_EDITS = dict.fromkeys(["clear_thinking_20251015", "clear_tool_uses_20250919"], _CLEARING)
_REQUEST = fields(
    "model max_tokens stream temperature top_k top_p",
    system=content(by_type({"text": _SHOWN["text"]}), "text"),
    messages=each(fields("role", content=content(by_type(_BLOCKS), "text"), output_config=_OUTPUT)),
    tools=each(_TOOL),
    tool_choice=fields("type name disable_parallel_tool_use"),
    thinking=fields("type budget_tokens display"),
    output_config=_OUTPUT,
    context_management=fields(edits=each(by_type(_EDITS))),
    cache_control=_CACHED,
    stop_sequences=each(plain),
    metadata=fields("user_id"),
    needs="messages",
)


class Messages(Wire):
    protocol = Protocol.MESSAGES
    path = r"/v1/messages(?P<counts>/count_tokens)?"
    allowed = staticmethod(_REQUEST)
    headers = ("anthropic-version", "anthropic-beta", "x-app")

    def tools(self, body: Json) -> list[Json]:
        added = [
            block["tool"]["definition"]
            for message in body["messages"]
            for block in wire.blocks_of(message["content"])
            if "definition" in block.get("tool", ())
        ]
        named = {tool["name"]: tool for tool in [*body.get("tools", ()), *added]}
        return [
            wire.chat_tool(name, tool.get("description"), tool["input_schema"])
            for name, tool in named.items()
        ]

    def reply_limit(self, body: Json) -> object:
        return body.get("max_tokens")

    def for_provider(self, body: Json, model: str, limit: int | None) -> Json:
        limit = limit or LONGEST_REPLY
        body = body | {"model": model, "max_tokens": limit}
        if not body.get("tools"):
            body = wire.without(body, "tools tool_choice")
        if body.get("thinking", {}).get("budget_tokens", 0) < limit:
            return body
        if limit <= _LEAST_THINKING:
            return self.without_tuning(body)
        return body | {"thinking": body["thinking"] | {"budget_tokens": limit - 1}}

    def without_tuning(self, body: Json) -> Json:
        return wire.without(body, "thinking context_management temperature top_k top_p")

    def address(self, base_url: str, model: str, *, streams: bool) -> str:
        return re.sub(r"(/v1(/messages)?)?$", "/v1/messages", base_url, count=1)

    def signed(self, headers: Mapping[str, str], key: str) -> dict[str, str]:
        asked = map(str.strip, headers.get("anthropic-beta", "").split(","))
        betas = ",".join(beta for beta in asked if beta.rstrip("-0123456789") in _BETAS)
        sent = {"anthropic-version": "2023-06-01", **headers}
        sent |= {"anthropic-beta": betas, "x-api-key": key}
        return {name: value for name, value in sent.items() if value}

    def read(self, event: Json, reading: Reading) -> None:
        delta, usage = event.get("delta", {}), event.get("message", event).get("usage", {})
        reading.usage |= {name: count for name, count in usage.items() if count is not None}
        reading.written += wire.length_of(map(delta.get, ("text", "thinking", "partial_json")))
        reading.is_filtered |= (delta or event).get("stop_reason") == "refusal"
        reading.is_whole |= event.get("type") in ("message_stop", "message")

    def as_chat(self, body: Json) -> list[Json]:
        messages: list[Json] = []
        system: Json = {"role": "system", "content": body.get("system")}
        for message in [system, *body["messages"]]:
            blocks = wire.blocks_of(message["content"])
            for block in sorted(blocks, key=lambda block: block["type"] != "tool_result"):
                if block["type"] == "tool_use":
                    wire.add_call(messages, block["id"], block["name"], block["input"])
                elif block["type"] == "tool_result":
                    said = [_shown(each) for each in wire.blocks_of(block.get("content"))]
                    wire.add_result(messages, block["tool_use_id"], said)
                elif block["type"] in _SHOWN:
                    wire.add_words(messages, message["role"], [_shown(block)])
        wire.ask_for_json(messages, body.get("output_config", {}).get("format", {}).get("schema"))
        return messages

    def whole(self, reply: Reply, body: Json) -> Json:
        words, usage = [{"type": "text", "text": reply.text}] if reply.text else [], reply.usage
        uses = [
            {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
            for call_id, name, arguments in wire.calls_of(reply)
        ]
        return {
            "id": f"msg_{new_call_id()}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "content": [*words, *uses],
            "stop_reason": "max_tokens" if reply.cut else "tool_use" if uses else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.prompt_tokens - usage.cached_tokens,
                "cache_read_input_tokens": usage.cached_tokens,
                "output_tokens": usage.completion_tokens,
            },
        }

    def events(self, whole: Json) -> Iterator[str]:
        def event(kind: str, **data: object) -> str:
            return wire.event({"type": kind, **data}, is_named=True)

        yield event("message_start", message=whole | {"content": [], "stop_reason": None})
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                start, delta = block | {"text": ""}, block | {"type": "text_delta"}
            else:
                start = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield event("content_block_start", index=index, content_block=start)
            yield event("content_block_delta", index=index, delta=delta)
            yield event("content_block_stop", index=index)
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield event("message_delta", delta=ending, usage=whole["usage"])
        yield event("message_stop")

    def error(self, message: str, *, is_overflow: bool = False) -> Json:
        message = f"prompt is too long: {message}" if is_overflow else message
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _shown(block: Json) -> Json:
    if block["type"] == "tool_reference":
        return {"text": f"You can now call {block['tool_name']}."}
    return {"text": ""} if block.get("text", "").startswith(_FOR_ANTHROPIC_ALONE) else block
