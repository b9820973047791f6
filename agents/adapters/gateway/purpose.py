"""What the gateway asks of the class that stands for a sandbox's purpose."""

import ssl
from collections.abc import Callable
from typing import Protocol

import httpx

from agents.adapters.gateway.routes import Route

Send = Callable[[httpx.Request], httpx.Response]


class Refused(Exception):
    """The purpose does not allow this. The sandbox is told the reason, so it holds no secret."""


class Purpose(Protocol):
    """Its methods are called from many threads at once."""

    def route(self, url: httpx.URL) -> Route:
        """How to reach the host and port of `url`. Raises Refused."""

    def certificate_for(self, url: httpx.URL) -> ssl.SSLContext | None:
        """What to answer TLS with, to read the requests in a tunnel. None passes it on unread."""

    def answer(self, request: httpx.Request, send: Send) -> httpx.Response:
        """The response for the sandbox, which is handed on as its `stream` yields."""

    def failed(self, url: httpx.URL, reason: str) -> None:
        """Hear that a host which may be reached did not answer."""
