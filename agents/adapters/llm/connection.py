"""The HTTP client under litellm. It lets another thread watch a call's socket and cut it."""

import functools
import json
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import httpx

from agents.adapters.llm import joining

# A stream spends up to 300 bytes on each token, and the longest replies have 128,000.
LARGEST_BODY_BYTES = 100_000_000
_TAIL_BYTES = 32_000
_LAST_LINES = 8
_OPENAI = "api.openai.com"

_current: ContextVar["Connection"] = ContextVar("connection")


class EndlessBody(Exception):
    """The server sent more than LARGEST_BODY_BYTES."""


class WrongAddress(Exception):
    """litellm turns to OpenAI for a provider whose address it does not know."""


class Connection:
    """One call's traffic. The calling thread enters it, and any thread may `cut` it."""

    def __init__(self, *, may_reach_openai: bool, joins_pieces: bool = False) -> None:
        self.may_reach_openai, self.joins_pieces = may_reach_openai, joins_pieces
        self.response: httpx.Response | None = None
        self.was_sent = False  # A server has the whole request.
        self.body = bytearray()
        self.is_cut = False
        self.replay: Any = None  # Answer the next request with this document, and send nothing.
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._token = _current.set(self)

    def __exit__(self, *error: object) -> None:
        _current.reset(self._token)
        self.cut()
        if self.response is not None:
            self.response.close()

    @property
    def came_whole(self) -> bool:
        """Whether the server ignored the wish for a stream, and answered with one JSON document."""
        return (
            self.response is not None
            and self.response.is_success
            and self.response.headers.get("Content-Type", "").startswith("application/json")
        )

    @property
    def tail(self) -> bytes:
        """The end of the body, with its last event whole. It says why a reply ended as it did."""
        if self.came_whole:
            return bytes(self.body)
        start = max(0, len(self.body) - _TAIL_BYTES)
        return bytes(self.body[self.body.rfind(b"\n", 0, start) + 1 :])

    def last_with(self, field: str) -> dict[str, Any]:
        """The last document of the body in which `field` is set, or an empty one."""
        tail = self.tail
        for text in [tail, *reversed(tail.splitlines()[-_LAST_LINES:])]:
            with suppress(ValueError, AttributeError, RecursionError):
                event = json.loads(text.removeprefix(b"data:"))
                document: dict[str, Any] = event.get("response", event)  # As Responses wraps it.
                if document.get(field):
                    return document
        return {}

    @property
    def may_be_charged(self) -> bool:
        """Whether the request was sent and not refused. Providers charge once they begin."""
        return self.was_sent and (self.response is None or self.response.is_success)

    def cut(self) -> None:
        with self._lock:
            self.is_cut = True
            while self._sockets:
                # Unlike close(), shutdown() wakes a thread that is blocked in a read.
                with self._sockets.pop() as handle, suppress(OSError):
                    handle.shutdown(socket.SHUT_RDWR)

    def trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("send_request_body.complete") and not self.is_cut:
            self.was_sent = True
        if not event.endswith("connect_tcp.complete"):
            return
        with self._lock:
            # A duplicate, because TLS detaches the original.
            self._sockets.append(details["return_value"].get_extra_info("socket").dup())
        if self.is_cut:
            self.cut()


class _WatchedBody(httpx.SyncByteStream):
    def __init__(self, response: httpx.Response, connection: Connection) -> None:
        self._body: Any = response.stream
        self._connection = connection
        self._is_joined = (
            connection.joins_pieces
            and response.is_success
            and "Content-Encoding" not in response.headers
            and response.headers.get("Content-Type", "").startswith(joining.CONTENT_TYPES)
        )

    def __iter__(self) -> Iterator[bytes]:
        return joining.joined(self._kept()) if self._is_joined else self._kept()

    def _kept(self) -> Iterator[bytes]:
        for piece in self._body:
            self._connection.body += piece
            if len(self._connection.body) > LARGEST_BODY_BYTES:
                raise EndlessBody
            yield piece

    def close(self) -> None:
        self._body.close()


class _Client(httpx.Client):
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        connection = _current.get(None)
        if connection and connection.replay is not None:
            return httpx.Response(200, json=connection.replay, request=request)
        return super().send(request, **options)

    def close(self) -> None:
        """All calls share this client, though each of litellm's handlers takes it for its own."""


@functools.cache
def watched_client() -> httpx.Client:
    # With no idle connections, each call opens its own socket, and a fork inherits none.
    return _Client(
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        event_hooks={"request": [_watch_request], "response": [_watch_response]},
    )


def _watch_request(request: httpx.Request) -> None:
    if connection := _current.get(None):
        if request.url.host == _OPENAI and not connection.may_reach_openai:
            raise WrongAddress
        # A request for a token may come before the one to the model.
        connection.response, connection.was_sent, connection.body = None, False, bytearray()
        request.extensions["trace"] = connection.trace
        request.headers["Accept-Encoding"] = "identity"  # Or the size and the tail would be wrong.


def _watch_response(response: httpx.Response) -> None:
    if connection := _current.get(None):
        connection.response = response
        response.stream = _WatchedBody(response, connection)
        if not response.is_success or connection.came_whole:
            connection.body = bytearray(response.read())  # One document, of no use in part.
