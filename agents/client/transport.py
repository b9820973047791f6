"""What carries a request to the API: HTTP, or on the server a call within the process."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes


class Transport(ABC):
    address: str  # Where people open the pages.

    @abstractmethod
    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        """Raises Unreachable if there is no reply."""

    def repository(self, named: str) -> str:
        """The name by which the server knows what a person gave as `--repo`."""
        return named

    def lacks_workers(self) -> bool:
        """Whether it is known that nothing will work on a task."""
        return False
