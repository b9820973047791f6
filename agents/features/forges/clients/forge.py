"""What Daedalus asks of a forge, and how asking can fail."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from agents.adapters.workspace.forge_hosts import ForgeHost
from agents.faults import Fault
from agents.text.cleaning import headline
from agents.text.quotations import Quotation

NAMES = {"github": "GitHub", "gitlab": "GitLab"}
TIMEOUT_SECONDS = 15
MOST_JOBS = 3

_MOST_PAGES = 10
_LOG_TAIL = 64_000  # Bytes. Far more than is quoted, so that no key is cut before it is masked.
_LOG_SECONDS = 20
_QUOTED_LOG_LINES = 150


class ForgeFault(Fault):
    """`retry_after` is the least wait in seconds, or None if waiting would not help."""

    def __init__(self, sentence: str, status: int = 0, retry_after: float | None = None) -> None:
        super().__init__(sentence)
        self.status = status
        self.retry_after = retry_after

    @property
    def is_missing(self) -> bool:
        return self.status in (404, 410)


@dataclass(frozen=True)
class Issue:
    title: str
    quotations: list[Quotation]
    can_be_closed: bool = True  # GitHub serves pull requests as issues too.


@dataclass(frozen=True)
class Proposal:
    """A pull or merge request, as the forge has it now."""

    number: int
    url: str
    head: str  # Empty while the forge has yet to work it out.
    is_open: bool
    body: str


@dataclass(frozen=True)
class Account:
    id: int
    login: str


class Forge(ABC):
    """Requests name only paths of ours: no address in a reply is ever sent the token."""

    def __init__(self, host: ForgeHost) -> None:
        self.host = host
        self.name = NAMES[host.kind]

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def account(self, login: str = "") -> Account:
        """With no login, the token's own."""

    @abstractmethod
    def issue(self, project: str, number: int) -> Issue: ...

    @abstractmethod
    def default_branch(self, project: str) -> str: ...

    @abstractmethod
    def proposals_from(self, project: str, branch: str) -> list[Proposal]:
        """Open or not, but none from a fork's branch of that name."""

    @abstractmethod
    def propose(self, project: str, branch: str, base: str, title: str, body: str) -> Proposal: ...

    @abstractmethod
    def describe(self, project: str, number: int, body: str) -> None: ...

    @abstractmethod
    def failed_jobs(self, project: str, event: str, subject_id: int) -> list[Quotation]:
        """The logs or reports behind a failure that such an event has told of."""

    def review(self, project: str, number: int, review_id: int) -> list[Quotation]:
        """All that it asks for, on a forge that keeps a review's comments together."""
        return []

    def merged_commit(self, project: str, commit: str) -> str:
        """What a trial merge brought in, on a forge that names a pipeline by such a commit."""
        return ""

    @abstractmethod
    def _page(self, path: str, query: dict[str, Any]) -> tuple[Any, bool]:
        """The reply, and whether a page follows it."""

    def _get(self, path: str) -> Any:
        return self._page(path, {})[0]

    def _list(self, path: str, within: str = "", **query: Any) -> Iterator[Any]:
        for page in range(1, _MOST_PAGES + 1):
            reply, has_more = self._page(path, {**query, "per_page": 100, "page": page})
            yield from reply[within] if within else reply
            if not has_more:
                return

    def _list_if_there(self, path: str, **query: Any) -> list[Any]:
        try:
            return list(self._list(path, **query))
        except ForgeFault as fault:
            if fault.is_missing:
                return []
            raise

    def _refused(self, status: int, headers: Mapping[str, str], message: object) -> ForgeFault:
        said, setting = headline(str(message), 300), self.host.token_setting
        if (wait := _rate_limit_wait(status, headers, said)) is not None:
            sentence = f"{self.name}'s rate limit is reached: try again in {wait:.0f} s."
            return ForgeFault(sentence, status, wait)
        if status >= 500:
            return ForgeFault(f"{self.name} failed with {status}: try again later.", status, 0)
        if status == 401 and not self.host.token:
            sentence = f"{self.name} asks for a token: set {setting}."
        elif status == 401:
            sentence = f"{self.name} does not accept {setting}: set it to a valid token."
        elif status in (403, 404):
            sentence = f"{self.name} answered {status} ({said}): check what {setting} may reach."
        else:
            sentence = f"{self.name} refused with {status}: {said}"
        return ForgeFault(sentence, status)

    def _unreachable(self) -> ForgeFault:
        sentence = f"{self.host.api_url} does not answer: check the address and the network."
        return ForgeFault(sentence, retry_after=0)


@contextmanager
def connected(host: ForgeHost) -> Iterator[Forge]:
    """The client libraries are slow to import, so only this imports them."""
    from agents.features.forges.clients.github import GitHub
    from agents.features.forges.clients.gitlab import GitLab

    forge = GitHub(host) if host.kind == "github" else GitLab(host)
    try:
        yield forge
    finally:
        forge.close()


@contextmanager
def if_offered() -> Iterator[None]:
    """For what we can do without. An outage is still raised, since waiting mends that."""
    try:
        yield
    except ForgeFault as fault:
        if fault.retry_after is not None:
            raise


def end_of_log(chunks: Iterable[bytes]) -> str:
    tail, deadline = b"", time.monotonic() + _LOG_SECONDS
    for chunk in chunks:
        tail = (tail + chunk)[-_LOG_TAIL:]
        if time.monotonic() > deadline:
            return "The log is too long to read."
    return "\n".join(tail.decode(errors="replace").splitlines()[-_QUOTED_LOG_LINES:])


def _rate_limit_wait(status: int, headers: Mapping[str, str], message: str) -> float | None:
    named = {name.lower().removeprefix("x-"): value for name, value in headers.items()}
    is_spent = named.get("ratelimit-remaining") == "0"
    is_limit = is_spent or "retry-after" in named or "rate limit" in message.lower()
    if status != 429 and not (status == 403 and is_limit):
        return None
    if named.get("retry-after", "").isdecimal():
        return int(named["retry-after"])
    if is_spent and named.get("ratelimit-reset", "").isdecimal():
        return max(1, int(named["ratelimit-reset"]) - time.time())
    return 60
