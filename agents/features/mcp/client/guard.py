"""What a server may send, and how a connection to one that misbehaves is ended."""

from collections.abc import Callable

from agents.faults import Fault

MOST_BYTES = 4_000_000
_MOST_MESSAGES = 10_000


class ServerFault(Fault):
    """The connection is of no more use. The message goes on from the server's name."""


class Guard:
    """Shared by a connection and its transport. Its counts begin anew with each request."""

    def __init__(self) -> None:
        self.verdict = ""  # Why the transport ended the connection.
        self.hint = ""  # What the transport has seen that may explain a failure.
        self.on_verdict: Callable[[], None] = lambda: None
        self._bytes = self._messages = 0

    def reset(self) -> None:
        self._bytes = self._messages = 0
        self.hint = ""

    def admits(self, size: int, messages: int = 0) -> bool:
        self._bytes += size
        self._messages += messages
        if self._bytes > MOST_BYTES:
            self.condemn(f"sent over {MOST_BYTES // 10**6} MB for one request")
        elif self._messages > _MOST_MESSAGES:
            self.condemn(f"sent over {_MOST_MESSAGES:,} messages for one request")
        return not self.verdict

    def condemn(self, verdict: str) -> None:
        self.verdict = self.verdict or verdict
        self.on_verdict()
