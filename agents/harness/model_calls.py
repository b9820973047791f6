"""Getting an agent's next reply, and storing it before anything acts on it."""

import json
import time
from dataclasses import asdict
from typing import Any

from agents import llm
from agents.demo import replay
from agents.harness.conversation import Conversation
from agents.harness.roles import Agent
from agents.harness.run import NeedsPerson, Run
from agents.models import Entry, Event, Task
from agents.rules.replies import EMPTY_REPLY, Reply
from agents.tools.tool import Arguments

# How many of the latest tool results stay whole, at each attempt to fit the model's context.
_RESULTS_KEPT = (None, 6, 1)
_DROPPED = "[Dropped to save room. Call the tool again if you need this.]"


def arguments_of(call: dict[str, Any]) -> Arguments:
    """Models send null for an option that they mean to leave out."""
    return json.loads(
        call["function"]["arguments"],
        object_hook=lambda found: {key: value for key, value in found.items() if value is not None},
    )


def plain_reply(run: Run, *, model_role: str, purpose: str, messages: list[dict[str, Any]]) -> str:
    """The answer to a request with no tools, or "" if the model gave none.

    Raises NeedsPerson if a budget has no room for it, and ModelFault if the model fails.
    """
    _require_budget(run)
    reply = llm.complete(
        run.config.models[model_role],
        messages,
        [],
        environment=run.environment,
        cancelled=run.cancelled,
        fallback_model=run.config.fallback_model,
    )
    with run.lease.write() as task:
        _count(task, reply)
    return run.clean(reply.message["content"]).strip().removeprefix(EMPTY_REPLY)


def _require_budget(run: Run) -> None:
    if budget := Task.objects.defer("context").get(pk=run.task.pk).spent_budget:
        raise NeedsPerson(
            f"The task has used up its budget of {budget}. Resume it to grant as much again."
        )


def _count(task: Task, reply: Reply) -> None:
    task.model_calls += 1
    task.prompt_tokens += reply.usage.prompt_tokens
    task.completion_tokens += reply.usage.completion_tokens
    task.priced_usd += reply.usage.cost_usd or 0
    task.unpriced_calls += reply.usage.cost_usd is None


def next_reply(run: Run, agent: Agent, conversation: Conversation) -> None:
    _require_budget(run)
    if run.task.is_demo:
        time.sleep(replay.THINKING_SECONDS)
        turn = conversation.replies_so_far(f"{agent.role}:{run.cursor.item}:")
        reply = replay.replayed_reply(agent.role, run.cursor.item, turn)
    else:
        reply = _ask_model(run, agent, conversation.messages)
    problems = _problems(agent, reply)

    with run.lease.write() as task:
        conversation.append(
            Entry.Kind.REPLY,
            reply.message,
            problems=problems,
            malformed=bool(problems) or not reply.message.get("tool_calls"),
            model=reply.model,
            usage=asdict(reply.usage),
        )
        _count(task, reply)
        if said := (reply.message.get("content") or "").strip():
            run.log(Event.Kind.AGENT, said, actor=agent.name)


def _ask_model(run: Run, agent: Agent, messages: list[dict[str, Any]]) -> Reply:
    def on_retry(sentence: str) -> None:
        run.log(Event.Kind.RETRY, sentence, actor=agent.name, level=Event.Level.WARNING)

    attempts = list(_RESULTS_KEPT)
    while True:
        try:
            return llm.complete(
                run.config.models[agent.model_role],
                _keeping_results(messages, attempts.pop(0)),
                [tool.schema() for tool in agent.tools.values()],
                environment=run.environment,
                cancelled=run.cancelled,
                on_retry=on_retry,
                fallback_model=run.config.fallback_model,
            )
        except llm.ContextOverflow:
            if not attempts:
                raise
            on_retry("The conversation is too long for the model: dropping older tool results.")


def _keeping_results(messages: list[dict[str, Any]], count: int | None) -> list[dict[str, Any]]:
    if count is None:
        return messages
    results = [index for index, message in enumerate(messages) if message["role"] == "tool"]
    old = {index for index in results[:-count] if len(messages[index]["content"]) > 500}
    return [m | {"content": _DROPPED} if index in old else m for index, m in enumerate(messages)]


def _problems(agent: Agent, reply: Reply) -> dict[str, str]:
    """Why each call that must not run must not, by its id."""
    calls = reply.message.get("tool_calls") or []
    closings = sum(call["function"]["name"] == agent.closing.name for call in calls)
    problems = {}
    for call in calls:
        name = call["function"]["name"]
        if name not in agent.tools:
            problem: str | None = f"You have no tool {name!r}. Yours: {', '.join(agent.tools)}."
        elif name == agent.closing.name and closings > 1:
            problem = f"Call {name} once only."
        else:
            problem = reply.problems.get(call["id"])
            problem = problem or agent.tools[name].problem_with(arguments_of(call))
        if problem:
            problems[call["id"]] = problem
    return problems
