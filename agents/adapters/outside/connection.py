"""The client's side of the Agent Client Protocol, for a caller that has threads and no loop."""

import asyncio
import json
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

from acp import CLIENT_METHODS, WIRE_VALIDATION_CONTEXT, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from agents.text.cleaning import headline

Update = (
    schema.AgentMessageChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
)
Model = TypeVar("Model", bound=BaseModel)

# What a program may send between two of its model calls.
MOST_BYTES = 32 * 10**6
MOST_MESSAGES = 100_000
_UPDATES: dict[str, type[Update]] = {
    "agent_message_chunk": schema.AgentMessageChunk,
    "tool_call": schema.ToolCallStart,
    "tool_call_update": schema.ToolCallProgress,
    "plan": schema.AgentPlanUpdate,
}


class Misbehaved(Exception):
    """The program did what no agent may. The message goes on from the program's name."""


class AgentConnection:
    """`on_update` and `before_permitting` are called on the connection's own thread.

    Every permission is given once the future from `before_permitting` is done, since the sandbox
    is what limits the program.
    """

    def __init__(
        self, on_update: Callable[[Update], None], before_permitting: Callable[[], Future[None]]
    ) -> None:
        self.problem: Misbehaved | None = None
        self._on_update, self._before_permitting = on_update, before_permitting
        self._bytes = self._messages = 0

    @contextmanager
    def over(self, stdin: IO[bytes], stdout: IO[bytes]) -> Iterator[None]:
        ready: Future[None] = Future()
        thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(stdin, stdout, ready)), name="acp", daemon=True
        )
        thread.start()
        ready.result()
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._done.set)
            thread.join()

    def ask(self, method: str, request: BaseModel, answer: type[Model]) -> Future[Model]:
        """The future raises RequestError, Misbehaved, or ConnectionError once the program ends."""

        async def asking() -> Model:
            sent = request.model_dump(mode="json", by_alias=True, exclude_none=True)
            return _parsed(answer, await self._connection.send_request(method, sent) or {})

        return asyncio.run_coroutine_threadsafe(asking(), self._loop)

    def renew_allowance(self) -> None:
        self._bytes = self._messages = 0

    # The library's transport. Its own would hold a line of any length, and skip one of nonsense.

    async def send(self, message: dict[str, Any]) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        try:
            while not self.problem and (line := await self._line()):
                if line.strip():
                    return _message_in(line)
        except Misbehaved as problem:
            self.problem = problem
        return None

    async def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.abort()

    async def _serve(self, stdin: IO[bytes], stdout: IO[bytes], ready: Future[None]) -> None:
        self._loop, self._done = asyncio.get_running_loop(), asyncio.Event()
        self._reader = asyncio.StreamReader(limit=MOST_BYTES)
        try:
            reading, _ = await self._loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(self._reader), _copy(stdout, "rb")
            )
            self._writer, _ = await self._loop.connect_write_pipe(
                asyncio.Protocol, _copy(stdin, "wb")
            )
        except OSError as error:
            ready.set_exception(error)
            return
        async with Connection(self._handle, self) as self._connection:
            ready.set_result(None)
            await self._done.wait()
        reading.close()

    async def _line(self) -> bytes:
        with suppress(ValueError):  # The line alone is too long.
            line = await self._reader.readline()
            self._bytes += len(line)
            self._messages += 1
            if self._bytes <= MOST_BYTES and self._messages <= MOST_MESSAGES:
                return line if line.endswith(b"\n") else b""  # It died in mid-line.
        raise Misbehaved(
            f"flooded its output, with over {MOST_BYTES // 10**6} MB or {MOST_MESSAGES:,} messages "
            "between two model calls"
        )

    async def _handle(self, method: str, params: Any, is_notification: bool) -> BaseModel | None:
        try:
            if method == CLIENT_METHODS["session_update"]:
                self._hear(params)
            elif method == CLIENT_METHODS["session_request_permission"]:
                return await self._permit(_parsed(schema.RequestPermissionRequest, params))
            elif not is_notification:
                raise RequestError.method_not_found(method)
        except Misbehaved as problem:
            self.problem = problem
        return None

    def _hear(self, params: Any) -> None:
        try:
            kind = _UPDATES.get(params["update"]["sessionUpdate"])
        except (KeyError, TypeError):
            raise Misbehaved("broke the protocol, with an update of no kind") from None
        if kind:
            self._on_update(_parsed(kind, params["update"]))

    async def _permit(self, request: schema.RequestPermissionRequest) -> BaseModel:
        self._on_update(schema.ToolCallProgress(**dict(request.tool_call)))
        await asyncio.wrap_future(self._before_permitting())
        for kind in ("allow_once", "allow_always"):
            for option in request.options:
                if option.kind == kind:
                    allowed = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                    return schema.RequestPermissionResponse(outcome=allowed)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _copy(pipe: IO[bytes], mode: str) -> IO[bytes]:
    """The loop closes what it is given, and the process closes its own."""
    return os.fdopen(os.dup(pipe.fileno()), mode, buffering=0)


def _message_in(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        message = json.loads(line)
        is_message = isinstance(message, dict) and message.get("jsonrpc") == "2.0"
        if is_message and isinstance(message.get("error") or {}, dict):
            return message
    shown = headline(line[:1000].decode(errors="replace"))
    raise Misbehaved(f"broke the protocol, with a line that is no JSON-RPC message ({shown})")


def _parsed(model: type[Model], sent: Any) -> Model:
    try:
        return model.model_validate(sent, context=WIRE_VALIDATION_CONTEXT)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Misbehaved(
            f"broke the protocol, in {model.__name__} {place} ({first['msg']})"
        ) from None
