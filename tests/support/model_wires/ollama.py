"""Ollama's own chat API."""

import json

from tests.support.model_wires.common import Wire, in_words, object_or_text, tool_call


class OllamaWire(Wire):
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
                message.setdefault("tool_calls", []).append(tool_call(waiting[-1], name, arguments))
            if sent["role"] == "tool":
                message["tool_call_id"] = waiting.pop(0) if waiting else ""
            messages.append(message)
        return messages

    def error(self, status, message, code):
        return {"error": in_words(code, message)}

    def frame(self, event):
        return json.dumps(event).encode() + b"\n"

    def is_streamed(self, request):
        return request.body.get("stream", True)

    def whole(self, request, answer):
        return self._part(request, answer.text, **self._calls(answer)) | self._totals(answer)

    def stream(self, request, answer):
        events = [self._part(request, thinking=piece) for piece in answer.pieces(answer.thinking)]
        events += [self._part(request, piece) for piece in answer.pieces(answer.text)]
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
        functions = [{"name": n, "arguments": object_or_text(text)} for n, text in answer.calls]
        return {"tool_calls": [{"function": each} for each in functions]} if functions else {}

    def _totals(self, answer):
        return {
            "done": True,
            "done_reason": "length" if answer.cut else "stop",
            "prompt_eval_count": answer.usage[0],
            "eval_count": answer.usage[1],
        }
