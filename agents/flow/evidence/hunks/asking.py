"""Lists a change's hunks as its gate opens, and leaves the runs to a background job."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents.flow.evidence.hunks.changes import ChangedCode, changed_code
from agents.flow.evidence.hunks.judging import Mark
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval, Marking
from agents.models.markings import HunkVerdict

logger = logging.getLogger(__name__)

_TOO_LARGE = Mark(HunkVerdict.NOT_TRIED, "The file or the whole change is too large to take apart.")


def ask_for_marks(step: StepContext, env: TaskEnvironment, approval: Approval) -> Marking | None:
    """The marking for an unsaved approval to name. It runs git, so no transaction may be open.

    None if marks are switched off, or if the change has no hunk of non-test code.
    """
    # A merge's diff is from git's own result, so undoing a hunk would only restore a conflict.
    if not step.task.repository.marking_seconds or approval.merged:
        return None
    subject = {
        "parent_tree": env.clone.tree_of(approval.parent),
        "tree": approval.tree,
        "command": env.command("test"),
    }
    if known := step.task.markings.filter(**subject).last():
        return known
    try:
        code = changed_code(env.clone, approval.parent, approval.tree)
    except Exception:  # Marks only help a reviewer, and must never keep a gate shut.
        logger.exception("The hunks of tree %s could not be read", approval.tree)
        return None
    if not (code.hunks or code.too_large):
        return None
    mark = Mark(HunkVerdict.PENDING)
    if not subject["command"]:
        mark = Mark(HunkVerdict.NOT_TRIED, "The repository has no test command.")
    with step.lease.write() as task:
        return task.markings.create(
            **subject,
            cursor=replace(step.cursor, below=[], above=[]).dump(),
            hunks=as_stored(step, code, [mark] * len(code.hunks)),
            is_done=not (code.hunks and subject["command"]),
        )


def as_stored(step: StepContext, code: ChangedCode, marks: Sequence[Mark]) -> list[dict[str, Any]]:
    """The hunks with their marks, in the diff's order."""
    marked = [(hunk.place(), mark) for hunk, mark in zip(code.hunks, marks, strict=True)]
    marked += [(place, _TOO_LARGE) for place in code.too_large]
    hunks = [
        {**place, **mark.as_data(), "path": step.clean(place["path"])}
        | {"reason": step.clean(mark.reason)}
        for place, mark in marked
    ]
    return sorted(hunks, key=lambda hunk: hunk["path"])
