"""What the steps do with a person's own edit of a change: take it over, and keep it there."""

from dataclasses import replace

from agents.adapters.workspace.merges import Merged, merge_trees
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval, Task


def waiting_edit(step: StepContext) -> Approval | None:
    """The present change's approval, if a person has edited its tree."""
    own = step.task.approvals.filter(pk=step.cursor.change.approval or 0).defer("diff")
    return own.filter(state=Approval.State.CHANGES_REQUESTED).exclude(edited_tree="").first()


def with_edit(env: TaskEnvironment, files: Merged, edit: Approval) -> Merged:
    """The change may have moved onto another parent since the person saw it, so this merges."""
    edited = merge_trees(env.clone, base=edit.tree, onto=files.tree, change=edit.edited_tree)
    return Merged(edited.tree, sorted({*files.conflicts, *edited.conflicts}))


def record_edit(step: StepContext, task: Task, edit: Approval) -> None:
    """Note that the edit is now part of the change, whose former approval is thereby stale."""
    task.approvals.filter(pk=edit.pk).update(state=Approval.State.STALE)
    cursor = step.cursor
    summary = f"{cursor.change.summary}\n\n{edit.comment.removesuffix('.')} ({edit.decider_name})."
    step.cursor = replace(cursor, edits=[*cursor.edits, edit.pk]).with_change(summary=summary)


def undone_edit(step: StepContext, env: TaskEnvironment, tree: str) -> str:
    """The objection if the tree takes back a person's edit, and nobody has spoken since."""
    edits = Approval.objects.filter(pk__in=step.cursor.edits, item=step.cursor.item).defer("diff")
    if not (edit := edits.first()) or step.task.notes.filter(created__gt=edit.decided_at).exists():
        return ""
    again = with_edit(env, Merged(tree, []), edit)
    if again.tree == tree or again.conflicts:
        return ""
    return (
        f"Your change undoes what {edit.decider_name} wrote. {edit.comment} Put that back and "
        "make the rest fit it. If it cannot stay, ask with ask_human."
    )
