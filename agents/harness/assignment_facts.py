"""What an agent is told about the task, with each assignment.

None of it goes in the system prompt, which must stay the same for the provider's cache.
"""

from typing import Any

from agents.harness.conversation import Conversation
from agents.harness.roles import Agent
from agents.harness.run import Run
from agents.models import TodoItem
from agents.queries.history import path_to
from agents.queries.memories import relevant_memories
from agents.queries.plans import was_edited
from agents.queries.readings import planner_readings


def assignment_facts(run: Run, agent: Agent, conversation: Conversation) -> dict[str, Any]:
    path = path_to(run.task.head_id)
    items = TodoItem.objects.filter(plan_id=run.cursor.plan or 0, index=run.cursor.item)
    item = " ".join(text for each in items for text in (each.description, each.acceptance))
    readings = planner_readings(path, item)
    about = " ".join([run.task.text, item, *(reading.path for reading in readings)])
    return {
        "request": run.task.text,
        "feedback": run.cursor.feedback,
        "words": conversation.words_said_elsewhere(),
        "closing": agent.closing.name,
        "memories": relevant_memories(run.task, path, about),
        "readings": readings,
        "plan_was_edited": was_edited(path, run.cursor),
    }
