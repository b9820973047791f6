"""Asks a running `ddl run` to take a checkpoint. It watches the files, and so is much quicker."""

from __future__ import annotations

import _socket  # `socket` imports `enum` and `selectors`, which are slow.
import os

from checkpoints.store import Snapshot, quickjson
from checkpoints.store.files import remove

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.state import State

GREETING = b"1"  # The version of this exchange: ddl may be upgraded while an agent runs.
PATIENCE_SECONDS = 1  # For the greeting. `ddl run` may be suspended.


def hand_over(state: State, request: dict[str, Any]) -> Snapshot | None:
    """`request` holds the arguments of `Store.snapshot`. None if the caller must take it itself."""
    try:
        directory = os.open(state.watchers_directory, os.O_RDONLY)
    except OSError:
        return None
    try:
        for name in os.listdir(directory):
            if not name.startswith(".") and (snapshot := _ask(address(directory, name), request)):
                return snapshot
        return None
    finally:
        os.close(directory)


def address(directory: int, name: str) -> str:
    """A socket's path may hold only 107 bytes, which the state directory's alone can pass."""
    return f"/proc/self/fd/{directory}/{name}"


def send(connection: _socket.socket, message: dict[str, Any]) -> None:
    connection.sendall(quickjson.dumps(message).encode() + b"\n")


def receive(connection: _socket.socket) -> dict[str, Any]:
    parts = [connection.recv(1 << 16)]
    while parts[-1] and not parts[-1].endswith(b"\n"):
        parts.append(connection.recv(1 << 16))
    if not parts[-1]:
        raise ConnectionResetError
    return quickjson.loads(b"".join(parts).decode())


def _ask(path: str, request: dict[str, Any]) -> Snapshot | None:
    connection = None
    try:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(path)
        if connection.recv(1) != GREETING:
            return None
        connection.settimeout(None)
        send(connection, request)
        return Snapshot(**receive(connection))
    except ConnectionRefusedError:  # Its `ddl run` was killed.
        remove(path)
        return None
    except OSError:
        return None
    finally:
        if connection:
            connection.close()
