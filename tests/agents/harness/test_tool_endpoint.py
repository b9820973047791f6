"""The MCP server that outside agents are given, as the official client sees it."""

import asyncio

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from agents.faults import Cancelled
from agents.harness.tool_endpoint import answer
from agents.harness.tools.tool import Tool, text

pytestmark = pytest.mark.slow  # Importing the SDK takes a second or two.

URL = "http://gateway.invalid/mcp"
LONG = "mcp__tracker__" + "list_everything_" * 3
TOOLS = [
    Tool(name, "Looks it up.", {"query": text("Words.")}).schema()
    for name in ("fetch_url", "mcp__docs__search", LONG)
]


def call(name, arguments):
    if arguments["query"] == "wait":
        raise Cancelled
    return f"{name} found {arguments['query']}", arguments["query"] == "nothing"


def talk(mode, conversation):
    async def forward(sent):
        request = httpx.Request(sent.method, URL, headers=sent.headers.raw, content=sent.content)
        got = await asyncio.to_thread(answer, request, lambda: TOOLS, call)
        return httpx2.Response(got.status_code, headers=got.headers.raw, content=got.content)

    async def run():
        async with (
            httpx2.AsyncClient(transport=httpx2.MockTransport(forward)) as http,
            Client(streamable_http_client(URL, http_client=http), mode=mode) as client,
        ):
            return await conversation(client)

    return asyncio.run(run())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_client_of_either_protocol_lists_tools_and_calls_them_by_short_names(mode):
    async def conversation(client):
        tools = (await client.list_tools()).tools
        asked = [(tool.name, "it") for tool in tools]
        asked += [("fetch_url", "nothing"), ("fetch_url", "wait"), ("finish", "it")]
        return tools, [await client.call_tool(name, {"query": query}) for name, query in asked]

    tools, results = talk(mode, conversation)

    assert [tool.name for tool in tools[:2]] == ["fetch_url", "docs__search"]
    assert len(f"mcp__daedalus__{tools[2].name}") == 64
    assert tools[0].input_schema == TOOLS[0]["function"]["parameters"]
    said = [result.content[0].text for result in results]
    assert said[:3] == ["fetch_url found it", "mcp__docs__search found it", f"{LONG} found it"]
    assert "paused or stopped" in said[4]
    assert "There is no tool 'finish'" in said[5]
    assert [result.is_error for result in results] == [False] * 3 + [True] * 3


@pytest.mark.parametrize(
    ("method", "body", "status"),
    [("GET", b"", 405), ("POST", b"{", 400), ("POST", b" " * 1_000_001, 413)],
    ids=["a stream", "no JSON", "too large"],
)
def test_other_requests_are_refused(method, body, status):
    headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
    request = httpx.Request(method, URL, headers=headers, content=body)

    assert answer(request, lambda: TOOLS, call).status_code == status
