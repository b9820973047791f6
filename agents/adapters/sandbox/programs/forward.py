"""Forwards each loopback port among its arguments to the Unix socket of that name.

It runs in the sandbox, on any Python 3, and prints a line once it listens.
"""

import contextlib
import socket
import sys
import threading


def copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for chunk in iter(lambda: source.recv(262144), b""):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def forward(client: socket.socket, name: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as gateway:
        gateway.connect(name)
        sending = threading.Thread(target=copy, args=(client, gateway))
        sending.start()
        copy(gateway, client)
        sending.join()


def serve(listener: socket.socket, name: str) -> None:
    while True:
        threading.Thread(target=forward, args=(listener.accept()[0], name)).start()


if __name__ == "__main__":
    listeners = {name: socket.socket() for name in sys.argv[1:]}
    for name, listener in listeners.items():
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # A network may outlast it.
        listener.bind(("127.0.0.1", int(name)))
        listener.listen(1024)
    print("listening", flush=True)
    for name, listener in listeners.items():
        threading.Thread(target=serve, args=(listener, name)).start()
    threading.Event().wait()  # No thread can be started once the main one has ended.
