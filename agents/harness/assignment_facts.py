"""What an agent is told about the task, with each assignment.

None of it goes in the system prompt, which must stay the same for the provider's cache.
"""

from typing import Any

from agents.adapters.files.operations import Files
from agents.features.memories.queries import relevant_memories
from agents.harness.conversation import Conversation
from agents.harness.excerpts import with_excerpts
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.models.plans import items_of
from agents.queries.planner_reads import planner_readings
from agents.queries.plans import was_edited
from agents.text.quotations import fenced


def assignment_facts(step: StepContext, agent: Agent, conversation: Conversation) -> dict[str, Any]:
    path, item = step.path, _item_text(step)
    readings = planner_readings(path, item)
    about = " ".join([step.task.text, item, *(reading.path for reading in readings)])
    return {
        "request": step.task.text,
        "quoted": fenced(step.task.context.get("quoted", [])),
        "feedback": step.cursor.feedback,
        "words": conversation.words_said_elsewhere(),
        "closing": agent.closing.name,
        "memories": relevant_memories(step.task, path, about),
        "plan_was_edited": was_edited(path, step.cursor),
    }


def reading_facts(step: StepContext, files: Files) -> dict[str, Any]:
    readings = planner_readings(step.path, _item_text(step))
    excerpts, left = with_excerpts(files, readings)
    return {"excerpts": excerpts, "readings": left}


def _item_text(step: StepContext) -> str:
    items = (item for item in items_of(step.cursor.plan) if item.index == step.cursor.item)
    return " ".join(text for each in items for text in (each.description, each.acceptance))
