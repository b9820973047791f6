"""OpenAI's Responses API."""

import base64
import json
import uuid

from tests.support.model_wires.chat import ChatWire, openai_row
from tests.support.model_wires.common import (
    Refused,
    Wire,
    require_within_limit,
    tool_call,
    with_ids,
)

_SEAL = "sealed:"


def unsealed(item):
    return base64.b64decode(item["encrypted_content"].removeprefix(_SEAL)).decode()


def _words(content):
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") != "input_image")


def _offered(body):
    """Tools may also come as an item of the input, and grouped in namespaces."""
    tools = [tool for part in [body, *body["input"]] for tool in part.get("tools") or ()]
    return [tool for group in tools for tool in group.get("tools", [group])]


class ResponsesWire(Wire):
    name = "responses"
    error = ChatWire.error

    def tools(self, body):
        return [tool.get("name", tool["type"]) for tool in _offered(body)]

    def messages(self, body):
        messages = []
        if body.get("instructions"):
            messages.append({"role": "system", "content": body["instructions"]})
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            kind = item.get("type", "message")
            if kind == "reasoning":
                self._check_reasoning(body, item, following)
            elif kind == "message":
                role = "system" if item["role"] == "developer" else item["role"]
                messages.append({"role": role, "content": _words(item["content"])})
            elif kind == "additional_tools":
                continue
            elif kind in ("function_call", "custom_tool_call"):
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                arguments = item.get("arguments", json.dumps({"input": item.get("input")}))
                asked = tool_call(item["call_id"], item["name"], arguments)
                messages[-1].setdefault("tool_calls", []).append(asked)
            else:
                result = {"tool_call_id": item["call_id"], "content": _words(item["output"])}
                messages.append({"role": "tool", **result})
        return messages

    def _check_reasoning(self, body, item, following):
        if "encrypted_content" not in item and body.get("store") is False:
            raise Refused(f"Item with id '{item['id']}' not found. Items are not persisted.", 404)
        if not item.get("encrypted_content", _SEAL).startswith(_SEAL):
            message = f"The encrypted content for item {item['id']} could not be verified."
            raise Refused(message, code="invalid_encrypted_content")
        if following.get("role", "assistant") != "assistant" or not following:
            raise Refused(f"Item '{item['id']}' was provided without its required following item.")

    def check(self, request):
        body, row = request.body, openai_row(request)
        limit, effort = body.get("max_output_tokens"), body.get("reasoning", {}).get("effort")
        require_within_limit(row, "max_output_tokens", limit)
        if limit is not None and limit < 16:
            raise Refused("Invalid 'max_output_tokens': integer below minimum value.")
        if effort and row.get(f"supports_{effort}_reasoning_effort") is False:
            raise Refused(f"Unsupported value: 'reasoning.effort' does not support '{effort}'.")
        for field in body.keys() & {"messages", "max_tokens", "reasoning_effort"}:
            raise Refused(f"Unsupported parameter: '{field}'.")
        if "include_usage" in (body.get("stream_options") or {}):
            raise Refused("Unknown parameter: 'stream_options.include_usage'.")

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def stream_error(self, message, code):
        error = {"code": code or "server_error", "message": message}
        response = {"id": "resp_1", "object": "response", "status": "failed", "error": error}
        return {"type": "response.failed", "response": response | {"output": [], "created_at": 1}}

    def whole(self, request, answer):
        reason = "content_filter" if answer.filtered else "max_output_tokens" * answer.cut
        prompt, completion = answer.usage
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": request.model,
            "status": "incomplete" if reason else "completed",
            "error": None,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": list(self._output(request, answer)),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": request.body.get("tools", []),
            "usage": {
                "input_tokens": prompt,
                "input_tokens_details": {"cached_tokens": answer.cached, "cache_write_tokens": 0},
                "output_tokens": completion,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": prompt + completion,
            },
        }

    def _output(self, request, answer):
        def item(kind, prefix, **fields):
            return {"type": kind, "id": f"{prefix}_{uuid.uuid4().hex}", **fields}

        if answer.thinking:
            sealed = _SEAL + base64.b64encode(answer.thinking.encode()).decode()
            is_asked = "reasoning.encrypted_content" in request.body.get("include", ())
            more = {"encrypted_content": sealed} if is_asked else {}
            yield item("reasoning", "rs", summary=[], **more)
        if answer.text or answer.refusal:
            part = {"type": "output_text", "text": answer.text, "annotations": []}
            part = {"type": "refusal", "refusal": answer.refusal} if answer.refusal else part
            said = {"role": "assistant", "content": [part], "status": "completed"}
            phase = "commentary" if answer.calls else "final_answer"
            yield item("message", "msg", phase=phase, **said)
        take_text = {tool["name"] for tool in _offered(request.body) if tool["type"] == "custom"}
        for call_id, name, arguments in with_ids(answer, "call_"):
            asked = {"call_id": call_id, "name": name, "status": "completed"}
            if name in take_text:
                yield item("custom_tool_call", "ctc", input=arguments, **asked)
            else:
                yield item("function_call", "fc", arguments=arguments, **asked)

    def stream(self, request, answer):
        whole = self.whole(request, answer)
        opening = whole | {"status": "in_progress", "output": [], "usage": None}
        events = [{"type": "response.created", "response": opening | {"incomplete_details": None}}]
        for index, item in enumerate(whole["output"]):
            events += [{"output_index": index, **event} for event in self._events_of(item, answer)]
        events.append({"type": f"response.{whole['status']}", "response": whole})
        numbered = [event | {"sequence_number": at} for at, event in enumerate(events)]
        return numbered[:-1], numbered[-1:]

    def _events_of(self, item, answer):
        empty = {key: type(item[key])() for key in item.keys() & {"content", "arguments"}}
        yield {"type": "response.output_item.added", "item": item | empty}
        place = {"item_id": item["id"]}
        for piece in answer.pieces(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece, **place}
        for part in item.get("content", ()):
            more = {"content_index": 0, **place} | ({"logprobs": []} if "text" in part else {})
            for piece in answer.pieces(part.get("text") or part["refusal"]):
                yield {"type": f"response.{part['type']}.delta", "delta": piece, **more}
        yield {"type": "response.output_item.done", "item": item}
