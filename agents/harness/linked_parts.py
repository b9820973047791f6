"""A task's submodules and LFS objects: getting them, and telling what is missing."""

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.linked_parts import fetch_linked_parts
from agents.harness.step_context import StepContext
from agents.queries.targets import target_for


def fetch_parts(step: StepContext, clone: PrivateClone, commit: str) -> dict[str, list[str]]:
    """Fetch what an approved commit links to. Returns additions to the task's context."""
    parts = fetch_linked_parts(clone, target_for(step.task.repository), commit)
    missing = [step.clean(sentence) for sentence in parts.missing]
    for sentence in missing:
        step.warn(sentence)
    # The task keeps its list, so a submodule that is allowed later cannot contradict a snapshot.
    fetched = sorted({*step.task.context.get("submodules", ()), *parts.submodules})
    found = {"submodules": fetched, "missing_parts": missing}
    return {name: value for name, value in found.items() if value or name in step.task.context}


def missing_parts(step: StepContext) -> list[dict[str, str]]:
    """Triggers for the gate, since the checks ran without these."""
    missing = step.task.context.get("missing_parts", ())
    return [{"type": "unchecked", "reason": sentence} for sentence in missing]
