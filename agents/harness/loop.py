"""The model-and-tools loop. It keeps no state of its own, so it resumes wherever it was cut off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from agents import hooks
from agents.adapters.chat.replies import EMPTY_REPLY
from agents.faults import Cancelled
from agents.flow.questions import TRY_AGAIN, ChoiceId, choice
from agents.flow.table import JUDGES, Intent
from agents.harness.attachments import files_named_in, show_attachments
from agents.harness.conversation import Conversation
from agents.harness.environment import TaskEnvironment
from agents.harness.model_calls import next_reply
from agents.harness.prompt_facts import assignment_facts, repository_facts
from agents.harness.prompts import render
from agents.harness.recipe import task_services
from agents.harness.roles import ROUTER, Agent
from agents.harness.step_context import NeedsPerson, StepContext
from agents.harness.stuck import (
    REPLIES_BEFORE_ASKING,
    reason_to_ask,
    reason_to_nudge,
    reason_to_pause,
)
from agents.harness.tool_calls import ToolRunner
from agents.harness.tool_provider import ToolSession
from agents.harness.tools.commands import RUN_COMMAND
from agents.harness.tools.tool import Arguments
from agents.models import Entry, Event
from agents.queries.history import parts_of

_GO_ON = choice(ChoiceId.GO_ON, f"Allow {REPLIES_BEFORE_ASKING} more calls")


@dataclass(frozen=True)
class FinalCall:
    """The valid arguments of an agent's closing call."""

    arguments: Arguments
    model: str
    assignment: str = ""  # As the model first read it, which compaction may have cut.
    program: str = ""  # The outside agent that made it, with its version.


def converse(
    step: StepContext,
    env: TaskEnvironment,
    agent: Agent,
    brief: str,
    variables: dict[str, Any],
    *,
    remembers: bool = False,
    export: Callable[[], Path] | None = None,
    part: int = 0,
) -> FinalCall:
    """Let the agent work until it calls its closing tool. See `open_conversation`."""
    conversation = open_conversation(
        step, env, agent, brief, variables, remembers=remembers, part=part
    )
    tools = ToolRunner(ToolSession(step, env, agent, conversation, export))
    with env.agents_turn(lost_processes=_had_processes(step, conversation)):
        return _until_final_call(step, agent, conversation, tools)


def open_conversation(
    step: StepContext,
    env: TaskEnvironment,
    agent: Agent,
    brief: str,
    variables: dict[str, Any],
    *,
    remembers: bool = False,
    part: int = 0,
    system: str = "",
) -> Conversation:
    """The agent's conversation, in which it has been told of this step's work.

    `brief` names the template of its assignment, and `system` one in place of its role's. An agent
    that `remembers` goes on in the same conversation when its work is sent back; any other starts
    afresh on each round, and on each `part` of one.
    """
    cursor = step.cursor
    subject = cursor.merged or cursor.item
    key = f"{agent.role}:{subject}:{cursor.plans_made}:{'' if remembers else cursor.round}"
    conversation = Conversation(
        step, f"{key}:{part}" if part else key, overhears=cursor.step in JUDGES
    )
    if conversation.of_this_step:
        return conversation
    variables = assignment_facts(step, agent, conversation) | variables
    files = files_named_in(agent, variables)
    if conversation.entries:
        conversation.tell(render("sent_back", **variables), feedback=True, **files)
        return conversation
    instructions = render(
        system or agent.system_prompt or agent.role, **repository_facts(step, env)
    )
    assignment = render(brief, **variables)
    with step.lease.write():
        conversation.tell(instructions, role="system", program="outside" if system else "")
        conversation.tell(assignment, **files)
    return conversation


def final_call_of(agent: Agent, conversation: Conversation) -> FinalCall | None:
    """The call that ended the conversation. A note that comes with a rewind to it reopens it."""
    last = conversation.entries[-1].details
    if "closing" not in last or (agent.hears_people and conversation.has_unread_notes()):
        return None
    program = last.get("program", "")
    return FinalCall(last["closing"], last["model"], _as_read(conversation), program)


def pause_if_long(agent: Agent, conversation: Conversation) -> None:
    if question := _question_of_length(agent, conversation):
        raise question


def _had_processes(step: StepContext, conversation: Conversation) -> bool:
    """Whether the agent may count on services or background commands from an earlier run."""
    replies = (entry for entry in conversation.entries if entry.kind == Entry.Kind.REPLY)
    calls = (
        call["function"] for reply in replies for call in reply.message.get("tool_calls") or ()
    )
    commands = [call["arguments"] for call in calls if call["name"] == RUN_COMMAND.name]
    return bool(commands) and (
        any('"background"' in each for each in commands) or bool(task_services(step).services)
    )


def _until_final_call(
    step: StepContext, agent: Agent, conversation: Conversation, tools: ToolRunner
) -> FinalCall:
    while True:
        if step.cancelled():
            raise Cancelled
        if final_call := final_call_of(agent, conversation):
            return final_call
        reply, calls = conversation.unanswered_calls()
        if reply and calls:
            tools.answer_calls(reply, calls)
            continue
        _correct(agent, conversation)
        if agent is ROUTER and reason_to_ask(conversation.turns) and conversation.has_heard_people:
            return _assume_code_task(step)
        if agent.hears_people or _question_about(agent, conversation):
            conversation.deliver_notes()
        if question := _question_about(agent, conversation):
            raise question
        show_attachments(step, conversation)
        next_reply(step, tools.equipped_agent(), conversation)


def report_hand_in(
    step: StepContext, arguments: Arguments, subject: str, paths: Sequence[str] = ()
) -> None:
    """Tell features of an author's final call. Call in the write that ends the step, so once."""
    for listener in hooks.after_hand_in:
        listener(step, arguments, subject, paths)


def _question_about(agent: Agent, conversation: Conversation) -> NeedsPerson | None:
    """Steering gives a stuck agent a fresh start, but only an answer allows more calls."""
    if question := _question_of_length(agent, conversation):
        return question
    reason = reason_to_ask(conversation.turns)
    return NeedsPerson(f"{agent.name} {reason}", [TRY_AGAIN]) if reason else None


def _question_of_length(agent: Agent, conversation: Conversation) -> NeedsPerson | None:
    reason = reason_to_pause(conversation.replies_since_answer)
    return NeedsPerson(f"{agent.name} {reason}", [_GO_ON]) if reason else None


def _as_read(conversation: Conversation) -> str:
    before_a_reply = takewhile(lambda entry: entry.kind != Entry.Kind.REPLY, conversation.entries)
    return parts_of(list(before_a_reply))[1].text


def _correct(agent: Agent, conversation: Conversation) -> None:
    """Answer a reply that called nothing, calls that lead nowhere, or another program's work."""
    last, closing = conversation.entries[-1], agent.closing.name
    programs = [
        each.details["program"] for each in conversation.entries if "program" in each.details
    ]
    if programs and programs[-1]:
        conversation.tell(render("taken_over", closing=closing), program="")
    elif last.kind == Entry.Kind.RESULT and (reason := reason_to_nudge(conversation.turns)):
        conversation.tell(render("nudge", reason=reason, closing=closing))
    elif last.kind == Entry.Kind.REPLY:
        fault = "empty_reply" if last.message["content"] == EMPTY_REPLY else "no_call"
        conversation.tell(
            render("cut_reply" if last.details.get("cut") else fault, closing=closing)
        )


def _assume_code_task(step: StepContext) -> FinalCall:
    """Stand in for a router that keeps failing. A code task is safe: it commits nothing unasked."""
    told = "The router gave no usable answer again, so this is taken as a request for code."
    step.log(Event.Kind.INFO, told, level=Event.Level.WARNING)
    return FinalCall({"intent": Intent.CODE.value}, step.config.models[ROUTER.model_role])
