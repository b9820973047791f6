"""Reads a program's request for a reply, and keeps of it what a provider may get."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from agents.adapters.inference.chat import Chat
from agents.adapters.inference.gemini import Gemini
from agents.adapters.inference.messages import Messages
from agents.adapters.inference.responses import Responses
from agents.adapters.inference.shapes import NotAllowed
from agents.adapters.inference.wire import Json, Wire
from agents.adapters.providers import names
from agents.adapters.providers.protocols import plain_name
from agents.adapters.providers.traits import BYTES_PER_TOKEN
from agents.text.masking import Secrets

_WIRES = (Messages(), Responses(), Gemini(), Chat())
# Parsed, each value takes a hundred bytes or so. A context of a million tokens has fewer.
_MOST_VALUES = 1_000_000
# An image or encrypted reasoning costs about as much as so many bytes of text, whatever its size.
_BYTES_OF_A_BLOB = 5000
_HEADER_VALUE = re.compile(r"[ -~]{1,1000}")


class BadRequest(Exception):
    """The message is for the program."""


@dataclass(frozen=True)
class ProgramRequest:
    wire: Wire
    body: Json  # Only what the allow-list admits, with secrets masked.
    headers: Mapping[str, str]
    named_model: str
    streams: bool
    only_counts: bool  # It asks how many tokens the body has.
    tools: list[Json]
    reply_limit: int | None
    estimate: int  # Of the prompt's tokens.

    def as_chat(self) -> list[Json]:
        with _understood():
            return self.wire.as_chat(self.body)

    def for_provider(
        self, model: str, environment: Mapping[str, str], limit: int | None
    ) -> httpx.Request:
        """The request for `model`, with its key, whichever model the program named."""
        wire, name, body = self.wire, plain_name(model), self.body
        with _understood():
            if self.named_model != name and not self.tools:
                body = wire.without_tuning(body)
            body = wire.for_provider(body, name, limit)
        headers = wire.signed(self.headers, names.key_of(model, environment))
        for setting in names.provider_of(model).more:
            if setting.argument == "organization" and setting.value_in(environment):
                headers["openai-organization"] = setting.value_in(environment)
        url = wire.address(names.url_of(model, environment), name, streams=self.streams)
        headers["content-type"] = "application/json"
        content = json.dumps(body, separators=(",", ":"))
        return httpx.Request("POST", url, headers=headers, content=content)


def wire_for(request: httpx.Request) -> Wire | None:
    found = (wire for wire in _WIRES if re.fullmatch(wire.path, request.url.path))
    return next(found, None) if request.method == "POST" else None


def read_request(wire: Wire, request: httpx.Request, secrets: Secrets) -> ProgramRequest:
    """Raises BadRequest."""
    if sum(map(request.content.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        raise BadRequest(f"The request holds more than {_MOST_VALUES:,} values.")
    route = re.fullmatch(wire.path, request.url.path)
    assert route
    in_path = route.groupdict()
    headers = {name: request.headers.get(name, "") for name in ("user-agent", *wire.headers)}
    with _understood():
        body = wire.allowed(json.loads(request.content))
        texts = list(_texts(body))
        joined = "\0".join(texts)
        if any(secrets.spans(joined)):  # One search is far quicker than one for each text.
            body = _masked(body, secrets)
        limit = wire.reply_limit(body)
        return ProgramRequest(
            wire,
            body,
            headers={
                name: secrets.masked(value)
                for name, value in headers.items()
                if _HEADER_VALUE.fullmatch(value)
            },
            named_model=in_path.get("model") or str(body.get("model")),
            streams=bool(in_path.get("streams") or body.get("stream")),
            only_counts=bool(in_path.get("counts")),
            tools=wire.tools(body),
            reply_limit=limit if type(limit) is int and limit > 0 else None,
            estimate=round(sum(map(_size, texts)) / BYTES_PER_TOKEN),
        )


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (NotAllowed, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadRequest("The request is not the JSON that this route takes.") from None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def _masked(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict):
        return {secrets.masked(name): _masked(item, secrets) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    return secrets.masked(value) if isinstance(value, str) else value


def _size(text: str) -> int:
    is_blob = len(text) > _BYTES_OF_A_BLOB and text.isascii() and " " not in text
    return _BYTES_OF_A_BLOB if is_blob else len(text.encode(errors="replace"))
