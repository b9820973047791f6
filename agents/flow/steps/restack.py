"""Brings one item of the stack into the workspace, merged onto the changes below as they are."""

from dataclasses import replace

from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.adapters.workspace.merges import is_same_patch, merge_trees
from agents.engine.history.entries import append_entry
from agents.engine.history.lifecycle import blocking_approvals, void_approvals
from agents.engine.history.people import unheard_notes
from agents.flow import stack
from agents.flow.cursor import Cursor
from agents.flow.outcomes import SENT_BACK, Done, Outcome, Outdated, Redirected
from agents.flow.steps.hand_edits import record_edit, waiting_edit, with_edit
from agents.flow.steps.items import evidence
from agents.flow.table import REVIEWS, StepName
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval, Entry, Event, Task
from agents.text.cleaning import listing

_INTERRUPTED = (
    "The work on this item was set aside while an earlier change was revised or checked again. "
    "The files now hold it on top of that change, without ignored files. Read them anew."
)
_CONFLICT = (
    "The commit that your change builds on is different now, and they conflict in: {paths}.\n"
    "The files hold both, with conflict markers where git could write them. "
    "Settle each conflict, and keep what the other change does."
)
_NAMED_FILES = 50


def restack(step: StepContext, env: TaskEnvironment) -> Outcome:
    interrupted = next((i for i, each in enumerate(step.cursor.above) if not each.shelved_tree), -1)
    shelve_later_work(step, env)
    before = step.cursor
    merged = merge_trees(
        env.clone,
        base=before.old_parent or before.parent,
        onto=before.parent,
        change=before.shelved_tree or env.write_tree(),
    )
    if edit := waiting_edit(step):
        merged = with_edit(env, merged, edit)
    step.final_writes.enter_context(env.changing_files())
    env.workspace.replace_files(merged.tree, parent=before.parent)
    step.cursor = replace(before, shelved_tree="", old_parent="", round=before.round + 1)
    tree = env.write_tree()  # New attributes may store a file differently.
    has_same_diff = not (merged.conflicts or edit) and _has_same_diff(env, before, tree)

    task = step.final_transaction(env.saving_files())
    _withdraw_requests(step, task)
    _sort_notes(step, task, interrupted)
    if edit:
        record_edit(step, task, edit)
    reasons = _requested_changes(task, before)
    if merged.conflicts:
        paths = step.clean(listing(merged.conflicts, _NAMED_FILES))
        step.warn(f"The work on {before.item_name} conflicts with what is now below it: {paths}")
        reasons.append(_CONFLICT.format(paths=paths))
    checkpoint = f"After returning to {before.item_name}"
    if reasons:
        return Redirected("\n\n".join(reasons), checkpoint=checkpoint)
    if not (edit or (before.old_parent and before.change.tree)):
        return Done(checkpoint=checkpoint)

    if tree != before.change.tree:
        from_here = stack.all_items(before)[len(before.below) :]
        void_approvals(task.approvals.filter(pk__in=[e.change.approval or 0 for e in from_here]))
    is_reviewed = before.after_restack == StepName.GATE or before.change.has_kept_reviews
    kept = _keep_reviews(step, task, tree) if has_same_diff and is_reviewed else []
    step.cursor = step.cursor.with_change(
        tree=tree, checks=kept, has_kept_reviews=bool(kept), provisional_commit=""
    )
    reviews = "Its diff is the same, so its reviews stand." if kept else "It is reviewed anew."
    step.log(Event.Kind.INFO, f"Checking the change for {before.item_name} again. {reviews}")
    return Outdated(checkpoint=checkpoint)


def shelve_later_work(step: StepContext, env: TaskEnvironment) -> None:
    """If the workspace holds the files of work above the present item, keep them as a tree."""
    cursor = step.cursor
    if owner := next((each for each in cursor.above if not each.shelved_tree), None):
        step.cursor = replace(cursor, setup=owner.setup)  # It tells which files a set-up made.
        step.cursor = stack.with_shelved_files(cursor, env.write_tree(), _INTERRUPTED)


def _withdraw_requests(step: StepContext, task: Task) -> None:
    """Drop what the interrupted work was waiting for. It asks again if it still has to."""
    append_entry(task, Entry.Kind.REWIND)
    void_approvals(blocking_approvals(task))
    if task.question:
        task.question, task.choices = "", []
        step.log(Event.Kind.INFO, "The question is withdrawn, since the work below it changes.")


def _sort_notes(step: StepContext, task: Task, interrupted: int) -> None:
    """Hold unread messages for that item of `above`, and hand on those held for the present one."""
    cursor, above = step.cursor, list(step.cursor.above)
    if above and (item := above[interrupted]).step != cursor.last_step:
        above[interrupted] = replace(item, held_notes=item.held_notes + unheard_notes(task))
        task.notes.update(waiting=False)
    for note in cursor.held_notes:
        task.notes.create(**note)
    step.cursor = replace(cursor, above=above, held_notes=[])


def _requested_changes(task: Task, cursor: Cursor) -> list[str]:
    """Hand a person's request on only now, so that no agent of another item takes it as theirs."""
    sent_back = task.approvals.filter(state=Approval.State.CHANGES_REQUESTED).defer("diff")
    if approval := sent_back.filter(pk=cursor.change.approval or 0).first():
        assert approval.decided_by
        task.notes.create(author=approval.decided_by, text=approval.decision_text)
        return [SENT_BACK]
    return []


def _has_same_diff(env: TaskEnvironment, cursor: Cursor, tree: str) -> bool:
    if not (cursor.old_parent and cursor.change.tree):
        return False
    try:
        old = diff_between(env.clone, cursor.old_parent, cursor.change.tree)
        new = diff_between(env.clone, cursor.parent, tree)
    except DiffTooLarge:
        return False
    return is_same_patch(old.text, new.text)


def _keep_reviews(step: StepContext, task: Task, tree: str) -> list[int]:
    """Copy the change's reviews to its new tree, each saying where it was given."""
    same = ("kind", "outcome", "model", "output", "comparison", "doubts")
    return [
        check.pk
        if check.tree == tree
        else task.checks.create(
            tree=tree,
            finding=f"{check.finding} Given on tree {check.tree[:12]}, for the same diff.",
            **{name: getattr(check, name) for name in same},
        ).pk
        for check in evidence(step)
        if check.kind in REVIEWS
    ]
