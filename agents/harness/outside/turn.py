"""An outside agent's turn. Like the loop, it resumes from the history wherever it was cut off.

Whatever must happen between two model calls ends the program: a person's message, an install, a
question. It is then started again on its saved session, exactly as after a crash.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from agents.adapters.outside.programs import Program
from agents.harness.attachments import show_attachments
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import FinalCall, final_call_of, open_conversation, pause_if_long
from agents.harness.manifest_changes import before_command
from agents.harness.outside.prompt import ATTACHMENTS, INSTRUCTIONS
from agents.harness.outside.run import ProgramRun
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.harness.tool_provider import ToolSession
from agents.harness.tools.closing import ASK_HUMAN


def hand_over(
    step: StepContext,
    env: TaskEnvironment,
    coder: Agent,
    program: Program,
    brief: str,
    variables: dict[str, Any],
) -> FinalCall:
    """Let the program work as this coder until it ends its turn. See `converse`."""
    agent = replace(coder, working_tools=(ASK_HUMAN,))
    conversation = open_conversation(
        step, env, agent, brief, variables | {"closing": ""}, remembers=True, system=INSTRUCTIONS
    )
    session = ToolSession(step, env, agent, conversation, None)
    may_load = True
    with env.agents_turn():
        while not (final_call := final_call_of(agent, conversation)):
            step.before_call()
            run = ProgramRun(session, program)
            run.tools.resume()
            conversation.deliver_notes()
            show_attachments(step, conversation, Path("~", ATTACHMENTS))
            pause_if_long(agent, conversation)
            if notice := before_command(step, env):
                conversation.tell(notice.strip())
            may_load = run.work(may_load=may_load)
        return final_call
