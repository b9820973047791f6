"""The variables of the prompts: what an agent is told about its repository and its task.

Nothing about the task goes in the system prompt, which must stay the same for the model's cache.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from posixpath import basename
from typing import Any

from django.conf import settings

from agents import hooks
from agents.adapters.context.map.drawing import path_in
from agents.adapters.files.operations import Files
from agents.adapters.files.problem import FileProblem
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import diff_between
from agents.flow.config import PURPOSES
from agents.harness.conversation import Conversation
from agents.harness.environment import TaskEnvironment
from agents.harness.recipe import task_services
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.models import Approval
from agents.models.plans import items_of
from agents.queries.attachments import request_with_references
from agents.queries.planner_reads import FileRead, planner_reads
from agents.queries.plans import was_edited
from agents.text.quotations import fenced

MOST_EXCERPT_CHARACTERS = 8000
_MOST_EDITS = 5


def repository_facts(step: StepContext, env: TaskEnvironment) -> dict[str, Any]:
    """For the system prompt."""
    if not step.task.context:  # The router speaks before the context is loaded.
        return {}
    return {
        "repository": step.task.repository.name,
        "context": step.task.context,
        "commands": {purpose: env.command(purpose) for purpose in PURPOSES},
        "is_quick": step.cursor.is_quick,
        "may_hand_over": may_hand_over(step),
        "service_plan": task_services(step),
        "usual_seconds": settings.SHELL_TIMEOUT_SECONDS,
        "longest_seconds": env.longest_command_seconds,
    }


def may_hand_over(step: StepContext) -> bool:
    """Whether the coder may leave its work to the planner. No plan helps with a merge."""
    return step.cursor.is_quick and not step.cursor.is_merge


def assignment_facts(step: StepContext, agent: Agent, conversation: Conversation) -> dict[str, Any]:
    """For each assignment."""
    path, item = step.path, _item_text(step)
    reads = planner_reads(path, item)
    about = " ".join([step.task.text, item, *(read.path for read in reads)])
    return {
        "request": request_with_references(step.task),
        "quoted": fenced(step.task.context.get("quoted", [])),
        "earlier": step.task.context.get("earlier", {"work": "", "unproposed": ""}),
        "feedback": step.cursor.feedback,
        "handed_over": step.cursor.handed_over,
        "words": conversation.words_said_elsewhere(),
        "edits": _hand_edits(step),
        "role": agent.role,
        "is_quick": step.cursor.is_quick,
        "focus": step.task.context.get("map", {}).get("focus", ""),
        "closing": agent.closing.name,
        "sections": [text for write in hooks.prompt_sections if (text := write(step, about))],
        "plan_was_edited": was_edited(path, step.cursor),
    }


def reading_facts(step: StepContext, files: Files) -> dict[str, Any]:
    """What the planner found, for a coder's assignment: the lines it read, and the item's files."""
    item = _item_text(step)
    reads = planner_reads(step.path, item)
    excerpts, left = with_excerpts(files, reads)
    facts: dict[str, Any] = {"excerpts": excerpts, "reads": left}
    if not step.cursor.is_quick:
        facts["focus"] = map_of_item(step.task.context["map"], item, reads)
    return facts


def map_of_item(drawn: dict[str, Any], item: str, reads: Iterable[FileRead]) -> str:
    """The map's lines for the files that the planner named or read. If there are none, all."""
    lines = (drawn["focus"] or drawn["overview"]).splitlines()
    read = {each.path for each in reads}
    named = [line for line in lines if (path := path_in(line)) in read or _names(item, path)]
    return "\n".join(named or lines)


def _names(text: str, path: str) -> bool:
    """Whether the text has the file's whole name: test_cart.py does not name cart.py."""
    return bool(re.search(rf"(?<![\w-]){re.escape(basename(path))}(?!\w)", text))


def with_excerpts(
    files: Files, reads: Iterable[FileRead]
) -> tuple[list[tuple[str, str]], list[FileRead]]:
    """Each range that fits, as its path and present text, and the reads that are left."""
    excerpts, left, room = [], [], MOST_EXCERPT_CHARACTERS
    for read in reads:
        unshown = []
        for first, last in read.ranges:
            text = ""
            with suppress(FileProblem):
                text = files.read(read.path, first, last - first + 1)
            if text and (size := len(read.path) + len(text)) <= room:
                excerpts.append((read.path, text))
                room -= size
            else:
                unshown.append((first, last))
        if unshown:
            left.append(FileRead(read.path, unshown))
    return excerpts, left


def _hand_edits(step: StepContext) -> list[tuple[str, str]]:
    """Who made each of the latest edits, and its diff."""
    clone = PrivateClone(step.task.repository.store_directory)
    edits = Approval.objects.filter(pk__in=step.cursor.edits[-_MOST_EDITS:]).defer("diff")
    return [
        (edit.decider_name, step.clean(diff_between(clone, edit.tree, edit.edited_tree).text))
        for edit in edits.order_by("pk")
    ]


def _item_text(step: StepContext) -> str:
    items = (item for item in items_of(step.cursor.plan) if item.index == step.cursor.item)
    return " ".join(text for each in items for text in (each.description, each.acceptance))
