"""Which MCP tools an agent has, and which of them its requests carry."""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any

from agents.features.mcp import choices
from agents.features.mcp.client.guard import ServerFault
from agents.features.mcp.models import McpServer, McpToolList
from agents.features.mcp.servers import OwnServer, RemoteServer, Server
from agents.features.mcp.tools import McpTool, as_tool, finder
from agents.harness.recipe import committed_recipe
from agents.harness.step_context import NeedsPerson, StepContext
from agents.harness.tool_provider import ToolSession
from agents.harness.tools.tool import Tool
from agents.models import Event, Task
from agents.text.cleaning import fenced, headline
from agents.text.relevance import scores

LOADED = "mcp_loaded"  # The detail of a result that names the tools which it found.
MOST_FOUND = 5
_CHARACTERS = 8000  # For the schemas of the tools that are offered unasked.
_MOST_LOADED = 20


class Catalogue:
    def __init__(self, session: ToolSession) -> None:
        self._session = session
        self._servers: dict[str, Server] = {}  # These two by key, and for the turn.
        self._tools: dict[str, list[McpTool]] = {}

    def usable(self) -> dict[str, McpTool]:
        """Asks the database each time, so that an admin's change holds from the next call on."""
        usable: dict[str, McpTool] = {}
        for server in self._present_servers():
            if server.key not in self._tools:
                self._tools[server.key] = [as_tool(server, each) for each in self._listed(server)]
            usable |= {tool.name: tool for tool in self._tools[server.key]}
        return usable

    def offered(self) -> list[Tool]:
        """Small servers whole, and of the others what the agent has looked up, in that order."""
        usable = self.usable()
        by_server = [list(each) for _, each in groupby(usable.values(), lambda tool: tool.server)]
        whole: dict[str, McpTool] = {}
        for tools in sorted(by_server, key=_size):
            if _size([*whole.values(), *tools]) <= _CHARACTERS:
                whole |= {tool.name: tool for tool in tools}
        hidden = {name: tool for name, tool in usable.items() if name not in whole}
        if not hidden:
            return list(whole.values())
        loaded: list[str] = []
        for entry in self._session.conversation.entries:
            loaded += [n for n in entry.details.get(LOADED, ()) if n in hidden and n not in loaded]
            del loaded[:-_MOST_LOADED]
        return [*whole.values(), finder(list(hidden.values())), *(hidden[n] for n in loaded)]

    def find(self, query: str) -> list[McpTool]:
        usable, words = self.usable(), query.replace(",", " ").split()
        named = [n for n, tool in usable.items() if n in words or tool.own_name in words]
        found = scores(query, {n: f"{n} {tool.description}" for n, tool in usable.items()})
        ranked = sorted((name for name in found if found[name]), key=lambda name: -found[name])
        return [usable[name] for name in (named or ranked)[:MOST_FOUND]]

    def _present_servers(self) -> list[Server]:
        """An admin's server wins over one of the repository's with the same name."""
        session, repository = self._session, self._session.step.task.repository
        declared = committed_recipe(session.step).mcp
        present: dict[str, Server] = {n: OwnServer(session, n, d) for n, d in declared.items()}
        if repository.policy.is_directed_by_people:  # An evaluation must have no outside effects.
            rows = McpServer.objects.filter(repositories=repository).defer("tools")
            present |= {row.name: RemoteServer(session, row) for row in rows}
        for server in present.values():
            kept = self._servers.setdefault(server.key, server)
            if isinstance(kept, RemoteServer) and isinstance(server, RemoteServer):
                kept.row = server.row
        return [self._servers[server.key] for server in present.values()]

    def _listed(self, server: Server) -> list[dict[str, Any]]:
        """The tools as the task first saw them. So later steps start no server until a call."""
        step = self._session.step
        if kept := McpToolList.objects.filter(task=step.task, server=server.key, is_settled=True):
            return kept[0].tools
        try:
            tools = self._ask(server)
        except ServerFault as fault:
            return self._without(server, fault)
        with step.lease.write():
            self._keep(server, tools=tools, is_settled=True)
            told = f"Connected to the MCP server {server.name}. Tools: {len(tools)}."
            step.log(Event.Kind.INFO, told)
        return tools

    def _ask(self, server: Server) -> list[dict[str, Any]]:
        if isinstance(server, RemoteServer):
            return server.tools()
        env, fault = self._session.env, None
        with env.changing_files():
            try:
                tools = server.tools()
            except ServerFault as error:
                fault = error
            with env.saving_files():  # It may have written as it started.
                pass
        if fault:
            raise fault
        return tools

    def _without(self, server: Server, fault: ServerFault) -> list[dict[str, Any]]:
        step = self._session.step
        is_alone = not step.task.repository.policy.is_directed_by_people
        told = f"The MCP server {server.name} gave no tools.\n\n{fenced(f'It {fault}')}"
        with step.lease.write():
            listed = self._keep(server, is_settled=is_alone)
            if is_alone:
                step.warn(f"{headline(told)} The task goes on without it.\nIt {fault}")
                return []
        raise NeedsPerson(f"{told}\n\n{server.fix}", choices.about_server(listed))

    def _keep(self, server: Server, **fields: Any) -> McpToolList:
        task = self._session.step.task
        return McpToolList.objects.update_or_create(fields, task=task, server=server.key)[0]


def forget_tool_lists(step: StepContext) -> Callable[[Task], None]:
    def forget(task: Task) -> None:
        McpToolList.objects.filter(task=task).delete()

    return forget


def _size(tools: list[McpTool]) -> int:
    return sum(len(json.dumps(tool.schema())) for tool in tools)
