"""The server's side of HTTP/1.1 on one connection from a sandbox."""

import socket
from collections.abc import Callable, Iterable, Iterator

import h11
import httpx

CHUNK = 256 * 1024
# These speak of one connection, and not of the message.
_NOT_PASSED_ON = {b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"expect", b"host"}

Headers = Iterable[tuple[bytes, bytes]]


class Exchange:
    def __init__(self, client: socket.socket) -> None:
        self._client = client
        self._http = h11.Connection(h11.SERVER)

    def respond(self, response: httpx.Response, *, with_body: bool = True) -> None:
        """The body is handed on as the response's `stream` yields."""
        status, reason = response.status_code, httpx.codes.get_reason_phrase(response.status_code)
        headers = passed_on(response.headers.raw)
        self._send(h11.Response(status_code=status, headers=headers, reason=reason))
        assert isinstance(response.stream, httpx.SyncByteStream)
        for chunk in response.stream:
            if chunk and with_body:
                self._send(h11.Data(data=chunk))
        self._send(h11.EndOfMessage())

    def _body(self) -> httpx.SyncByteStream:
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        return _Body(self._next_event)

    def _skip_body(self) -> None:
        while self._http.their_state is h11.SEND_BODY:
            self._next_event()  # Closing with unread bytes would discard the answer.

    def _start_next(self) -> bool:
        """Whether another request may follow."""
        if self._http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return False
        self._http.start_next_cycle()
        return True

    def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self._client.recv(CHUNK))
        return event

    def _send(self, event: h11.Event) -> None:
        self._client.sendall(self._http.send(event) or b"")


class _Body(httpx.SyncByteStream):
    def __init__(self, next_event: Callable[[], object]) -> None:
        self._next_event = next_event

    def __iter__(self) -> Iterator[bytes]:
        while isinstance(event := self._next_event(), h11.Data):
            yield bytes(event.data)


def passed_on(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [
        (name, value)
        for name, value in headers
        if name.lower() not in _NOT_PASSED_ON and not name.lower().startswith(b"proxy-")
    ]
