"""Google's generateContent, as the Gemini API and Vertex AI offer it."""

import base64
import json
import re

from tests.support.model_wires.common import (
    Refused,
    Wire,
    in_words,
    living_row,
    object_or_text,
    require_within_limit,
    tool_call,
)

_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
SIGNATURE = base64.b64encode(b"signed by the stand-in").decode()
_SKIP = "skip_thought_signature_validator"  # Gemini CLI sends it as it is, and litellm encoded.
_FOR_FOREIGN_CALLS = (_SKIP, base64.b64encode(_SKIP.encode()).decode())


def camel(value, inside=""):
    """Google takes its own field names in either spelling."""
    if isinstance(value, list):
        return [camel(item, inside) for item in value]
    if not isinstance(value, dict) or inside in ("args", "response", "parametersJsonSchema"):
        return value
    if inside == "properties":
        return {name: camel(item) for name, item in value.items()}
    names = {name: re.sub(r"_(\w)", lambda found: found[1].upper(), name) for name in value}
    return {names[name]: camel(item, names[name]) for name, item in value.items()}


class GeminiWire(Wire):
    name = "gemini"

    def tools(self, body):
        tools = camel(body).get("tools", [])
        return [each["name"] for tool in tools for each in tool["functionDeclarations"]]

    def is_streamed(self, request):
        return ":streamGenerateContent" in request.path

    def messages(self, body):
        body, waiting = camel(body), []
        system = body.get("systemInstruction", {}).get("parts", [])
        messages = [{"role": "system", "content": part["text"]} for part in system]
        for position, turn in enumerate(body["contents"]):
            if not turn["parts"]:
                raise Refused("contents.parts must not be empty.")
            role = "assistant" if turn.get("role") == "model" else "user"
            for part in turn["parts"]:
                if result := part.get("functionResponse"):
                    answered = {"tool_call_id": waiting.pop(0) if waiting else ""}
                    said = result["response"].get("content", json.dumps(result["response"]))
                    messages.append({"role": "tool", "content": said, **answered})
            words = [p["text"] for p in turn["parts"] if "text" in p and not p.get("thought")]
            asked = [part["functionCall"] for part in turn["parts"] if "functionCall" in part]
            ids = [f"call_{position}_{index}" for index in range(len(asked))]
            waiting += ids
            if words or asked:
                messages.append({"role": role, "content": "\n".join(words)})
            for call_id, each in zip(ids, asked, strict=True):
                made = tool_call(call_id, each["name"], json.dumps(each.get("args", {})))
                messages[-1].setdefault("tool_calls", []).append(made)
        return messages

    def check(self, request):
        provider = "vertex_ai" if "/publishers/" in request.path else "gemini"
        body, row = camel(request.body), living_row(f"{provider}/{request.model}", provider)
        limit = body.get("generationConfig", {}).get("maxOutputTokens")
        require_within_limit(row, "maxOutputTokens", limit)
        for turn in body["contents"] if re.match(r"gemini-[3-9]", request.model) else ():
            first = next((part for part in turn["parts"] if "functionCall" in part), None)
            if first and first.get("thoughtSignature") not in (SIGNATURE, *_FOR_FOREIGN_CALLS):
                raise Refused("Function call is missing a thought_signature.")

    def error(self, status, message, code):
        state = _STATUSES.get(status, "UNAVAILABLE")
        return {"error": {"code": status, "message": in_words(code, message), "status": state}}

    def whole(self, request, answer):
        return self._last(request, answer, self._parts(answer))

    def stream(self, request, answer):
        events = [self._chunk(request, [part]) for part in self._parts(answer)]
        return events, [self._last(request, answer, [{"text": ""}])]

    def _parts(self, answer):
        parts = [{"text": piece, "thought": True} for piece in answer.pieces(answer.thinking)]
        parts += [{"text": piece} for piece in answer.pieces(answer.text)]
        for index, (name, arguments) in enumerate(answer.calls):
            part = {"functionCall": {"name": name, "args": object_or_text(arguments)}}
            parts.append(part if index else part | {"thoughtSignature": SIGNATURE})
        return parts

    def _chunk(self, request, parts, **more):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **more}
        return {"candidates": [candidate], "modelVersion": request.model, "responseId": "1"}

    def _last(self, request, answer, parts):
        prompt, completion = answer.usage
        counts = {"promptTokenCount": prompt, "candidatesTokenCount": completion}
        counts |= {"totalTokenCount": prompt + completion, "cachedContentTokenCount": answer.cached}
        if answer.filtered and not answer.text:
            feedback = {"blockReason": "PROHIBITED_CONTENT"}
            return {"promptFeedback": feedback, "usageMetadata": counts}
        reason = "SAFETY" if answer.filtered else "MAX_TOKENS" if answer.cut else "STOP"
        return self._chunk(request, parts, finishReason=reason) | {"usageMetadata": counts}
