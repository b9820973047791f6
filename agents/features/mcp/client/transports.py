"""The two ways to a server. The SDK's own stdio transport would start it outside the sandbox."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from agents.features.mcp.client.guard import MOST_BYTES, Guard

_MOST_STRAY_LINES = 100  # Many servers greet on their standard output.
_QUOTED_BYTES = 2000
_CONNECT_SECONDS = 15


@asynccontextmanager
async def over_pipes(stdin: IO[bytes], stdout: IO[bytes], guard: Guard) -> AsyncIterator[Any]:
    """Speak to a process that runs already. Its pipes stay open afterwards."""
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(limit=MOST_BYTES)
    reading, _ = await loop.connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(lines), os.fdopen(os.dup(stdout.fileno()), "rb")
    )
    writing, _ = await loop.connect_write_pipe(
        asyncio.Protocol, os.fdopen(os.dup(stdin.fileno()), "wb")
    )
    to_client, from_server = anyio.create_memory_object_stream[SessionMessage]()
    to_server, from_client = anyio.create_memory_object_stream[SessionMessage]()
    try:
        with to_client, from_server, to_server, from_client:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, lines, to_client, guard)
                tasks.start_soon(_write, from_client, writing)
                try:
                    yield from_server, to_server
                finally:
                    tasks.cancel_scope.cancel()
    finally:
        reading.close()
        if not writing.is_closing():
            writing.abort()


async def _read(
    lines: asyncio.StreamReader, client: MemoryObjectSendStream[SessionMessage], guard: Guard
) -> None:
    strays = 0
    with client, suppress(anyio.BrokenResourceError):
        while line := await _next_line(lines, guard):
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                strays += 1
                guard.hint = f"It wrote: {line[:_QUOTED_BYTES].decode(errors='replace')}"
                if b'"jsonrpc"' in line or strays > _MOST_STRAY_LINES:
                    guard.condemn("broke the protocol")
            else:
                strays = 0
                await client.send(SessionMessage(message))


async def _next_line(lines: asyncio.StreamReader, guard: Guard) -> bytes:
    try:
        line = await lines.readline()
    except ValueError:  # The line is over the limit.
        guard.admits(MOST_BYTES + 1)
        return b""
    return line if guard.admits(len(line), messages=1) else b""


async def _write(
    client: MemoryObjectReceiveStream[SessionMessage], pipe: asyncio.WriteTransport
) -> None:
    async for each in client:
        if not pipe.is_closing():
            text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            pipe.write(f"{text}\n".encode())


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str], guard: Guard) -> AsyncIterator[Any]:
    """The SDK follows a redirect only within the URL's origin, so the headers go nowhere else."""

    async def watch(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.is_error:
            fix = ": check its token" if response.status_code in (401, 403) else ""
            guard.hint = f"It answered with HTTP {response.status_code}{fix}."
        if response.headers.get("content-encoding", "identity") != "identity":
            guard.condemn("compressed its answer unasked")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Guarded(response.stream, guard)

    async with (
        httpx2.AsyncClient(
            headers=headers | {"Accept-Encoding": "identity"},  # So that its size can be counted.
            timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None),
            event_hooks={"response": [watch]},
        ) as client,
        streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams,
    ):
        yield streams


class _Guarded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, guard: Guard) -> None:
        self._stream, self._guard = stream, guard

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            if not self._guard.admits(len(chunk), messages=chunk.count(b"\ndata:")):
                raise httpx2.ReadError(self._guard.verdict)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
