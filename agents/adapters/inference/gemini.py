"""Google's generateContent, which Gemini CLI speaks."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from urllib.parse import quote

from agents.adapters.chat.replies import Reply
from agents.adapters.inference import shapes, wire
from agents.adapters.inference.shapes import LEFT_OUT, NotAllowed, anything, each, either, plain
from agents.adapters.inference.wire import Json, Reading, Wire
from agents.adapters.providers.protocols import Protocol

_GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


def _camel(name: str) -> str:
    """Google takes its field names in either spelling."""
    return re.sub(r"_(\w)", lambda found: found[1].upper(), name)


fields = partial(shapes.fields, spelling=_camel)

_ATTACHED = fields("mimeType data displayName", needs="data")
_PART_FIELDS = fields(
    "text thought thoughtSignature",
    inlineData=_ATTACHED,
    functionCall=fields("id name", args=anything),
    functionResponse=fields(
        "id name", response=anything, parts=each(fields(inlineData=_ATTACHED, needs="inlineData"))
    ),
)


def _part(value: object) -> Json:
    if not (kept := _PART_FIELDS(value)):
        raise NotAllowed
    return dict(kept)


_TURN = fields("role", parts=each(either(_part, lambda _: {"text": LEFT_OUT})), needs="parts")
_FUNCTION = fields(
    "name description", parameters=anything, parametersJsonSchema=anything, needs="name"
)
_REQUEST = fields(
    systemInstruction=_TURN,
    contents=each(_TURN),
    tools=each(fields(functionDeclarations=each(_FUNCTION), needs="functionDeclarations")),
    toolConfig=fields(functionCallingConfig=fields("mode", allowedFunctionNames=each(plain))),
    generationConfig=fields(
        "maxOutputTokens temperature topP topK seed responseMimeType",
        stopSequences=each(plain),
        responseSchema=anything,
        responseJsonSchema=anything,
        thinkingConfig=fields("includeThoughts thinkingBudget thinkingLevel"),
    ),
    needs="contents",
)


class Gemini(Wire):
    protocol = Protocol.GEMINI
    path = (
        r"/v1(?:beta|alpha)?/models/(?P<model>.+):"
        r"(?:generateContent|(?P<streams>streamGenerateContent)|(?P<counts>countTokens))"
    )
    allowed = staticmethod(_REQUEST)
    headers = ("x-goog-api-client",)

    def tools(self, body: Json) -> list[Json]:
        functions = (
            each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]
        )
        return [
            wire.chat_tool(
                each["name"],
                each.get("description"),
                each.get("parametersJsonSchema", each.get("parameters")),
            )
            for each in functions
        ]

    def reply_limit(self, body: Json) -> object:
        return body.get("generationConfig", {}).get("maxOutputTokens")

    def for_provider(self, body: Json, model: str, limit: int | None) -> Json:
        options = wire.without(body.get("generationConfig", {}), "maxOutputTokens")
        return body | {"generationConfig": options | ({"maxOutputTokens": limit} if limit else {})}

    def without_tuning(self, body: Json) -> Json:
        options = wire.without(body.get("generationConfig", {}), "thinkingConfig")
        return body | {"generationConfig": options}

    def address(self, base_url: str, model: str, *, streams: bool) -> str:
        method = "streamGenerateContent?alt=sse" if streams else "generateContent"
        return f"{base_url or _GOOGLE}/models/{quote(model)}:{method}"

    def signed(self, headers: Mapping[str, str], key: str) -> dict[str, str]:
        return {**headers, "x-goog-api-key": key} if key else dict(headers)

    def read(self, event: Json, reading: Reading) -> None:
        reading.usage = event.get("usageMetadata") or reading.usage
        if event.get("promptFeedback", {}).get("blockReason"):
            reading.is_whole = reading.is_filtered = True
        for candidate in event.get("candidates", ()):
            reading.written += len(json.dumps(candidate.get("content", {}).get("parts", "")))
            reading.is_filtered |= candidate.get("finishReason") in _FILTERS
            reading.is_whole |= bool(candidate.get("finishReason"))

    def as_chat(self, body: Json) -> list[Json]:
        messages: list[Json] = []
        unanswered: list[str] = []  # Results come in the order of their calls, with or without ids.
        system = body.get("systemInstruction", {"parts": []}) | {"role": "system"}
        for position, turn in enumerate([system, *body["contents"]]):
            role = "assistant" if turn.get("role") == "model" else turn.get("role") or "user"
            for part in sorted(turn["parts"], key=lambda part: "functionResponse" not in part):
                if call := part.get("functionCall"):
                    # Gemini CLI puts the tool's name before the id that it was given.
                    given = call.get("id", "").rpartition("__")[2][-40:]
                    unanswered.append(given or f"call_{position}_{len(unanswered)}")
                    wire.add_call(messages, unanswered[-1], call["name"], call.get("args", {}))
                elif result := part.get("functionResponse"):
                    said = json.dumps(result.get("response"), ensure_ascii=False)
                    parts = [{"text": said}, *result.get("parts", ())]
                    wire.add_result(messages, unanswered.pop(0), parts)
                elif part.keys() & {"text", "inlineData"} and not part.get("thought"):
                    wire.add_words(messages, role, [part])
        options = body.get("generationConfig", {})
        wire.ask_for_json(
            messages, options.get("responseJsonSchema", options.get("responseSchema"))
        )
        return messages

    def whole(self, reply: Reply, body: Json) -> Json:
        calls = [
            {"functionCall": {"id": call_id, "name": name, "args": arguments}}
            for call_id, name, arguments in wire.calls_of(reply)
        ]
        words, usage = [{"text": reply.text}] if reply.text or not calls else [], reply.usage
        said = {"role": "model", "parts": [*words, *calls]}
        reason = "MAX_TOKENS" if reply.cut else "STOP"
        return {
            "candidates": [{"index": 0, "content": said, "finishReason": reason}],
            "usageMetadata": {
                "promptTokenCount": usage.prompt_tokens,
                "cachedContentTokenCount": usage.cached_tokens,
                "candidatesTokenCount": usage.completion_tokens,
                "totalTokenCount": usage.prompt_tokens + usage.completion_tokens,
            },
        }

    def events(self, whole: Json) -> Iterator[str]:
        yield wire.event(whole)

    def error(self, message: str, *, is_overflow: bool = False) -> Json:
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def counted(self, tokens: int) -> Json:
        return {"totalTokens": tokens}
