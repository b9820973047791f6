"""Sends a hook's work to a running `ddl run`, which watches the files and so is faster."""

import _socket  # `socket` imports `enum` and `selectors`, which are slow.
import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WATCHERS = "watchers"  # In the state directory, with a socket for each `ddl run`.
STATE_VARIABLE = "DDL_STATE"  # Leads a hook without `--state` to the `ddl run` that it is under.
PROTOCOL_VERSION = b"1"  # Checked first, since ddl may be upgraded while an agent runs.
HOOK_TIMEOUT_SECONDS = 300  # How long agents are told to wait for a hook.
CONNECT_SECONDS = 0.5  # For the first byte: `ddl run` may be suspended.


def ask(state_directory: str, job: str, request: "dict[str, Any]") -> "Any":
    """Have a `ddl run` do the job. Returns its reply, or None if the caller must do it."""
    try:
        directory = os.open(f"{state_directory}/{WATCHERS}", os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return None
    try:
        for name in os.listdir(directory):
            if not name.startswith(".") and (reply := _ask(address(directory, name), job, request)):
                return reply
        return None
    finally:
        os.close(directory)


def environment() -> list[str | None]:
    """The variables that a hook reads. `ddl run` answers only if its own values match."""
    names = ("HOME", "DAEDALUS_HOME", "DDL_ON_FAILURE", "CLAUDE_CONFIG_DIR")
    return [os.environ.get(name) for name in names]


def address(directory: int, name: str) -> str:
    """A short path to the socket: the limit is 107 bytes, and the real path may be longer."""
    return f"/proc/self/fd/{directory}/{name}"


def send(connection: _socket.socket, message: "Any") -> None:
    connection.sendall(marshal.dumps(message, 4))
    connection.shutdown(_socket.SHUT_WR)


def receive(connection: _socket.socket) -> "Any":
    return marshal.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))


def _ask(path: str, job: str, request: "dict[str, Any]") -> "Any":
    connection = None
    try:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        connection.settimeout(CONNECT_SECONDS)
        try:
            connection.connect(path)
        except ConnectionRefusedError:  # The `ddl run` that made this socket was killed.
            os.unlink(path)
            return None
        if connection.recv(1) != PROTOCOL_VERSION:
            return None
        connection.settimeout(None)
        send(connection, (job, request))
        return receive(connection)
    except (OSError, EOFError):
        return None
    finally:
        if connection:
            connection.close()
