"""One connection from a sandbox to the gateway, in the protocol of an HTTP proxy."""

import contextlib
import re
import socket
import threading
from collections.abc import Callable, Iterator

import h11
import httpx

from agents.adapters.gateway.exchange import CHUNK, Exchange, passed_on
from agents.adapters.gateway.purpose import Purpose, Refused
from agents.adapters.gateway.routes import Upstream, authority, port_of, tunnel

_TLS_HANDSHAKE = b"\x16"
_HOST = re.compile(rb"[\w.:-]{1,253}")


class Connection(Exchange):
    def __init__(
        self, client: socket.socket, purpose: Purpose, track: Callable[[socket.socket], None]
    ) -> None:
        """`track` is given each socket that must be shut down when the gateway closes."""
        super().__init__(client)
        self._purpose, self._track = purpose, track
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
        return self._start_next()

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
        headers = [(b"Host", url.netloc), *passed_on(request.headers.raw_items())]
        body = self._body()
        outgoing = httpx.Request(request.method.decode(), url, headers=headers, stream=body)
        with self._noting_failure(url):
            response = self._purpose.answer(outgoing, self._upstream[1].send)
        with contextlib.closing(response):
            self.respond(response, with_body=request.method != b"HEAD")

    def _complain(self, status: int, text: str) -> None:
        if self._http.our_state is h11.SEND_RESPONSE:
            self.respond(httpx.Response(status, text=f"{text}\n"))
            self._skip_body()

    @contextlib.contextmanager
    def _noting_failure(self, url: httpx.URL) -> Iterator[None]:
        try:
            yield
        except (OSError, httpx.HTTPError) as error:
            # Any other error may quote a header, and with it a login.
            is_plain = isinstance(error, OSError | httpx.NetworkError | httpx.ProxyError)
            self._purpose.failed(url, str(error) if is_plain else type(error).__name__)
            raise


def _url(text: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        has_address = _HOST.fullmatch(url.raw_host) and 0 < port_of(url) < 2**16
        if has_address and url.scheme in ("http", "https"):
            return url
    raise Refused("This is the sandbox's gateway: use it as an HTTP proxy.")


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(CHUNK):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sink, socket.SHUT_WR)  # An SSLSocket's own would stop decrypting.
