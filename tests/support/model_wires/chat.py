"""OpenAI's chat completions, which Azure, OpenRouter and most other servers speak too."""

import json
import re

from tests.support.model_wires.common import (
    Refused,
    Wire,
    living_row,
    require_within_limit,
    text_of,
    tool_call,
    with_ids,
)


def openai_row(request):
    if "api-key" in request.headers:
        return living_row(f"azure/{request.model}", "azure")
    return living_row(request.model, "openai")


class ChatWire(Wire):
    name = "openai"

    def messages(self, body):
        for message in body["messages"]:
            for field in message.keys() & {"thinking_blocks", "reasoning_items", "phase"}:
                raise Refused(f"Unknown parameter: {field}")
        return [{**m, "content": text_of(m.get("content"))} for m in body["messages"]]

    def check(self, request):
        body, row = request.body, openai_row(request)
        require_within_limit(row, "max_tokens", body.get("max_tokens"))
        require_within_limit(row, "max_completion_tokens", body.get("max_completion_tokens"))
        if row.get("mode") == "responses":
            raise Refused("This model is only supported in v1/responses.", 404)
        if row and not row.get("supports_reasoning") and "reasoning_effort" in body:
            raise Refused("Unrecognized request argument supplied: reasoning_effort")
        if not (version := row and re.search(r"gpt-([5-9](?:\.\d+)?)(?!.*search)", request.model)):
            return
        if "max_tokens" in body and row.get("supports_reasoning"):
            raise Refused("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        effort = body.get("reasoning_effort", "medium" if float(version[1]) >= 5.6 else "none")
        if request.tools and float(version[1]) >= 5.4 and effort != "none":
            raise Refused(
                f"Function tools with reasoning_effort are not supported for {request.model} in "
                "/v1/chat/completions. Please use /v1/responses instead."
            )

    def error(self, status, message, code):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def frame(self, event):
        return f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()

    def whole(self, request, answer):
        message = {"role": "assistant", "content": answer.text or None}
        if answer.calls:
            message["tool_calls"] = [tool_call(*each) for each in with_ids(answer, "call_")]
        choice = {"index": 0, "message": message, "finish_reason": self._reason(answer)}
        return self._envelope(request, "chat.completion", [choice]) | self._usage(answer)

    def stream(self, request, answer):
        def chunk(delta, reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            return self._envelope(request, "chat.completion.chunk", [choice])

        events = [chunk({"role": "assistant", "content": ""})]
        events += [chunk({"reasoning_content": piece}) for piece in answer.pieces(answer.thinking)]
        events += [chunk({"reasoning_details": [piece]}) for piece in answer.details]
        events += [chunk({"content": piece}) for piece in answer.pieces(answer.text)]
        events += [chunk({"refusal": piece}) for piece in answer.pieces(answer.refusal)]
        events += [chunk(delta) for delta in answer.deltas]
        for index, (call_id, name, arguments) in enumerate(with_ids(answer, "call_")):
            parts = [tool_call(call_id, name, "")]
            cut_up = [arguments] if answer.arguments_at_once else answer.pieces(arguments)
            parts += [{"function": {"arguments": piece}} for piece in cut_up]
            events += [chunk({"tool_calls": [{"index": index, **part}]}) for part in parts]
        end = [chunk({}, self._reason(answer))] if answer.gives_reason else []
        if request.body.get("stream_options", {}).get("include_usage") and any(answer.usage):
            end.append(self._envelope(request, "chat.completion.chunk", []) | self._usage(answer))
        return events, [*end, "[DONE]"]

    def _envelope(self, request, kind, choices):
        identity = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.model}
        return {**identity, "choices": choices}

    def _usage(self, answer):
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        counts = dict(zip(names, (*answer.usage, sum(answer.usage)), strict=True))
        counts |= answer.charge or {}
        return {"usage": counts | {"prompt_tokens_details": {"cached_tokens": answer.cached}}}

    def _reason(self, answer):
        if answer.filtered:
            return "content_filter"
        return "length" if answer.cut else "tool_calls" if answer.calls else "stop"
