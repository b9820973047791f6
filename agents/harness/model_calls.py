"""Getting an agent's next reply, and storing it before anything acts on it."""

import itertools
import time
from dataclasses import asdict
from typing import Any

from agents.adapters import llm
from agents.adapters.chat.replies import Reply
from agents.adapters.demo import replay
from agents.engine.history.spending import record_call
from agents.harness.compaction import make_room
from agents.harness.conversation import Conversation
from agents.harness.metering import Request, paid_reply, traits_of
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.models import Entry, Event

_MOST_OVERFLOWS = 8
_MOST_CALLS = 50


def plain_reply(
    step: StepContext, *, model_role: str, purpose: str, messages: list[dict[str, Any]]
) -> str:
    """The answer to a request with no tools, or "" if the model gave none, as in the demo.

    Raises NeedsPerson if a budget has no room for it, and ModelFault if the model fails.
    """
    if step.task.is_demo:
        return ""
    with paid_reply(step, Request(model_role, purpose, messages)) as reply:
        return step.clean(reply.text)


def next_reply(step: StepContext, agent: Agent, conversation: Conversation) -> None:
    if step.task.is_demo:
        _replay(step, agent, conversation)
        return
    model = step.config.models[agent.model_role]
    overflow: llm.ContextOverflow | None = None
    for overflows in itertools.count():
        window = traits_of(step, overflow.model if overflow else model).window
        request = _request(agent, conversation)
        compacted = make_room(step, conversation, request, window, refused=bool(overflow))
        # The first refusal may have told us the window, which changes the request in any case.
        if overflow and overflows > 1 and (not compacted or overflows > _MOST_OVERFLOWS):
            raise llm.ModelFault(
                f"Even when shortened, what {agent.name} must read is too long for "
                f"{overflow.model}: choose a model with a larger context, or submit a shorter task."
            )
        try:
            with paid_reply(step, _request(agent, conversation) if compacted else request) as reply:
                _store(step, agent, conversation, reply)
            return
        except llm.ContextOverflow as error:
            overflow = error


def _request(agent: Agent, conversation: Conversation) -> Request:
    tools = [tool.schema() for tool in agent.tools.values()]
    return Request(agent.model_role, agent.role, conversation.messages, tools, agent.name)


def _replay(step: StepContext, agent: Agent, conversation: Conversation) -> None:
    time.sleep(replay.THINKING_SECONDS)
    turn = conversation.replies_so_far(f"{agent.role}:{step.cursor.item}:")
    reply = replay.replayed_reply(agent.role, step.cursor.item, turn)
    with step.lease.write() as task:
        record_call(task, **_request(agent, conversation).as_call(reply.model, reply.usage))
        _store(step, agent, conversation, reply)


def _store(step: StepContext, agent: Agent, conversation: Conversation, reply: Reply) -> None:
    problems = _problems(agent, reply)
    offered = [tool.schema() for tool in agent.tools.values()]
    earlier = [each.details["tools"] for each in conversation.entries if "tools" in each.details]
    conversation.append(
        Entry.Kind.REPLY,
        reply.message,
        problems=problems,
        malformed=bool(problems) or not reply.message.get("tool_calls"),
        cut=reply.cut,
        model=reply.model,
        usage=asdict(reply.usage),
        **({} if earlier[-1:] == [offered] else {"tools": offered}),  # For exports.
    )
    if said := (reply.message.get("content") or "").strip():
        step.log(Event.Kind.AGENT, said, actor=agent.name)


def _problems(agent: Agent, reply: Reply) -> dict[str, str]:
    """The reason to refuse each invalid call of a reply, by the call's id."""
    calls = reply.message.get("tool_calls") or []
    closings = sum(call["function"]["name"] == agent.closing.name for call in calls)
    problems = {}
    for position, call in enumerate(calls):
        name = call["function"]["name"]
        if name not in agent.tools:
            problem: str | None = f"You have no tool {name!r}. Yours: {', '.join(agent.tools)}."
        elif name == agent.closing.name and closings > 1:
            problem = f"Call {name} once only."
        elif position >= _MOST_CALLS:
            problem = f"Only the first {_MOST_CALLS} calls of a reply are run."
        else:
            tool = agent.tools[name]
            problem = reply.problems.get(call["id"]) or tool.problem_with(tool.arguments_in(call))
        if problem:
            problems[call["id"]] = problem
    return problems
