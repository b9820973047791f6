"""A connection on which the gateway is the server itself, and no proxy."""

import contextlib
import socket
from collections.abc import Callable

import h11
import httpx

from agents.adapters.gateway.exchange import Exchange

LARGEST_REQUEST_MB = 32  # As at Anthropic.
_LARGEST_REQUEST = LARGEST_REQUEST_MB * 2**20
_NO_PROXY = "This gateway leads to the task's model and to no other host.\n"


class _Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Caller(Exchange):
    """The sandbox's end of one request after another."""

    request: httpx.Request  # Its body is not read until `read` is called.

    def serve(self, endpoint: "Endpoint") -> None:
        with self._client, contextlib.suppress(OSError, h11.ProtocolError):
            while isinstance(head := self._next_event(), h11.Request):
                try:
                    self.request = self._request_of(head)
                    endpoint(self)
                except _Refusal as refusal:
                    self.respond(httpx.Response(refusal.status, text=str(refusal)))
                self._skip_body()
                if not self._start_next():
                    return

    def read(self) -> httpx.Request:
        """The request with its `content`. One that is too large is refused instead."""
        request, content = self.request, bytearray()
        is_too_large = int(request.headers.get("content-length", 0)) > _LARGEST_REQUEST
        for chunk in () if is_too_large else self._body():
            content += chunk
            if is_too_large := len(content) > _LARGEST_REQUEST:
                break
        if is_too_large:
            raise _Refusal(413, f"request_too_large: the limit is {LARGEST_REQUEST_MB} MB.\n")
        return httpx.Request(
            request.method, request.url, headers=request.headers, content=bytes(content)
        )

    def respond(self, response: httpx.Response, *, with_body: bool = True) -> None:
        super().respond(response, with_body=with_body and self._method != b"HEAD")

    def has_left(self) -> bool:
        """Whether it has hung up, as a program does to cancel a request."""
        try:
            return not self._client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            return True

    def _request_of(self, head: h11.Request) -> httpx.Request:
        self._method = head.method
        if head.target.startswith(b"/") and head.method != b"CONNECT":
            with contextlib.suppress(httpx.InvalidURL, UnicodeError):
                url = httpx.URL(f"http://gateway{head.target.decode()}")
                return httpx.Request(head.method.decode(), url, headers=list(head.headers))
        raise _Refusal(403, _NO_PROXY)


# It is called from many threads at once. Unless it responds in full, the connection is closed.
Endpoint = Callable[[Caller], None]
