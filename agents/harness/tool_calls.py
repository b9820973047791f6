"""Handing the tool calls of a stored reply to their providers, one after another."""

from typing import Any

from agents import hooks
from agents.harness.builtin_providers import ClosingProvider, QuestionProvider, WorkspaceProvider
from agents.harness.roles import Agent
from agents.harness.tool_provider import ToolCall, ToolProvider, ToolSession
from agents.models import Entry

_BUILT_IN: tuple[type[ToolProvider], ...] = (ClosingProvider, QuestionProvider, WorkspaceProvider)


class ToolRunner:
    def __init__(self, session: ToolSession) -> None:
        self._session = session
        # The first that has a name gets its calls, so no feature can replace a tool of the core.
        self._providers = [provider(session) for provider in (*_BUILT_IN, *hooks.tool_providers)]

    def equipped_agent(self) -> Agent:
        """The agent with all the tools of its next request."""
        agent = self._session.agent
        for provider in self._providers:
            agent = provider.equip(agent)
        return agent

    def answer_calls(self, reply: Entry, calls: list[dict[str, Any]]) -> None:
        """Each result is stored before the next call runs."""
        session, closing = self._session, self._session.agent.closing.name
        # The closing call goes last, since it is refused if another call has failed.
        for call in sorted(calls, key=lambda c: c["function"]["name"] == closing):
            session.step.before_call()
            if problem := reply.details["problems"].get(call["id"]):
                session.refuse(call, problem)
            else:
                self._execute(reply, call)

    def _execute(self, reply: Entry, call: dict[str, Any]) -> None:
        name = call["function"]["name"]
        for provider in self._providers:
            if tool := provider.get(name):
                provider.execute(ToolCall(tool, call, reply))
                return
        self._session.refuse(call, f"{name} has just been retired or suspended. Go on without it.")
