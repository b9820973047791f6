"""Amazon Bedrock's Converse API, and Claude's own format inside its event stream."""

import base64
import json
import struct
import zlib

from tests.support.model_wires.anthropic import AnthropicWire, check_claude
from tests.support.model_wires.chat import ChatWire
from tests.support.model_wires.common import (
    Refused,
    Wire,
    in_words,
    living_row,
    require_within_limit,
    tool_call,
    with_ids,
)

_EVENT_STREAM = "application/vnd.amazon.eventstream"
_LIMIT_IF_NONE_IS_SENT = 4096


def _event(kind, payload):
    """One message of AWS's binary event stream."""
    names = {":content-type": "application/json", ":message-type": "event", ":event-type": kind}
    if kind.endswith("Exception"):
        names = {":message-type": "exception", ":exception-type": kind}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in names.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))


def _words(blocks):
    if any(not block.get("text", "x").strip() for block in blocks):
        raise Refused("The text field in the ContentBlock object is blank.")
    return "\n".join(block["text"] for block in blocks if "text" in block)


class ConverseWire(Wire):
    name = "converse"
    stream_type = _EVENT_STREAM

    def tools(self, body):
        tools = body.get("toolConfig", {}).get("tools", [])
        return [tool["toolSpec"]["name"] for tool in tools if "toolSpec" in tool]

    def is_streamed(self, request):
        return request.path.endswith("-stream")

    def messages(self, body):
        system = _words(body.get("system", []))
        messages = [{"role": "system", "content": system}] if system else []
        for at, turn in enumerate(body["messages"]):
            if turn["role"] != ("user", "assistant")[at % 2]:
                raise Refused("A conversation must alternate between user and assistant roles.")
            blocks = turn["content"]
            for result in (block["toolResult"] for block in blocks if "toolResult" in block):
                said = {"tool_call_id": result["toolUseId"], "content": _words(result["content"])}
                messages.append({"role": "tool", **said})
            uses = [block["toolUse"] for block in blocks if "toolUse" in block]
            if uses and "toolConfig" not in body:
                raise Refused("The toolConfig field must be defined when using toolUse blocks.")
            if uses or _words(blocks):
                messages.append({"role": turn["role"], "content": _words(blocks)})
            for use in uses:
                made = tool_call(use["toolUseId"], use["name"], json.dumps(use["input"]))
                messages[-1].setdefault("tool_calls", []).append(made)
        return messages

    def check(self, request):
        row, limit = living_row(request.model, "bedrock"), self._limit(request)
        if "claude" in request.model:
            options = request.body.get("additionalModelRequestFields", {})
            check_claude(row, options, limit or _LIMIT_IF_NONE_IS_SENT)
        require_within_limit(row, "maxTokens", limit)

    def shaped(self, request, answer):
        limit = self._limit(request) or _LIMIT_IF_NONE_IS_SENT
        return answer.but(cut=True) if answer.usage[1] > limit else answer

    def _limit(self, request):
        return request.body.get("inferenceConfig", {}).get("maxTokens")

    def error(self, status, message, code):
        return {"message": in_words(code, message)}

    def stream_error(self, message, code):
        return "serviceUnavailableException", self.error(503, message, code)

    def frame(self, event):
        return _event(*event)

    def whole(self, request, answer):
        content = [{"text": answer.text}] if answer.text else []
        for call_id, name, arguments in with_ids(answer, "tooluse_"):
            use = {"toolUseId": call_id, "name": name, "input": json.loads(arguments)}
            content.append({"toolUse": use})
        (_, stop), (_, totals) = self.stream(request, answer)[1]
        return {"output": {"message": {"role": "assistant", "content": content}}} | stop | totals

    def stream(self, request, answer):
        blocks = []
        if answer.thinking:
            thoughts = [*({"text": piece} for piece in answer.pieces(answer.thinking))]
            thoughts.append({"signature": "signed"})
            blocks.append((None, [{"reasoningContent": thought} for thought in thoughts]))
        if answer.text:
            blocks.append((None, [{"text": piece} for piece in answer.pieces(answer.text)]))
        for call_id, name, arguments in with_ids(answer, "tooluse_"):
            deltas = [{"toolUse": {"input": piece}} for piece in answer.pieces(arguments)]
            blocks.append(({"toolUse": {"toolUseId": call_id, "name": name}}, deltas))
        events = [("messageStart", {"role": "assistant"})]
        for index, (start, deltas) in enumerate(blocks):
            place = {"contentBlockIndex": index}
            events += [("contentBlockStart", {"start": start, **place})] if start else []
            events += [("contentBlockDelta", {"delta": delta, **place}) for delta in deltas]
            events.append(("contentBlockStop", place))
        reason = "max_tokens" if answer.cut else "tool_use" if answer.calls else "end_turn"
        prompt, completion = answer.usage
        usage = {"inputTokens": prompt - answer.cached, "cacheReadInputTokens": answer.cached}
        usage |= {"outputTokens": completion, "totalTokens": prompt + completion}
        return events, [
            ("messageStop", {"stopReason": "guardrail_intervened" if answer.filtered else reason}),
            ("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
        ]


class InvokeWire(AnthropicWire):
    name = "invoke"
    stream_type = _EVENT_STREAM
    error = ConverseWire.error
    is_streamed = ConverseWire.is_streamed

    def frame(self, event):
        return _event("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})


class InvokeChatWire(ChatWire):
    """Moonshot's models speak chat completions inside the event stream."""

    name = "invoke"
    stream_type = _EVENT_STREAM
    is_streamed = ConverseWire.is_streamed

    def frame(self, event):
        return b"" if event == "[DONE]" else InvokeWire().frame(event)
