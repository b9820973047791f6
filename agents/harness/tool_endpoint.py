"""Offers tools to an outside agent as an MCP server: streamable HTTP, with no sessions."""

import asyncio
from collections.abc import Callable
from typing import Any

import httpx

from agents.adapters.chat.tool_names import portable_name
from agents.faults import Cancelled

NAME = "daedalus"
PATH = "/mcp"

_LARGEST_REQUEST_BYTES = 1_000_000
# Programs put `mcp__daedalus__` or the like before a name, and providers take 64 characters.
_LONGEST_NAME = 64 - len(f"mcp__{NAME}__")
_ENDED = "The task has paused or stopped, so this call has no result yet."

Tools = Callable[[], list[dict[str, Any]]]  # Gives each tool as `Tool.schema` does.
Call = Callable[[str, dict[str, Any]], tuple[str, bool]]  # Gives the result, and if it failed.


def answer(request: httpx.Request, tools: Tools, call: Call) -> httpx.Response:
    """Answer one request from the sandbox. `tools` and `call` may block, or raise Cancelled."""
    assert isinstance(request.stream, httpx.SyncByteStream)
    body = bytearray()
    for chunk in request.stream:
        body += chunk
        if len(body) > _LARGEST_REQUEST_BYTES:
            limit = f"A request may have {_LARGEST_REQUEST_BYTES:,} bytes: send less."
            return httpx.Response(413, text=limit)
    whole = httpx.Request(request.method, request.url, headers=request.headers, content=bytes(body))
    return asyncio.run(_answer(whole, tools, call))


def served_name(name: str) -> str:
    return portable_name(name.removeprefix("mcp__"), _LONGEST_NAME)


async def _answer(request: httpx.Request, tools: Tools, call: Call) -> httpx.Response:
    # Imported late: it takes about a second, which a worker without outside agents is spared.
    from mcp import types
    from mcp.server import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    def offered() -> dict[str, dict[str, Any]]:
        return {served_name(each["function"]["name"]): each["function"] for each in tools()}

    def listed() -> types.ListToolsResult:
        described = [
            types.Tool(name=name, description=tool["description"], input_schema=tool["parameters"])
            for name, tool in offered().items()
        ]
        return types.ListToolsResult(tools=described)

    def called(name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        try:
            if name not in (known := offered()):
                return f"There is no tool {name[:80]!r}. There are: {', '.join(known)}.", True
            return call(known[name]["name"], arguments)
        except Cancelled:
            return _ENDED, True

    async def list_tools(context: Any, parameters: Any) -> types.ListToolsResult:
        try:
            return await asyncio.to_thread(listed)
        except Cancelled:
            return types.ListToolsResult(tools=[])

    async def call_tool(context: Any, given: types.CallToolRequestParams) -> types.CallToolResult:
        text, failed = await asyncio.to_thread(called, given.name, given.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    server = Server(NAME, version="1", on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    application: Any = manager.handle_request
    async with manager.run():
        response = await httpx.ASGITransport(application).handle_async_request(request)
        content = await response.aread()
    return httpx.Response(response.status_code, headers=response.headers, content=content)
