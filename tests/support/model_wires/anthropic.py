"""Anthropic's Messages API, which Vertex AI and Bedrock also offer for Claude."""

import json
import uuid

from tests.support.model_wires.common import (
    Refused,
    Wire,
    in_words,
    living_row,
    object_or_text,
    require_within_limit,
    text_of,
    tool_call,
    with_ids,
)


def check_claude(row, options, limit):
    require_within_limit(row, "max_tokens", limit)
    thinking = options.get("thinking", {})
    if "reasoning_effort" in options:
        raise Refused("reasoning_effort: Extra inputs are not permitted")
    if not 1024 <= thinking.get("budget_tokens", 1024) < max(limit, 1025):
        raise Refused("`max_tokens` must be greater than `thinking.budget_tokens`")
    if thinking.get("type") == "disabled" and row.get("thinking_always_on"):
        raise Refused('"thinking.type.disabled" is not supported for this model.')
    if thinking.get("type") == "adaptive" and row and not row.get("supports_adaptive_thinking"):
        raise Refused("adaptive thinking is not supported on this model")


class AnthropicWire(Wire):
    name = "anthropic"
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
            raise Refused("max_tokens is required")
        if json.dumps(body).count('"cache_control": {') > 4:
            raise Refused("at most 4 blocks may have cache_control")
        system = text_of(body.get("system"))
        messages = [{"role": "system", "content": system}] if system else []
        for message in body["messages"]:
            blocks = message["content"]
            if isinstance(blocks, str):
                blocks = [{"type": "text", "text": blocks}]
            messages += self._split(message["role"], blocks)
        return messages

    def _split(self, role, blocks):
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            raise Refused("text blocks must not be empty")
        if any(b["type"] == "thinking" and not b.get("signature") for b in blocks):
            raise Refused("a thinking block needs its signature")
        if role == "assistant":
            uses = [
                tool_call(block["id"], block["name"], json.dumps(block["input"]))
                for block in blocks
                if block["type"] == "tool_use"
            ]
            return [
                {
                    "role": role,
                    "content": text_of(blocks),
                    **({"tool_calls": uses} if uses else {}),
                }
            ]
        kinds = [block["type"] == "tool_result" for block in blocks]
        if kinds != sorted(kinds, reverse=True):
            raise Refused("tool_result blocks must come first in the content")
        return [
            {
                "role": "tool",
                "tool_call_id": b["tool_use_id"],
                "content": text_of(b.get("content")),
            }
            if b["type"] == "tool_result"
            else {"role": role, "content": b["text"]}
            for b in blocks
            if b["type"] != "image"
        ]

    def check(self, request):
        check_claude(self._row(request), request.body, request.body["max_tokens"])

    def _row(self, request):
        if "/publishers/" in request.path:
            return living_row(f"vertex_ai/{request.model}", "vertex_ai")
        return living_row(request.model, "bedrock" if "/model/" in request.path else "anthropic")

    def error(self, status, message, code):
        kind = self.error_types.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": in_words(code, message)}}

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def whole(self, request, answer):
        content = []
        if answer.thinking:
            content.append({"type": "thinking", "thinking": answer.thinking, "signature": "signed"})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call_id, name, arguments in with_ids(answer, "toolu_"):
            use = {"type": "tool_use", "id": call_id, "name": name}
            content.append({**use, "input": object_or_text(arguments)})
        reason = "max_tokens" if answer.cut else "tool_use" if answer.calls else "end_turn"
        reason = "refusal" if answer.filtered else reason
        return {
            "id": f"msg_{uuid.uuid4().hex}",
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
                parts = ["", *answer.pieces(next(arguments))]
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
            else:
                start = {"type": kind, kind: ""}
                deltas = [
                    {"type": f"{kind}_delta", kind: piece} for piece in answer.pieces(block[kind])
                ]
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
