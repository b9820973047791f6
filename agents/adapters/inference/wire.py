"""What each protocol's module provides."""

import base64
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.adapters.chat.replies import Reply
from agents.adapters.inference.shapes import Shape
from agents.adapters.providers.protocols import Protocol

Json = dict[str, Any]

_NOT_SHOWN = "[A file was left out here, since it cannot be sent to this model.]"
_IMAGE = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,")
_USUAL_SIZE = {"width": 1000, "height": 1000}  # Only for the estimate of its tokens.


@dataclass
class Reading:
    """What a provider's reply has said so far."""

    usage: Json = field(default_factory=dict)  # In the provider's own words.
    written: int = 0  # Characters, for an estimate where the count is missing.
    is_whole: bool = False
    is_filtered: bool = False  # The provider's safety rules ended it.


class Wire(ABC):
    """Apart from `allowed`, the methods take a body that has passed the allow-list."""

    protocol: Protocol
    path: str  # A pattern. It may have the groups `model`, `streams` and `counts`.
    allowed: Shape
    headers: tuple[str, ...] = ()  # Those of the program's that the provider gets.

    @abstractmethod
    def tools(self, body: Json) -> list[Json]:
        """The tools on offer, as chat completions describe them."""

    @abstractmethod
    def reply_limit(self, body: Json) -> Any:
        """The most tokens that the program asks for, as it wrote that."""

    # --- For a provider that speaks the protocol ---

    @abstractmethod
    def for_provider(self, body: Json, model: str, limit: int | None) -> Json:
        """The body to send: for that model, and with that limit on the reply."""

    @abstractmethod
    def without_tuning(self, body: Json) -> Json:
        """The body without the options that only some models take."""

    @abstractmethod
    def address(self, base_url: str, model: str, *, streams: bool) -> str: ...

    def signed(self, headers: Mapping[str, str], key: str) -> dict[str, str]:
        """The headers to send, given those of the program's that may pass."""
        return {**headers, "authorization": f"Bearer {key}"} if key else dict(headers)

    @abstractmethod
    def read(self, event: Json, reading: Reading) -> None:
        """Take note of one event of a stream, or of a reply that came in one piece."""

    # --- For any other provider ---

    @abstractmethod
    def as_chat(self, body: Json) -> list[Json]:
        """The conversation, as the messages of chat completions."""

    @abstractmethod
    def whole(self, reply: Reply, body: Json) -> Json: ...

    @abstractmethod
    def events(self, whole: Json) -> Iterator[str]:
        """The same reply as the server-sent events of a stream."""

    # --- The gateway's own answers ---

    def error(self, message: str, *, is_overflow: bool = False) -> Json:
        code = "context_length_exceeded" if is_overflow else None
        return {"error": {"type": "invalid_request_error", "message": message, "code": code}}

    def counted(self, tokens: int) -> Json:
        return {"input_tokens": tokens}


def event(data: Json, *, is_named: bool = False) -> str:
    name = f"event: {data['type']}\n" if is_named else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def without(body: Json, names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names.split()}


def length_of(values: Iterable[Any]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def chat_tool(name: str, description: str | None, schema: Any) -> Json:
    parameters = dict(schema or {"type": "object", "properties": {}})
    function = {"name": name, "description": description or "", "parameters": parameters}
    return {"type": "function", "function": function}


def blocks_of(content: Any) -> list[Json]:
    """A message's content is text, or a list of blocks."""
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def add_words(messages: list[Json], role: str, content: Any) -> None:
    """Only some providers take system messages after the first turn, so those become the user's."""
    said = _said(content)
    if not said["content"].strip():
        return
    if role != "assistant":
        is_opening = all(each["role"] == "system" for each in messages)
        role = "system" if is_opening and role in ("system", "developer") else "user"
    if not (messages and messages[-1]["role"] == role):
        messages.append({"role": role, "content": ""})
    last = messages[-1]
    last["content"] = f"{last['content']}\n\n{said['content']}".lstrip("\n")
    if "images" in said and role == "user":
        last.setdefault("images", []).extend(said["images"])


def add_call(messages: list[Json], call_id: str, name: str, arguments: Any) -> None:
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": ""})
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    function = {"name": str(name), "arguments": text}
    call = {"id": str(call_id), "type": "function", "function": function}
    messages[-1].setdefault("tool_calls", []).append(call)


def add_result(messages: list[Json], call_id: str, content: Any) -> None:
    said = _said(content)
    said["content"] = said["content"] or "(no output)"
    messages.append({"role": "tool", "tool_call_id": str(call_id), **said})


def _said(content: Any) -> Json:
    """The words and the images of a message, as `chat/images.py` has them."""
    words, images = [], []
    for block in blocks_of(content):
        if image := _image_in(block):
            images.append(image)
        words.append("[An image]" if image else block.get("text", _NOT_SHOWN))
    return {"content": "\n\n".join(words)} | ({"images": images} if images else {})


def _image_in(block: Json) -> Json | None:
    url = block.get("image_url") or ""
    url = url["url"] if isinstance(url, dict) else url
    if source := block.get("source") or block.get("inlineData"):
        url = f"data:{source.get('media_type') or source.get('mimeType')};base64,{source['data']}"
    if not (found := _IMAGE.match(url)):
        return None
    data = base64.b64decode(url[found.end() :])
    named = {"key": hashlib.sha256(data).hexdigest(), "name": "image", "media_type": found[1]}
    return named | _USUAL_SIZE | {"data": data}


def ask_for_json(messages: list[Json], schema: Any) -> None:
    if schema:
        wish = f"Answer with JSON alone, in no code block, that fits: {json.dumps(schema)}"
        add_words(messages, "user", wish)


def calls_of(reply: Reply) -> Iterator[tuple[str, str, Json]]:
    """The id, name and arguments of each call. A broken one has none, so the program refuses it."""
    for call in reply.message.get("tool_calls") or []:
        function, is_broken = call["function"], call["id"] in reply.problems
        yield call["id"], function["name"], {} if is_broken else json.loads(function["arguments"])
