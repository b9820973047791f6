"""A server's tool as a model is offered it, and the tool that looks more of them up."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.adapters.chat.tool_arguments import problem_with_arguments
from agents.adapters.chat.tool_names import portable_name
from agents.features.mcp.schemas import Schema
from agents.features.mcp.servers import Server
from agents.harness.tools.tool import Arguments, Tool, text
from agents.text.cleaning import headline

PREFIX = "mcp__"
FIND = "find_mcp_tools"


@dataclass(frozen=True, kw_only=True)
class McpTool(Tool):
    server: Server = field(compare=False)
    own_name: str  # As its server knows it.
    portable_schema: Schema
    is_read_only: bool  # By its server's word.

    @property
    def parameters(self) -> dict[str, Any]:
        return self.portable_schema

    def arguments_in(self, call: dict[str, Any]) -> Arguments:
        """Null leaves out an option, as for any tool, unless the option takes null."""
        given = json.loads(call["function"]["arguments"])
        options = {k: v.get("anyOf", ()) for k, v in self.parameters["properties"].items()}
        nullable = {key for key, kinds in options.items() if {"type": "null"} in kinds}
        return {key: value for key, value in given.items() if value is not None or key in nullable}

    def problem_with(self, arguments: Arguments) -> str | None:
        """Only the server has the whole schema, so it checks all but size and presence."""
        lenient = {"properties": {}, "required": self.parameters.get("required", [])}
        return problem_with_arguments(self.name, lenient, arguments)

    def describe_call(self, arguments: Arguments) -> str:
        given = json.dumps(arguments, ensure_ascii=False) if arguments else ""
        return headline(f"{self.name} {given}", 1000)

    def location_of(self, arguments: Arguments) -> Arguments:
        return {"path": json.dumps([self.name, arguments])}


def as_tool(server: Server, listed: dict[str, Any]) -> McpTool:
    return McpTool(
        portable_name(f"{PREFIX}{server.name}__{listed['name']}"),
        listed["description"] or f"A tool of the MCP server {server.name}.",
        {},
        server=server,
        own_name=listed["name"],
        portable_schema=listed["schema"],
        is_read_only=listed["read_only"],
    )


def finder(hidden: Sequence[McpTool]) -> Tool:
    counts = Counter(tool.server.name for tool in hidden)
    servers = ", ".join(f"{name} ({count} tools)" for name, count in counts.items())
    return Tool(
        FIND,
        f"Look up tools of these MCP servers: {servers}. Those that are found are yours from your "
        "next reply on. A server's name alone lists the names of its tools.",
        {"query": text("A few words for what the tool should do, or tools' names.", minLength=1)},
    )
