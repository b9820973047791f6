"""Accepts a sandbox's connections, in threads of the worker, for as long as the sandbox runs."""

import contextlib
import selectors
import socket
import threading
import weakref
from collections.abc import Iterator, Mapping

from agents.adapters.gateway.connection import Connection
from agents.adapters.gateway.endpoint import Caller, Endpoint
from agents.adapters.gateway.purpose import Purpose

# Each costs the worker two threads and two descriptors. Further ones wait their turn.
_MOST_CONNECTIONS = 200
_WAIT_SECONDS = 0.1


@contextlib.contextmanager
def serving(
    purpose: Purpose | Endpoint, listeners: Mapping[socket.socket, str | None]
) -> Iterator[None]:
    """Serve each listener as a proxy, or as the host and port that it is mapped to.

    An endpoint is no proxy: it answers every request itself.
    """
    server = _Server(purpose)
    stop, stopped = socket.socketpair()
    accepting = threading.Thread(target=server.accept, args=(listeners, stopped), daemon=True)
    accepting.start()
    try:
        yield
    finally:
        stop.close()
        accepting.join()
        stopped.close()
        server.hang_up()


class _Server:
    def __init__(self, purpose: Purpose | Endpoint) -> None:
        self._purpose = purpose
        self._places = threading.Semaphore(_MOST_CONNECTIONS)
        self._lock = threading.Lock()
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._is_closed = False

    def accept(self, listeners: Mapping[socket.socket, str | None], stopped: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            for each in (*listeners, stopped):
                each.setblocking(False)
                selector.register(each, selectors.EVENT_READ, each)
            while stopped not in (ready := [key.data for key, _ in selector.select()]):
                for listener in ready:
                    if self._places.acquire(timeout=_WAIT_SECONDS):
                        self._start(listener, listeners[listener])

    def hang_up(self) -> None:
        with self._lock:
            self._is_closed = True
            for each in self._sockets:
                _shut_down(each)

    def _start(self, listener: socket.socket, tunnel_to: str | None) -> None:
        try:
            client, _ = listener.accept()
        except OSError:
            self._places.release()
            return
        client.setblocking(True)
        if client.family != socket.AF_UNIX:  # Or each piece of a stream would wait for the last.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._track(client)
        threading.Thread(target=self._serve, args=(client, tunnel_to), daemon=True).start()

    def _serve(self, client: socket.socket, tunnel_to: str | None) -> None:
        try:
            if callable(self._purpose):
                Caller(client).serve(self._purpose)
            else:
                Connection(client, self._purpose, self._track).serve(tunnel_to)
        finally:
            self._places.release()

    def _track(self, connection: socket.socket) -> None:
        with self._lock:
            self._sockets.add(connection)
            if self._is_closed:
                _shut_down(connection)


def _shut_down(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
