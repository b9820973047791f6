"""Chat completions, which opencode and most other programs can speak."""

import json
import time
from collections.abc import Iterator

from agents.adapters.chat.replies import Reply, new_call_id
from agents.adapters.inference import wire
from agents.adapters.inference.shapes import (
    anything,
    by_type,
    content,
    data_url,
    each,
    either,
    fields,
    plain,
)
from agents.adapters.inference.wire import Json, Reading, Wire
from agents.adapters.providers.protocols import Protocol

_CACHED = fields("type ttl")
_PARTS = {
    "text": fields("text", cache_control=_CACHED),
    "refusal": fields("refusal"),
    "image_url": fields(image_url=fields("detail", url=data_url, needs="url"), needs="image_url"),
    "file": fields(file=fields("filename", file_data=data_url, needs="file_data"), needs="file"),
}
_CALL = fields(
    "id",
    function=fields("name arguments"),
    extra_content=fields(google=fields("thought_signature")),
    needs="function",
)
_MESSAGE = fields(
    "role name tool_call_id refusal reasoning reasoning_content",
    content=content(by_type(_PARTS), "text"),
    tool_calls=each(by_type({"function": _CALL}, default="function")),
    reasoning_details=each(fields("type id index format text summary data signature")),
    cache_control=_CACHED,
)
_FUNCTION = fields("name description strict", parameters=anything, needs="name")
_TOOL = by_type({"function": fields(function=_FUNCTION, needs="function")})
_REQUEST = fields(
    """model stream max_tokens max_completion_tokens temperature top_p top_k seed frequency_penalty
    presence_penalty parallel_tool_calls reasoning_effort verbosity prompt_cache_key""",
    messages=each(_MESSAGE),
    tools=each(_TOOL),
    tool_choice=either(plain, _TOOL),
    stop=either(plain, each(plain)),
    response_format=fields("type", json_schema=fields("name description strict", schema=anything)),
    needs="messages",
)


class Chat(Wire):
    protocol = Protocol.CHAT
    path = r"/v1/chat/completions"
    allowed = staticmethod(_REQUEST)

    def tools(self, body: Json) -> list[Json]:
        functions = (tool["function"] for tool in body.get("tools", ()))
        return [
            wire.chat_tool(each["name"], each.get("description"), each.get("parameters"))
            for each in functions
        ]

    def reply_limit(self, body: Json) -> object:
        return body.get("max_completion_tokens") or body.get("max_tokens")

    def for_provider(self, body: Json, model: str, limit: int | None) -> Json:
        name = "max_completion_tokens" if "max_completion_tokens" in body else "max_tokens"
        body = wire.without(body, "max_tokens max_completion_tokens") | {"model": model}
        if not body.get("tools"):
            body = wire.without(body, "tools tool_choice parallel_tool_calls")
        if body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        return body | {name: limit} if limit else body

    def without_tuning(self, body: Json) -> Json:
        return wire.without(body, "reasoning_effort verbosity temperature top_p top_k")

    def address(self, base_url: str, model: str, *, streams: bool) -> str:
        return f"{base_url}/chat/completions"

    def read(self, event: Json, reading: Reading) -> None:
        reading.usage = event.get("usage") or reading.usage
        for choice in event.get("choices") or ():
            said = choice.get("delta") or choice.get("message") or {}
            arguments = (call["function"].get("arguments") for call in said.get("tool_calls") or ())
            reading.written += wire.length_of([*said.values(), *arguments])
            reading.is_filtered |= choice.get("finish_reason") == "content_filter"
            reading.is_whole |= bool(choice.get("finish_reason") or choice.get("message"))

    def as_chat(self, body: Json) -> list[Json]:
        messages: list[Json] = []
        for message in body["messages"]:
            if message["role"] == "tool":
                wire.add_result(messages, message["tool_call_id"], message.get("content"))
            else:
                wire.add_words(messages, message["role"], message.get("content"))
            for call in message.get("tool_calls", ()):
                function = call["function"]
                wire.add_call(messages, call["id"], function["name"], function["arguments"])
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        wire.ask_for_json(messages, schema)
        return messages

    def whole(self, reply: Reply, body: Json) -> Json:
        messages, usage = [{"role": "assistant", "content": reply.text}], reply.usage
        for call_id, name, arguments in wire.calls_of(reply):
            wire.add_call(messages, call_id, name, json.dumps(arguments))
        reason = "length" if reply.cut else "tool_calls" if "tool_calls" in messages[0] else "stop"
        return {
            "id": f"chatcmpl-{new_call_id()}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": body.get("model"),
            "choices": [{"index": 0, "message": messages[0], "finish_reason": reason}],
            "usage": {
                "prompt_tokens": usage.prompt_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
                "completion_tokens": usage.completion_tokens,
                "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            },
        }

    def events(self, whole: Json) -> Iterator[str]:
        (choice,) = whole["choices"]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        choices = [wire.without(choice, "message") | {"delta": delta}]
        yield wire.event(whole | {"object": "chat.completion.chunk", "choices": choices})
        yield "data: [DONE]\n\n"
