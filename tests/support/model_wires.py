"""The stand-in model's wire formats.

A stream is a pair: the events up to the last content, and those that end it.
"""

import json
import uuid


def _pieces(text):
    size = max(7, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _text_of(content):
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block["type"] == "text")
    return content or ""


def _tool_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _with_ids(answer, prefix):
    return [(answer.call_id or prefix + uuid.uuid4().hex[:24], *each) for each in answer.calls]


def _object_or_text(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def _in_words(code, message):
    """Only OpenAI has error codes. The others say the same in the message."""
    words = {
        "context_length_exceeded": "prompt is too long",
        "insufficient_quota": "credit balance is too low",
    }
    return f"{words[code]}: {message}" if code in words else message


class OpenAIWire:
    name = "openai"
    stream_type = "text/event-stream"

    def messages(self, body):
        for message in body["messages"]:
            if "thinking_blocks" in message:
                raise ValueError("Unknown parameter: thinking_blocks")
        return [{**m, "content": _text_of(m.get("content"))} for m in body["messages"]]

    def error(self, status, message, code):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def frame(self, event):
        return f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n"

    def whole(self, request, answer):
        message = {"role": "assistant", "content": answer.text or None}
        if answer.calls:
            message["tool_calls"] = [_tool_call(*each) for each in _with_ids(answer, "call_")]
        choice = {"index": 0, "message": message, "finish_reason": self._reason(answer)}
        return self._envelope(request, "chat.completion", [choice]) | self._usage(answer)

    def stream(self, request, answer):
        def chunk(delta, reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            return self._envelope(request, "chat.completion.chunk", [choice])

        events = [chunk({"role": "assistant", "content": ""})]
        events += [chunk({"reasoning_content": piece}) for piece in _pieces(answer.thinking)]
        events += [chunk({"reasoning_details": [piece]}) for piece in answer.details]
        events += [chunk({"content": piece}) for piece in _pieces(answer.text)]
        for index, (call_id, name, arguments) in enumerate(_with_ids(answer, "call_")):
            parts = [_tool_call(call_id, name, "")]
            parts += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
            events += [chunk({"tool_calls": [{"index": index, **part}]}) for part in parts]
        end = [chunk({}, self._reason(answer))]
        if request.body.get("stream_options", {}).get("include_usage") and any(answer.usage):
            end.append(self._envelope(request, "chat.completion.chunk", []) | self._usage(answer))
        return events, [*end, "[DONE]"]

    def _envelope(self, request, kind, choices):
        identity = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.model}
        return {**identity, "choices": choices}

    def _usage(self, answer):
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        counts = dict(zip(names, (*answer.usage, sum(answer.usage)), strict=True))
        return {"usage": counts | {"prompt_tokens_details": {"cached_tokens": answer.cached}}}

    def _reason(self, answer):
        return "length" if answer.cut else "tool_calls" if answer.calls else "stop"


class AnthropicWire:
    name = "anthropic"
    stream_type = "text/event-stream"
    error_types = {
        400: "invalid_request_error",
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        413: "request_too_large",
        429: "rate_limit_error",
        529: "overloaded_error",
    }

    def messages(self, body):
        if "max_tokens" not in body:
            raise ValueError("max_tokens is required")
        if json.dumps(body).count('"cache_control": {') > 4:
            raise ValueError("at most 4 blocks may have cache_control")
        system = _text_of(body.get("system"))
        messages = [{"role": "system", "content": system}] if system else []
        for message in body["messages"]:
            blocks = message["content"]
            if isinstance(blocks, str):
                blocks = [{"type": "text", "text": blocks}]
            messages += self._split(message["role"], blocks)
        return messages

    def _split(self, role, blocks):
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            raise ValueError("text blocks must not be empty")
        if any(b["type"] == "thinking" and not b.get("signature") for b in blocks):
            raise ValueError("a thinking block needs its signature")
        if role == "assistant":
            uses = [
                _tool_call(block["id"], block["name"], json.dumps(block["input"]))
                for block in blocks
                if block["type"] == "tool_use"
            ]
            return [
                {
                    "role": role,
                    "content": _text_of(blocks),
                    **({"tool_calls": uses} if uses else {}),
                }
            ]
        return [
            {
                "role": "tool",
                "tool_call_id": b["tool_use_id"],
                "content": _text_of(b.get("content")),
            }
            if b["type"] == "tool_result"
            else {"role": role, "content": b["text"]}
            for b in blocks
        ]

    def error(self, status, message, code):
        kind = self.error_types.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": _in_words(code, message)}}

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"

    def whole(self, request, answer):
        content = []
        if answer.thinking:
            content.append({"type": "thinking", "thinking": answer.thinking, "signature": "signed"})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call_id, name, arguments in _with_ids(answer, "toolu_"):
            use = {"type": "tool_use", "id": call_id, "name": name}
            content.append({**use, "input": _object_or_text(arguments)})
        reason = "max_tokens" if answer.cut else "tool_use" if answer.calls else "end_turn"
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": answer.usage[0] - answer.cached,
                "cache_read_input_tokens": answer.cached,
                "output_tokens": answer.usage[1],
            },
        }

    def stream(self, request, answer):
        whole = self.whole(request, answer)
        usage = {**whole["usage"], "output_tokens": 1}
        opening = {**whole, "content": [], "stop_reason": None, "usage": usage}
        events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
        arguments = iter(text for _, text in answer.calls)
        for index, block in enumerate(whole["content"]):
            kind = block["type"]
            if kind == "tool_use":
                start = {**block, "input": {}}
                pieces = ["", *_pieces(next(arguments))]
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            else:
                start = {"type": kind, kind: ""}
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        closing = {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None},
            "usage": {"output_tokens": answer.usage[1]},
        }
        return events, [closing, {"type": "message_stop"}]


class OllamaWire:
    name = "ollama"
    stream_type = "application/x-ndjson"

    def messages(self, body):
        """Calls have no ids on this wire: results answer them in order."""
        messages, waiting = [], []
        for position, sent in enumerate(body["messages"]):
            message = {"role": sent["role"], "content": sent.get("content") or ""}
            for index, each in enumerate(sent.get("tool_calls") or []):
                name, arguments = (
                    each["function"]["name"],
                    json.dumps(each["function"]["arguments"]),
                )
                waiting.append(f"call_{position}_{index}")
                message.setdefault("tool_calls", []).append(
                    _tool_call(waiting[-1], name, arguments)
                )
            if sent["role"] == "tool":
                message["tool_call_id"] = waiting.pop(0) if waiting else ""
            messages.append(message)
        return messages

    def error(self, status, message, code):
        return {"error": _in_words(code, message)}

    def frame(self, event):
        return json.dumps(event) + "\n"

    def whole(self, request, answer):
        return self._part(request, answer.text, **self._calls(answer)) | self._totals(answer)

    def stream(self, request, answer):
        events = [self._part(request, thinking=piece) for piece in _pieces(answer.thinking)]
        events += [self._part(request, piece) for piece in _pieces(answer.text)]
        if answer.calls:
            events.append(self._part(request, **self._calls(answer)))
        return events, [self._part(request) | self._totals(answer)]

    def _part(self, request, content="", **more):
        return {
            "model": request.model,
            "created_at": "2025-01-01T00:00:00Z",
            "message": {"role": "assistant", "content": content, **more},
            "done": False,
        }

    def _calls(self, answer):
        functions = [{"name": n, "arguments": _object_or_text(text)} for n, text in answer.calls]
        return {"tool_calls": [{"function": each} for each in functions]} if functions else {}

    def _totals(self, answer):
        return {
            "done": True,
            "done_reason": "length" if answer.cut else "stop",
            "prompt_eval_count": answer.usage[0],
            "eval_count": answer.usage[1],
        }


WIRES = {
    "/v1/chat/completions": OpenAIWire(),
    "/v1/messages": AnthropicWire(),
    "/api/chat": OllamaWire(),
}


def check_history(messages):
    waiting, seen = set(), set()
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                raise ValueError("a tool result answers no call of the message before it")
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise ValueError(f"tool calls have no result: {', '.join(sorted(waiting))}")
        for each in message.get("tool_calls") or []:
            if not isinstance(_object_or_text(each["function"]["arguments"]), dict):
                raise ValueError("the arguments of a tool call are not a valid JSON object")
            if each["id"] in seen:
                raise ValueError("tool call ids must be unique")
            seen.add(each["id"])
            waiting.add(each["id"])
