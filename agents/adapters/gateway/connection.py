"""One connection from a sandbox to the gateway, in the protocol of an HTTP proxy."""

import contextlib
import re
import socket
import threading
from collections.abc import Callable, Iterable, Iterator

import h11
import httpx

from agents.adapters.gateway.purpose import Purpose, Refused
from agents.adapters.gateway.routes import Upstream, authority, port_of, tunnel

_CHUNK = 256 * 1024
_TLS_HANDSHAKE = b"\x16"
_HOST = re.compile(rb"[\w.:-]{1,253}")
# These speak of one connection, and not of the message.
_NOT_PASSED_ON = {b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"expect", b"host"}

Headers = Iterable[tuple[bytes, bytes]]


class Connection:
    def __init__(
        self, client: socket.socket, purpose: Purpose, track: Callable[[socket.socket], None]
    ) -> None:
        """`track` is given each socket that must be shut down when the gateway closes."""
        self._client, self._purpose, self._track = client, purpose, track
        self._http = h11.Connection(h11.SERVER)
        self._origin: httpx.URL | None = None  # Where the tunnel leads that is being read.
        self._upstream: tuple[tuple[str, str], Upstream] | None = None

    def serve(self, tunnel_to: str | None) -> None:
        """Given `tunnel_to`, a host and port, the client believes that it has reached those."""
        try:
            with contextlib.suppress(OSError, h11.ProtocolError, httpx.HTTPError, Refused):
                if tunnel_to:
                    self._tunnel(_url(f"https://{tunnel_to}"), lambda: b"")
                while (not tunnel_to or self._origin) and self._serve_request():
                    pass
        finally:
            self._client.close()
            if self._upstream:
                self._upstream[1].close()

    def _serve_request(self) -> bool:
        """Whether another may follow."""
        if not isinstance(request := self._next_event(), h11.Request):
            return False
        target = request.target.decode("latin-1")
        try:
            if request.method == b"CONNECT" and not self._origin:
                self._next_event()
                self._tunnel(_url(f"https://{target}"), self._accept_tunnel)
                return self._origin is not None
            is_path = self._origin and target.startswith("/")
            self._relay(request, _url(f"{self._origin}{target}" if is_path else target))
        except Refused as refusal:
            self._complain(403, str(refusal))
        except (OSError, httpx.HTTPError):
            self._complain(502, "The gateway got no answer from that host.")
        if self._http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return False
        self._http.start_next_cycle()
        return True

    def _accept_tunnel(self) -> bytes:
        self._send(h11.Response(status_code=200, headers=[], reason="Connection established"))
        return self._http.trailing_data[0]

    def _tunnel(self, url: httpx.URL, accept: Callable[[], bytes]) -> None:
        """`accept` tells the client to go on, and returns what it has sent already."""
        route = self._purpose.route(url)
        if certificate := self._purpose.certificate_for(url):
            early = accept()
            is_tls = not early and self._client.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
            if is_tls:
                self._client = certificate.wrap_socket(
                    self._client, server_side=True, do_handshake_on_connect=False
                )
                self._track(self._client)
            self._origin = _url(f"{'https' if is_tls else 'http'}://{authority(url)}")
            self._http = h11.Connection(h11.SERVER)
            if early:
                self._http.receive_data(early)
            return
        with contextlib.ExitStack() as held:
            with self._noting_failure(url):
                remote = held.enter_context(tunnel(route, url))
            self._track(remote)
            remote.sendall(accept())
            sending = threading.Thread(target=_copy, args=(self._client, remote), daemon=True)
            sending.start()
            _copy(remote, self._client)
            sending.join()

    def _relay(self, request: h11.Request, url: httpx.URL) -> None:
        origin = (url.scheme, authority(url))
        if not self._upstream or self._upstream[0] != origin:
            if self._upstream:
                self._upstream[1].close()
            self._upstream = origin, Upstream(self._purpose.route(url))
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        headers = [(b"Host", url.netloc), *_passed_on(request.headers.raw_items())]
        body = _Body(self._next_event)
        outgoing = httpx.Request(request.method.decode(), url, headers=headers, stream=body)
        with self._noting_failure(url):
            response = self._purpose.answer(outgoing, self._upstream[1].send)
        with contextlib.closing(response):
            self._respond(response, with_body=request.method != b"HEAD")

    def _respond(self, response: httpx.Response, *, with_body: bool = True) -> None:
        status, reason = response.status_code, httpx.codes.get_reason_phrase(response.status_code)
        headers = _passed_on(response.headers.raw)
        self._send(h11.Response(status_code=status, headers=headers, reason=reason))
        assert isinstance(response.stream, httpx.SyncByteStream)
        for chunk in response.stream:
            if chunk and with_body:
                self._send(h11.Data(data=chunk))
        self._send(h11.EndOfMessage())

    def _complain(self, status: int, text: str) -> None:
        if self._http.our_state is h11.SEND_RESPONSE:
            self._respond(httpx.Response(status, text=f"{text}\n"))
            while self._http.their_state is h11.SEND_BODY:
                self._next_event()  # Closing with unread bytes would discard the answer.

    @contextlib.contextmanager
    def _noting_failure(self, url: httpx.URL) -> Iterator[None]:
        try:
            yield
        except (OSError, httpx.HTTPError) as error:
            # Any other error may quote a header, and with it a login.
            is_plain = isinstance(error, OSError | httpx.NetworkError | httpx.ProxyError)
            self._purpose.failed(url, str(error) if is_plain else type(error).__name__)
            raise

    def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self._client.recv(_CHUNK))
        return event

    def _send(self, event: h11.Event) -> None:
        self._client.sendall(self._http.send(event) or b"")


class _Body(httpx.SyncByteStream):
    def __init__(self, next_event: Callable[[], object]) -> None:
        self._next_event = next_event

    def __iter__(self) -> Iterator[bytes]:
        while isinstance(event := self._next_event(), h11.Data):
            yield bytes(event.data)


def _url(text: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        has_address = _HOST.fullmatch(url.raw_host) and 0 < port_of(url) < 2**16
        if has_address and url.scheme in ("http", "https"):
            return url
    raise Refused("This is the sandbox's gateway: use it as an HTTP proxy.")


def _passed_on(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [
        (name, value)
        for name, value in headers
        if name.lower() not in _NOT_PASSED_ON and not name.lower().startswith(b"proxy-")
    ]


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(_CHUNK):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sink, socket.SHUT_WR)  # An SSLSocket's own would stop decrypting.
