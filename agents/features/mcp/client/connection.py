"""A connection for synchronous callers. The SDK runs on a thread of its own."""

import asyncio
import json
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, ConnectionClosedError, MCPError, types
from mcp.client import Transport

from agents.faults import Cancelled
from agents.features.mcp.client.guard import Guard, ServerFault
from agents.features.mcp.schemas import Clean, portable_schema, short_text

MOST_TOOLS = 500

_POLL_SECONDS = 0.05
_GOODBYE_SECONDS = 0.2
# After a connection has closed, for the transport to say why or the process to give its exit code.
_EXPLAINING_SECONDS = 3
_LONGEST_NAME = 200
_QUOTED_CHARACTERS = 500

T = TypeVar("T")


class Connection:
    """Each method raises ServerFault, or Cancelled. All text that it returns is cleaned."""

    def __init__(
        self,
        transport: Callable[[Guard], Transport],
        clean: Clean,
        seconds: float,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._transport, self._clean, self._cancelled = transport, clean, cancelled
        self._guard = Guard()
        self._loop = asyncio.new_event_loop()
        self._scope: anyio.CancelScope | None = None
        self._is_closed = False
        self._opened: Future[Client] = Future()
        self._ended: Future[None] = Future()
        threading.Thread(target=self._run, daemon=True).start()
        try:
            self._client = self._await(self._opened, seconds)
        except BaseException:
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        return not (self._is_closed or self._ended.done() or self._guard.verdict)

    def tools(self, seconds: float) -> list[dict[str, Any]]:
        """The server's tools, by name, each as plain data."""
        listed = {tool.name: tool for tool in self._request(self._all_tools, seconds)}
        return [
            {
                "name": name,
                "description": short_text(tool.description or tool.title, self._clean),
                "schema": portable_schema(tool.input_schema, self._clean),
                "read_only": bool(tool.annotations and tool.annotations.read_only_hint),
            }
            for name, tool in sorted(listed.items())
            if 0 < len(name) <= _LONGEST_NAME and self._clean(name) == name
        ]

    def call(self, name: str, arguments: dict[str, Any], seconds: float) -> tuple[str, bool]:
        """The result as text, and whether the server says that the call failed."""
        text, failed = self._request(lambda: self._call(name, arguments), seconds)
        return self._clean(text), failed

    def close(self) -> None:
        """Returns at once, even if the server does not answer the goodbye."""
        if not self._is_closed:
            self._is_closed = True
            with suppress(RuntimeError):  # The loop has closed already.
                self._loop.call_soon_threadsafe(self._hang_up)
            wait([self._ended], _GOODBYE_SECONDS)

    def _request(self, request: Callable[[], Coroutine[Any, Any, T]], seconds: float) -> T:
        self._guard.reset()
        answer: Future[T] = Future()
        if self.is_open:
            with suppress(RuntimeError):
                answer = asyncio.run_coroutine_threadsafe(request(), self._loop)
        try:
            return self._await(answer, seconds)
        except BaseException:
            with suppress(RuntimeError):
                answer.cancel()  # The SDK tells the server.
            self.close()
            raise

    def _await(self, answer: Future[T], seconds: float) -> T:
        deadline = time.monotonic() + seconds
        either: list[Future[Any]] = [answer, self._ended]
        while not (wait(either, _POLL_SECONDS, FIRST_COMPLETED).done or self._guard.verdict):
            if self._cancelled():
                raise Cancelled
            if time.monotonic() > deadline:
                raise self._fault(f"did not answer within {seconds:g} seconds")
        error = answer.exception() if answer.done() and not answer.cancelled() else None
        if answer.done() and not (answer.cancelled() or error):
            return answer.result()
        if not error or isinstance(error, ConnectionClosedError):
            wait([self._ended], _EXPLAINING_SECONDS)
            error = (self._ended.done() and self._ended.exception()) or error
        raise self._fault(self._guard.verdict or _explained(error))

    def _fault(self, what: str) -> ServerFault:
        parts = (f"{what.rstrip('.')}.", self._guard.hint)
        said = (short_text(each, self._clean, _QUOTED_CHARACTERS) for each in parts)
        return ServerFault(" ".join(said).strip())

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except BaseException as error:
            self._ended.set_exception(_first(error))
        else:
            self._ended.set_result(None)

    async def _serve(self) -> None:
        self._guard.on_verdict = self._hang_up
        with anyio.CancelScope() as self._scope:
            # The older handshake goes first, since some servers quit on any other first request.
            try:
                await self._hold("legacy")
            except Exception as error:
                if self._opened.done() or type(_first(error)) is not MCPError:
                    raise
                await self._hold("auto")

    async def _hold(self, mode: str) -> None:
        if self._is_closed:
            return
        transport = self._transport(self._guard)
        async with Client(transport, mode=mode, cache=None, validate_tool_results=False) as client:
            self._opened.set_result(client)
            await anyio.sleep_forever()

    def _hang_up(self) -> None:
        if self._scope:
            self._scope.cancel()

    async def _all_tools(self) -> list[types.Tool]:
        tools: list[types.Tool] = []
        cursor = None
        while self._client.server_capabilities.tools is not None:
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if len(tools) > MOST_TOOLS:
                raise ServerFault(f"has over {MOST_TOOLS} tools")
            if not (cursor := page.next_cursor):
                break
        return tools

    async def _call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        try:
            result = await self._client.call_tool(name, arguments)
        except MCPError as error:
            is_of_transport = error.code in (types.PARSE_ERROR, types.INVALID_REQUEST)
            if type(error) is not MCPError or is_of_transport or "HTTP" in self._guard.hint:
                raise
            return error.message, True
        texts = [_as_text(block) for block in result.content]
        has_text = any(isinstance(block, types.TextContent) for block in result.content)
        if result.structured_content is not None and not has_text:
            texts.append(json.dumps(result.structured_content, ensure_ascii=False))
        return "\n".join(texts), result.is_error


def _as_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[Link: {block.name}, {block.uri}]"
    if not isinstance(block, types.EmbeddedResource):
        return f"[Left out: {block.type}, {block.mime_type}]"
    if isinstance(block.resource, types.TextResourceContents):
        return f"[{block.resource.uri}]\n{block.resource.text}"
    return f"[Left out: the binary file {block.resource.uri}]"


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _explained(error: BaseException | None) -> str:
    if error is None or isinstance(error, ConnectionClosedError):
        return "closed the connection"
    if isinstance(error, ServerFault):
        return str(error)
    if isinstance(error, MCPError):
        return f"refused the request: {error.message}"
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return f"cannot be reached ({error or 'timed out'})"
    if isinstance(error, httpx2.HTTPError):  # Its text may quote a header.
        return f"broke off the connection ({type(error).__name__})"
    return f"broke the protocol: {error}"
