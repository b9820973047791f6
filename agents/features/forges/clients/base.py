"""What each forge's package provides: a plugin, and a client with shared paging and errors."""

import hmac
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from agents.adapters.workspace.forge_hosts import FORGES, ForgeHost
from agents.faults import Fault
from agents.features.forges.clients.events import WebhookEvent
from agents.hooks import ProposedChange
from agents.refusals import Refusal
from agents.text.cleaning import headline
from agents.text.quotations import Quotation

TIMEOUT_SECONDS = 15
MAX_FAILED_JOBS = 3  # Whose logs are quoted to one follow-up.

_MAX_PAGES = 10
_LOG_TAIL = 64_000  # Bytes. Far more than is quoted, so that no key is cut before it is masked.
_LOG_SECONDS = 20
_QUOTED_LOG_LINES = 150


@dataclass(frozen=True)
class ForgePlugin:
    client: str  # The dotted path of its ForgeClient, since client libraries are slow to import.
    noun: str  # Its word for a pull request.
    public_host: str
    own_address: str  # How the address of a self-hosted one is written.
    token_needs: str  # The rights to give a token, as a sentence.
    # For each setting that may hold a webhook secret, strongest first: check(headers, body, secret)
    signature_checks: Mapping[str, Callable[[Mapping[str, str], bytes, str], bool]]
    # Given the headers, the payload, the label that starts tasks, and the forge's web address.
    parse_event: Callable[[Mapping[str, str], Any, str, str], WebhookEvent]
    # A review or a failure comes as several deliveries. The first waits this long for the others.
    burst: timedelta
    has_app_tokens: bool = False  # Such a token gets a 403 for "who am I", and may do all else.


class BadSignature(Refusal):
    status = 401


class ForgeFault(Fault):
    """A failed API call. `retry_after` is the least wait in seconds, or None if none helps."""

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
class RemotePullRequest:
    """A pull or merge request, as the forge has it now."""

    number: int
    url: str
    head: str  # Its last commit. Empty until the forge has computed it.
    is_open: bool
    body: str
    is_merged: bool = False

    @property
    def ending(self) -> str:
        return "" if self.is_open else "merged" if self.is_merged else "closed"


@dataclass(frozen=True)
class Account:
    id: int
    login: str


@dataclass(frozen=True)
class Proposal:
    """Somebody's pull request, with all that a review of it needs."""

    change: ProposedChange
    is_open: bool
    author: Account
    source_branch: str
    fork: str = ""  # The id of the fork that it comes from, where a status belongs in the fork.


class StatusState(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    FAILURE = "failure"
    ABANDONED = "abandoned"  # The review has no result.


@dataclass(frozen=True)
class CommitStatus:
    commit: str
    state: StatusState
    description: str  # In our own words. GitHub takes 140 characters.
    url: str


class ForgeClient(ABC):
    """A forge's API. It requests only paths that it builds, so no URL in a reply gets the token."""

    def __init__(self, host: ForgeHost) -> None:
        self.host = host
        self.name = FORGES[host.kind].name

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def account(self, login: str = "") -> Account:
        """The account with this login or, with none, the token's own."""

    @abstractmethod
    def issue(self, project: str, number: int) -> Issue: ...

    @abstractmethod
    def default_branch(self, project: str) -> str: ...

    @abstractmethod
    def pull_requests_from(self, project: str, branch: str) -> list[RemotePullRequest]:
        """The branch's pull requests, open or not, but none from a fork's branch of that name."""

    @abstractmethod
    def create_pull_request(
        self, project: str, branch: str, base: str, title: str, body: str
    ) -> RemotePullRequest: ...

    @abstractmethod
    def update_body(self, project: str, number: int, body: str) -> None: ...

    @abstractmethod
    def proposal(self, project: str, number: int) -> Proposal: ...

    @abstractmethod
    def set_status(self, project: str, status: CommitStatus, *, branch: str, fork: str) -> None:
        """Set our status on a commit of a pull request from that branch. A repeat does no harm."""

    @abstractmethod
    def comments(self, project: str, number: int) -> Iterator[tuple[int, str]]:
        """The id and the text of each general comment on a pull request."""

    @abstractmethod
    def write_comment(self, project: str, number: int, body: str, comment_id: int | None) -> int:
        """Replace that comment's text or, with none, add a comment. Returns its id."""

    @abstractmethod
    def failed_jobs(self, project: str, event: str, subject_id: int) -> list[Quotation]:
        """The logs or reports of the failed jobs behind a webhook event."""

    def review(self, project: str, number: int, review_id: int) -> list[Quotation]:
        """A review's summary and comments, on a forge that keeps them together."""
        return []

    def merged_commit(self, project: str, commit: str) -> str:
        """The source commit of a trial merge, on a forge whose pipelines run on such merges."""
        return ""

    @abstractmethod
    def _page(self, path: str, query: dict[str, Any]) -> tuple[Any, bool]:
        """GET one page. Returns its JSON, and whether another page follows."""

    def _get(self, path: str) -> Any:
        return self._page(path, {})[0]

    def _list(self, path: str, within: str = "", **query: Any) -> Iterator[Any]:
        for page in range(1, _MAX_PAGES + 1):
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
        detail, setting = headline(str(message), 300), self.host.token_setting
        if (wait := _rate_limit_wait(status, headers, detail)) is not None:
            sentence = f"{self.name}'s rate limit is reached: try again in {wait:.0f} s."
            return ForgeFault(sentence, status, wait)
        if status >= 500:
            return ForgeFault(f"{self.name} failed with {status}: try again later.", status, 0)
        if status == 401 and not self.host.token:
            sentence = f"{self.name} asks for a token: set {setting} in Settings."
        elif status == 401:
            sentence = f"{self.name} does not accept {setting}: replace it in Settings."
        elif status in (403, 404):
            sentence = f"{self.name} answered {status} ({detail}): check what {setting} may reach."
        else:
            sentence = f"{self.name} refused with {status}: {detail}"
        return ForgeFault(sentence, status)

    def _unreachable(self) -> ForgeFault:
        sentence = f"{self.host.api_url} does not answer: check the address and the network."
        return ForgeFault(sentence, retry_after=0)


@contextmanager
def ignoring_refusals() -> Iterator[None]:
    """Skip an optional call that the forge refuses. An outage is raised, to be retried."""
    try:
        yield
    except ForgeFault as fault:
        if fault.retry_after is not None:
            raise


def equal_secrets(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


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
