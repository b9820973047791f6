"""What an agent is told about the task, with each assignment."""

from typing import Any

from agents.harness.conversation import Conversation
from agents.harness.roles import Agent
from agents.harness.run import Run


def assignment_facts(run: Run, agent: Agent, conversation: Conversation) -> dict[str, Any]:
    return {
        "request": run.task.text,
        "feedback": run.cursor.feedback,
        "words": conversation.words_said_elsewhere(),
        "closing": agent.closing.name,
    }
