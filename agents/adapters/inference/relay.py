"""One request that goes to the provider in the program's own protocol, and the reply to it."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Self

import httpx

from agents.adapters.chat.replies import Usage
from agents.adapters.inference.requests import ProgramRequest
from agents.adapters.inference.wire import Reading
from agents.adapters.llm import error_bodies
from agents.adapters.llm.attempt import POLL_SECONDS
from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.connection import Connection, watched_client
from agents.adapters.llm.explanations import Explainer
from agents.adapters.llm.faults import ModelFault, TransientFault, TruncatedStream
from agents.adapters.llm.request import Question, check_settings, timeout_of
from agents.adapters.llm.usage import usage_of_relayed
from agents.adapters.providers.traits import BYTES_PER_TOKEN, LONGEST_REPLY_OF_ANY_MODEL
from agents.faults import Cancelled
from agents.text.masking import Secrets

# Besides an overflow, programs mend some of these themselves, such as by dropping old reasoning.
_ABOUT_THE_REQUEST = (400, 413, 422)
_LONGEST_ERROR = 20_000


class Rejected(Exception):
    """The provider refused the request for what it holds, so the program is told."""

    def __init__(self, fault: ModelFault, response: httpx.Response) -> None:
        super().__init__(str(fault))
        self.fault, self.response = fault, response


class Relay:
    """A thread of its own reads the reply, so that the call can be cut at once."""

    def __init__(
        self,
        asked: ProgramRequest,
        question: Question,
        environment: Mapping[str, str],
        secrets: Secrets,
    ) -> None:
        """Of `question`, the model, its traits and the limits count."""
        check_settings(question.model, environment)
        self._wire, self._question, self._secrets = asked.wire, question, secrets
        self._request = asked.for_provider(question.model, environment, _limit(asked, question))
        self._request.extensions["timeout"] = timeout_of(environment).as_dict()
        self._explainer = Explainer(question.model, environment)
        self._connection = Connection(may_reach_openai=True)
        self._pieces: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        self._reading = Reading()
        self._is_refusal = False
        self.error_event = b""  # With which the provider ended the stream, masked.
        self._thread = threading.Thread(target=self._receive, name="model-call", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._connection.cut()
        self._thread.join(POLL_SECONDS)

    @property
    def content_type(self) -> str:
        return "application/json" if self._connection.came_whole else "text/event-stream"

    @property
    def is_whole(self) -> bool:
        return self._reading.is_whole

    @property
    def declined(self) -> ModelFault | None:
        if not self._reading.is_filtered:
            return None
        return self._explainer.declined("content_filter", "", self._connection.tail)

    def pieces(self, cancelled: Callable[[], bool]) -> Iterator[bytes]:
        """The reply as it comes. Raises Cancelled, Rejected or ModelFault."""
        while not cancelled():
            try:
                arrived = [self._pieces.get(timeout=POLL_SECONDS)]
            except Empty:
                continue
            # All that waits goes on as one piece, since each costs a check and a write.
            arrived += [self._pieces.get() for _ in range(self._pieces.qsize())]
            if text := b"".join(each for each in arrived if isinstance(each, bytes)):
                yield text
            if arrived[-1] is None:
                return
            if isinstance(arrived[-1], Exception):
                raise self._explained(arrived[-1]) from None  # Providers quote the key in errors.
        raise Cancelled

    def usage(self) -> Usage | None:
        """What the call has cost, by estimate where the provider has not said. None if nothing."""
        reading = self._reading
        if not self._connection.may_be_charged or (self._is_refusal and not reading.usage):
            return None
        written = round(reading.written / BYTES_PER_TOKEN)
        return usage_of_relayed(
            self._question, self._wire.protocol, reading.usage, written, is_whole=reading.is_whole
        )

    def _receive(self) -> None:
        try:
            with self._connection:
                response = watched_client().send(self._request, stream=True)
                if not response.is_success or "html" in response.headers.get("content-type", ""):
                    raise TruncatedStream
                if self._connection.came_whole:
                    self._hand_on(response.content, [response.content])
                else:
                    self._read_stream(response)
                if not self._reading.is_whole:
                    raise TruncatedStream
        except Exception as error:
            self._pieces.put(None if self._reading.is_whole else error)
        else:
            self._pieces.put(None)

    def _read_stream(self, response: httpx.Response) -> None:
        """Hand on whole lines, each as soon as it has ended."""
        unended = bytearray()
        for chunk in response.iter_bytes():
            ended, newline, rest = chunk.rpartition(b"\n")
            if newline:
                self._hand_on_lines(bytes(unended) + ended + newline)
                unended.clear()
            unended += rest
        self._hand_on_lines(bytes(unended))

    def _hand_on_lines(self, text: bytes) -> None:
        lines = text.splitlines()
        data = [line[len(b"data:") :].strip() for line in lines if line.startswith(b"data:")]
        self._hand_on(text, data)

    def _hand_on(self, text: bytes, documents: list[bytes]) -> None:
        for document in documents:
            # Some servers give no finish reason.
            self._reading.is_whole |= document == b"[DONE]"
            has_failed = False
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                event = json.loads(document)
                has_failed = event.get("type") == "error" or bool(
                    event.get("response", event).get("error")
                )
                self._wire.read(event, self._reading)
            if has_failed:
                self._reading.is_whole = False
                self.error_event = f"{self._masked(text)}\n".encode()
                raise TruncatedStream
        if text:
            self._pieces.put(text)

    def _masked(self, text: bytes | bytearray) -> str:
        return self._secrets.masked(text.decode(errors="replace"))

    def _explained(self, error: Exception) -> Exception:
        fault, response = (
            self._explainer.failure(error, self._connection),
            self._connection.response,
        )
        # Some providers send a refusal as the first event of a stream, and charge nothing for it.
        self._is_refusal = not (self._reading.written or isinstance(fault, TransientFault))
        if response is None or response.status_code not in _ABOUT_THE_REQUEST:
            return fault
        said = self._masked(self._connection.body)[:_LONGEST_ERROR]
        if error_bodies.SPENT.search(said) or error_bodies.BAD_KEY.search(said):
            return fault
        headers = {"content-type": "application/json"}
        return Rejected(fault, httpx.Response(response.status_code, headers=headers, text=said))


def _limit(asked: ProgramRequest, question: Question) -> int | None:
    """The least of the program's limit and the budget's. One above the model's would be refused."""
    own = listing_of(question.model).get("max_output_tokens") or LONGEST_REPLY_OF_ANY_MODEL
    if asked.reply_limit:
        return int(min(asked.reply_limit, question.reply_limit or own, own))
    return question.reply_limit if (question.reply_limit or own) < own else None
