"""OpenAI's Responses API, which Codex speaks."""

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
    one_of,
    plain,
)
from agents.adapters.inference.wire import Json, Reading, Wire
from agents.adapters.providers.protocols import Protocol

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}

_OWN_TOOLS = {
    "function": fields("name description strict defer_loading", parameters=anything, needs="name"),
    "custom": fields(
        "name description defer_loading", format=fields("type syntax definition"), needs="name"
    ),
}
_NAMESPACE = fields("name description", tools=each(by_type(_OWN_TOOLS)), needs="name tools")
_SEARCH = fields("description", execution=one_of("client"), parameters=anything, needs="execution")
_TOOLS = each(by_type(_OWN_TOOLS | {"namespace": _NAMESPACE, "tool_search": _SEARCH}))
_PARTS = {
    "input_text": fields("text"),
    "output_text": fields("text", annotations=lambda _: []),
    "refusal": fields("refusal"),
    "encrypted_content": fields("encrypted_content"),
    "input_image": fields("detail", image_url=data_url, needs="image_url"),
    "input_file": fields("filename", file_data=data_url, needs="file_data"),
}
_CONTENT = content(by_type(_PARTS), "input_text")
_THOUGHTS = each(fields("type text"))
_REASONING = fields("effort summary context")
_TEXT = fields("verbosity", format=fields("type name description strict", schema=anything))
_OUTPUT = fields("id call_id name namespace status", output=_CONTENT, needs="output")
# An item with nothing but an id would stand for one that the provider has stored.
_ITEMS = {
    "message": fields("id role phase status", content=_CONTENT, needs="role content"),
    "agent_message": fields("id author recipient", content=_CONTENT, needs="content"),
    "reasoning": fields(
        "id encrypted_content",
        summary=_THOUGHTS,
        content=either(plain, _THOUGHTS),
        needs="encrypted_content",
    ),
    "function_call": fields("id call_id name namespace arguments status", needs="arguments"),
    "function_call_output": _OUTPUT,
    "custom_tool_call": fields("id call_id name namespace input status", needs="input"),
    "custom_tool_call_output": _OUTPUT,
    "tool_search_call": fields(
        "id call_id execution status", arguments=anything, needs="arguments"
    ),
    "tool_search_output": fields("id call_id execution status", tools=_TOOLS, needs="tools"),
    "additional_tools": fields("id role", tools=_TOOLS, needs="tools"),
    "configuration_update": fields("id", reasoning=_REASONING, needs="reasoning"),
    "compaction": fields("id encrypted_content", needs="encrypted_content"),
    "compaction_trigger": fields(),
}
_REQUEST = fields(
    """model stream instructions max_output_tokens temperature top_p parallel_tool_calls
    prompt_cache_key truncation""",
    input=either(plain, each(by_type(_ITEMS, default="message"))),
    tools=_TOOLS,
    tool_choice=either(plain, by_type(dict.fromkeys(_OWN_TOOLS, fields("name")))),
    reasoning=_REASONING,
    text=_TEXT,
    include=each(one_of("reasoning.encrypted_content")),
    needs="input",
)


class Responses(Wire):
    protocol = Protocol.RESPONSES
    path = r"/v1/responses"
    allowed = staticmethod(_REQUEST)
    headers = ("originator", "session-id", "x-openai-internal-codex-responses-lite")

    def tools(self, body: Json) -> list[Json]:
        return [_as_function(name, tool) for name, tool in _offered(body).items()]

    def reply_limit(self, body: Json) -> object:
        return body.get("max_output_tokens")

    def for_provider(self, body: Json, model: str, limit: int | None) -> Json:
        body = wire.without(body, "max_output_tokens") | {"model": model, "store": False}
        return body | {"max_output_tokens": limit} if limit else body

    def without_tuning(self, body: Json) -> Json:
        return wire.without(body, "reasoning temperature top_p")

    def address(self, base_url: str, model: str, *, streams: bool) -> str:
        return f"{base_url}/responses"

    def read(self, event: Json, reading: Reading) -> None:
        response = event.get("response", event)
        reading.usage = response.get("usage") or reading.usage
        reading.written += wire.length_of([event.get("delta")])
        reason = (response.get("incomplete_details") or {}).get("reason")
        reading.is_filtered |= reason == "content_filter"
        reading.is_whole |= event.get("type") in ("response.completed", "response.incomplete")
        reading.is_whole |= event.get("object") == "response" and event["status"] != "failed"

    def as_chat(self, body: Json) -> list[Json]:
        messages: list[Json] = []
        wire.add_words(messages, "system", body.get("instructions") or "")
        for item in _items(body):
            kind = item.get("type", "message")
            if kind in ("message", "agent_message"):
                wire.add_words(messages, item.get("role", "user"), _readable(item["content"]))
            elif kind in ("function_call", "custom_tool_call"):
                arguments = item.get("arguments", {"input": item.get("input")})
                wire.add_call(messages, item["call_id"], _flat_name(item), arguments)
            elif "output" in item:
                wire.add_result(messages, item["call_id"], item["output"])
        wire.ask_for_json(messages, body.get("text", {}).get("format", {}).get("schema"))
        return messages

    def whole(self, reply: Reply, body: Json) -> Json:
        output: list[Json] = []
        if reply.text:
            words = {"type": "output_text", "text": reply.text, "annotations": []}
            output.append({"type": "message", "role": "assistant", "content": [words]})
        offered, usage = _offered(body), reply.usage
        for call_id, name, arguments in wire.calls_of(reply):
            tool = offered.get(name, {"name": name})
            call = {"call_id": call_id} | {x: tool[x] for x in ("name", "namespace") if x in tool}
            if tool.get("type") == "custom":
                call |= {"type": "custom_tool_call", "input": str(arguments.get("input", ""))}
            else:
                call |= {"type": "function_call", "arguments": json.dumps(arguments)}
            output.append(call)
        return {
            "id": f"resp_{new_call_id()}",
            "object": "response",
            "created_at": int(time.time()),
            "model": body.get("model"),
            "status": "incomplete" if reply.cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if reply.cut else None,
            "output": [item | {"id": new_call_id(), "status": "completed"} for item in output],
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_tokens},
                "output_tokens": usage.completion_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            },
        }

    def events(self, whole: Json) -> Iterator[str]:
        def event(kind: str, **data: object) -> str:
            return wire.event({"type": f"response.{kind}", **data}, is_named=True)

        yield event("created", response=whole | {"status": "in_progress", "output": []})
        for index, item in enumerate(whole["output"]):
            is_words = item["type"] == "message"
            start = item | {"content": []} if is_words else item
            yield event("output_item.added", output_index=index, item=start)
            if is_words:
                place = {"item_id": item["id"], "output_index": index, "content_index": 0}
                yield event("content_part.added", part=item["content"][0] | {"text": ""}, **place)
                yield event("output_text.delta", delta=item["content"][0]["text"], **place)
            yield event("output_item.done", output_index=index, item=item)
        yield event(whole["status"], response=whole)


def _items(body: Json) -> list[Json]:
    given = body["input"]
    return given if isinstance(given, list) else [{"role": "user", "content": given}]


def _readable(content: object) -> list[Json]:
    """Codex labels a subagent's task as encrypted, also where a translated model wrote it."""
    return [
        {"text": part["encrypted_content"]} if "encrypted_content" in part else part
        for part in wire.blocks_of(content)
    ]


def _offered(body: Json) -> dict[str, Json]:
    """Each tool, with its namespace, by the name that it has where there are no namespaces."""
    tools = []
    for tool in (tool for holder in (body, *_items(body)) for tool in holder.get("tools", ())):
        if tool["type"] == "namespace":
            tools += [inner | {"namespace": tool["name"]} for inner in tool["tools"]]
        elif tool["type"] in _OWN_TOOLS:
            tools.append(tool)
    return {_flat_name(tool): tool for tool in tools}


def _flat_name(tool: Json) -> str:
    namespace = tool.get("namespace") or "functions"
    return tool["name"] if namespace == "functions" else f"{namespace}__{tool['name']}"


def _as_function(name: str, tool: Json) -> Json:
    if tool["type"] == "function":
        return wire.chat_tool(name, tool.get("description"), tool.get("parameters"))
    grammar = tool.get("format", {}).get("definition")
    note = "Give the text as `input`." + (f" Its grammar:\n{grammar}" if grammar else "")
    return wire.chat_tool(name, f"{tool.get('description') or ''}\n\n{note}", _FREE_TEXT)
