"""Gives an outside agent the tools that the built-in coder would have from its providers.

Each call is stored as a reply in the agent's conversation, and executed by the same providers.
So approvals, records and resuming after a crash work alike for both.
"""

import json
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import httpx

from agents.adapters.chat.replies import new_call_id
from agents.harness import tool_endpoint
from agents.harness.tool_calls import ToolRunner
from agents.harness.tool_provider import ToolSession
from agents.harness.tools.tool import Arguments, Tool, text
from agents.models import Entry

T = TypeVar("T")

# Programs list a server's tools once, when they start.
CALL_TOOL = Tool(
    "call_tool",
    "Call a tool that a result of this server gave you, and that is not in your list.",
    {"name": text("The tool's name."), "arguments": text("Its arguments, as a JSON object.")},
)


class OnStepThread(Protocol):
    """Has the step's thread call a function. What that raises ends the step, as usual."""

    def __call__(self, function: Callable[[], T], /) -> T: ...


class ToolServer:
    """It offers the agent's working tools, and those of the features, but not its closing tool."""

    NAME, PATH = tool_endpoint.NAME, tool_endpoint.PATH

    def __init__(self, session: ToolSession, run: OnStepThread) -> None:
        self._session, self._run = session, run
        self._runner = ToolRunner(session)
        self._tools: dict[str, Tool] = {}
        self._listed: list[dict[str, Any]] = []

    @property
    def has_tools(self) -> bool:
        return bool(self._listed)

    def resume(self) -> None:
        """Finish a call that waited or was cut off, and list the tools.

        Call it on the step's thread, before the program starts.
        """
        reply, calls = self._session.conversation.unanswered_calls()
        if reply and calls:
            self._runner.answer_calls(reply, calls)
        self._equip()
        is_extended = len(self._tools) > len(self._session.agent.working_tools)
        self._listed = [tool.schema() for tool in self._tools.values()]
        self._listed += [CALL_TOOL.schema()] if is_extended else []

    def answer(self, request: httpx.Request) -> httpx.Response:
        """Answer a request from the sandbox, on any thread but the step's."""
        return tool_endpoint.answer(
            request,
            lambda: self._listed,
            lambda name, arguments: self._run(lambda: self._call(name, arguments)),
        )

    def _call(self, name: str, arguments: Arguments) -> tuple[str, bool]:
        if name == CALL_TOOL.name:
            try:
                name, arguments = self._named_in(arguments)
            except ValueError as mistake:
                return f"Error: {mistake}", True
        conversation, known = self._session.conversation, self._tools
        self._runner.answer_calls(*self._store_call(name, arguments))
        result = conversation.entries[-1]
        said = result.message["content"]
        self._equip()
        if added := [tool for each, tool in self._tools.items() if each not in known]:
            schemas = "\n".join(json.dumps(tool.schema()["function"]) for tool in added)
            said += f"\n\nCall these through {CALL_TOOL.name}:\n{schemas}"
        return self._session.step.clean(said), bool(result.details.get("failed"))

    def _named_in(self, given: Arguments) -> tuple[str, Arguments]:
        name, arguments = given.get("name"), given.get("arguments") or {}
        if not isinstance(name, str) or name not in self._tools:
            raise ValueError(f"Name one of these tools: {', '.join(self._tools)}.")
        if isinstance(arguments, str):
            arguments = json.loads(arguments)
        if not isinstance(arguments, dict):
            raise ValueError("The arguments must be one JSON object.")
        return name, arguments

    def _store_call(self, name: str, arguments: Arguments) -> tuple[Entry, list[dict[str, Any]]]:
        session, step = self._session, self._session.step
        function = {"name": name, "arguments": json.dumps(cleaned(arguments, step.clean))}
        call: dict[str, Any] = {"id": new_call_id(), "type": "function", "function": function}
        tool = self._tools.get(name)
        problem = tool and tool.problem_with(tool.arguments_in(call))
        session.conversation.append(
            Entry.Kind.REPLY,
            {"role": "assistant", "content": "", "tool_calls": [call]},
            problems={call["id"]: problem} if problem else {},
            malformed=bool(problem),
            model=step.config.models[session.agent.model_role],
        )
        return session.conversation.entries[-1], [call]

    def _equip(self) -> None:
        self._tools = {tool.name: tool for tool in self._runner.equipped_agent().working_tools}


def cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    """JSON with `clean` applied to each of its texts."""
    if isinstance(value, dict):
        return {clean(key): cleaned(each, clean) for key, each in value.items()}
    if isinstance(value, list):
        return [cleaned(each, clean) for each in value]
    return clean(value) if isinstance(value, str) else value
