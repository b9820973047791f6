"""Replies for a program whose protocol the provider does not speak."""

import json

import httpx

from agents.adapters.chat.replies import REASONING_FIELDS, Reply
from agents.adapters.inference.requests import ProgramRequest
from agents.adapters.inference.wire import Json


class Translator:
    """Keeps the reasoning of each reply with calls, which only its own protocol could carry."""

    def __init__(self) -> None:
        self._replies: dict[str, Json] = {}  # By the id of their first call.

    def messages(self, asked: ProgramRequest) -> list[Json]:
        return [self._with_reasoning(message) for message in asked.as_chat()]

    def response(self, asked: ProgramRequest, reply: Reply) -> httpx.Response:
        if calls := reply.message.get("tool_calls"):
            self._replies[calls[0]["id"]] = reply.message
        whole = asked.wire.whole(reply, asked.body)
        if asked.streams:
            text, kind = "".join(asked.wire.events(whole)), "text/event-stream"
        else:
            text, kind = json.dumps(whole), "application/json"
        return httpx.Response(200, headers={"content-type": kind}, text=text)

    def _with_reasoning(self, message: Json) -> Json:
        calls = message.get("tool_calls")
        if not (calls and (given := self._replies.get(calls[0]["id"]))):
            return message
        signed = {call["id"]: call for call in given["tool_calls"]}  # Gemini signs its calls.
        reasoning = {name: given[name] for name in REASONING_FIELDS if name in given}
        calls = [signed.get(call["id"], {}) | call for call in calls]
        return message | reasoning | {"tool_calls": calls}
