"""Moving up and down a task's stack: the changes that agents finished ahead of their approval.

A cursor has one present item, the finished changes `below` it, and the later work `above` it.
Agents normally work at the top, with nothing above. To commit or rework a waiting change, the
cursor goes down to it, runs the usual steps, and comes up again. A commit leaves the workspace
alone, so the agent at the top goes on where it was. Anything else passes the restack step.
"""

from collections.abc import Collection
from dataclasses import replace

from agents.flow.cursor import Candidate, Cursor, ItemState
from agents.flow.table import StepName

# These work on a tree, whatever the workspace holds.
_WITHOUT_WORKSPACE = (StepName.MERGE, StepName.GATE, StepName.COMMIT, StepName.PUSH)


def all_items(cursor: Cursor) -> list[ItemState]:
    """The state of each item that is begun and not committed, lowest first."""
    return [*cursor.below, cursor.present, *cursor.above]


def approval_ids(cursor: Cursor) -> list[int]:
    """The stack's approvals, lowest first. Those above a change in the writing no longer count."""
    items = all_items(cursor) if cursor.change.tree else cursor.below
    return [each.change.approval for each in items if each.change.approval]


def workspace_parent(cursor: Cursor) -> str:
    """The commit on which the files in the workspace were written."""
    items = (cursor.present, *cursor.above)
    owner = next((each for each in items if not each.shelved_tree), cursor.present)
    return owner.old_parent or owner.parent


def go_down(cursor: Cursor, position: int) -> Cursor:
    """Make the item at this position of `all_items` the present one."""
    return _with_items(cursor, all_items(cursor), position)


def go_up(cursor: Cursor, *, commit: str = "") -> Cursor:
    """Leave the present item, committed or else waiting, for the next one that has work left.

    If no later item is begun, that is a new item, the docs, or the task's last step.
    """
    top = cursor.change.provisional_commit or cursor.parent
    has_change, left = top != cursor.parent, cursor
    if commit or not (has_change or cursor.below):
        if not (cursor.documenting or cursor.is_merge):
            left = replace(cursor, commits=[*cursor.commits, commit])
    elif has_change or not cursor.documenting:
        finished = cursor.with_change(provisional_commit=top).present
        waiting = replace(finished, shelved_tree=cursor.change.tree)
        left = replace(cursor, below=[*cursor.below, waiting])
    left = replace(left, may_leave_branch=False, origin_consent="")

    if not cursor.above:
        parent = top if left.below else cursor.approved_commit or top
        step = StepName.DOCUMENT if left.documenting else StepName.CODE
        is_last = cursor.documenting or (cursor.is_quick and left.documenting)
        step = cursor.last_step if is_last else step
        return left.on(ItemState(step, parent, setup=cursor.setup, parent_setup=cursor.setup))
    item, *rest = cursor.above
    if item.parent != top:
        # Dependencies that it only inherited are those of the change below, as that is now.
        setup = cursor.setup if item.setup == item.parent_setup else item.setup
        item = replace(_outdated(item), parent=top, setup=setup, parent_setup=cursor.setup)
    moved = left.on(item, above=rest)
    is_finished = item.step == StepName.GATE and item.change.provisional_commit
    return go_up(moved) if is_finished and not item.old_parent else moved


def with_outdated_above(cursor: Cursor) -> Cursor:
    """Have all later work checked again, since the rules that judged it have changed."""
    return replace(cursor, above=[_outdated(each) for each in cursor.above])


def rebuilt(cursor: Cursor, parent: str) -> Cursor:
    """Give the lowest change a new approved parent. The restack step merges and checks each."""
    lowest = go_down(cursor, 0)
    moved = lowest.on(_outdated(lowest.present), approved_commit=parent, parent=parent)
    return moved.at(StepName.MERGE) if moved.is_merge else moved


def with_lowest_committed(cursor: Cursor, commit: str) -> Cursor:
    """Take the lowest waiting change off the stack, since this commit of it exists already."""
    return ready_to_run(go_up(replace(go_down(cursor, 0), approved_commit=commit), commit=commit))


def can_take_merge(cursor: Cursor) -> bool:
    """Whether an update can go beneath the work now: not during a plan, a commit or a rework."""
    is_on_top = not (cursor.above or cursor.shelved_tree or cursor.old_parent)
    is_between_commits = cursor.has_open_item and cursor.step != StepName.COMMIT
    is_free = is_on_top and not cursor.has_merge
    return is_free and (is_between_commits or cursor.step == cursor.last_step)


def with_merge(cursor: Cursor) -> Cursor:
    """Put an update from the base beneath all uncommitted work, and go down to it."""
    items, parent = all_items(cursor), cursor.approved_commit
    setup = items[0].parent_setup
    merge = ItemState(
        StepName.MERGE, parent, setup=setup, parent_setup=setup, shelved_tree=parent, is_merge=True
    )
    return _with_items(cursor, [merge, *items], 0)


def without_approvals(cursor: Cursor, keeping: Collection[int | None] = ()) -> Cursor:
    """Each change that loses its approval passes the gate again."""
    items = [
        each
        if each.change.approval in keeping
        else replace(each, change=replace(each.change, approval=None))
        for each in all_items(cursor)
    ]
    return _with_items(cursor, items, len(cursor.below))


def with_shelved_files(cursor: Cursor, tree: str, feedback: str) -> Cursor:
    """Record `tree` as the files of the later work that the workspace holds, and tell its agent."""
    above = [
        each
        if each.shelved_tree
        else replace(each, shelved_tree=tree, feedback=f"{each.feedback}\n\n{feedback}".strip())
        for each in cursor.above
    ]
    return replace(cursor, above=above)


def with_restored_files(cursor: Cursor, position: int) -> Cursor:
    """Go down from rest to a waiting change, whose files are now those in the workspace."""
    at_rest = replace(cursor, shelved_tree=cursor.parent)
    return replace(go_down(at_rest, position), shelved_tree="", change=Candidate())


def ready_to_run(cursor: Cursor) -> Cursor:
    """Put the restack step first, if the workspace lacks the files that the next step needs."""
    # The work at the top always gets its files back, since the next item goes on from them.
    lacks_files = cursor.shelved_tree and not (cursor.above and cursor.step in _WITHOUT_WORKSPACE)
    if cursor.step not in (StepName.RESTACK, StepName.MERGE) and (cursor.old_parent or lacks_files):
        return cursor.at(StepName.RESTACK, after_restack=cursor.step)
    if cursor.step == cursor.last_step and not cursor.below:
        return replace(cursor, parent=cursor.approved_commit or cursor.parent)
    return cursor


def _outdated(item: ItemState) -> ItemState:
    return replace(item, old_parent=item.old_parent or item.parent)


def _with_items(cursor: Cursor, items: list[ItemState], position: int) -> Cursor:
    return cursor.on(items[position], below=items[:position], above=items[position + 1 :])
