"""Faults that bar a commit, even if approved. Checked at hand-in, at the gate and at commit."""

from agents.adapters.workspace.trees import Unconvertible
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.queries.objections import against_attributes, objections_to_tree

_MOST_NAMED = 10


def objections_to(step: StepContext, env: TaskEnvironment, tree: str, message: str = "") -> str:
    """What the change's author must put right. Empty if the tree may be committed."""
    cursor = step.cursor
    found = objections_to_tree(
        step.task.repository,
        tree,
        parent=cursor.parent,
        approved=cursor.approved_commit,
        merged=cursor.merged,
        secrets=step.secrets,
    )
    if step.secrets.masked(message) != message:
        found.append("The commit message holds a secret of this server. Write another.")
    return step.clean(_listed(found))


def objections_to_files(step: StepContext, env: TaskEnvironment) -> str:
    """How the workspace now breaks its attributes or submodules, to tell the agent at once."""
    if not env.workspace.can_refuse:
        return ""
    try:
        tree = env.write_tree(strict=True)
    except Unconvertible as problem:
        return str(problem)
    parent, approved = step.cursor.parent, step.cursor.approved_commit
    is_merge = bool(step.cursor.merged)
    return _listed(against_attributes(env.clone, tree, parent, approved, is_merge=is_merge))


def _listed(found: list[str]) -> str:
    more = [f"So it is with {len(found) - _MOST_NAMED} more."] if len(found) > _MOST_NAMED else []
    return "\n".join(found[:_MOST_NAMED] + more)
