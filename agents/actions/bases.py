"""Comparing a task with its base, and asking for the base's new commits to be merged in."""

from functools import partial
from pathlib import PurePosixPath
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from agents.actions.choosing import require_usable
from agents.actions.new_tasks import start_follow_up
from agents.adapters.workspace.ancestry import Tips, count_beyond, fork_point, holds
from agents.adapters.workspace.merges import merge_trees
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries
from agents.engine.history.lifecycle import proceed
from agents.engine.history.people import record_words
from agents.engine.locks import lock_repository, locked_task
from agents.engine.messaging import wake
from agents.flow.stack import all_items
from agents.flow.table import Intent
from agents.known_secrets import without_secrets
from agents.models import Task
from agents.queries.access import get_task, require_control
from agents.queries.shared_branches import base_status, tips_of
from agents.queries.threads import has_handed_over, other_task_at_work, thread_of
from agents.refusals import Conflict
from agents.text.cleaning import storable

_NAMED_FILES = 50


def update_from_base(user: User, task_id: int) -> Task:
    """Have the base's new commits merged in, through the gate. Returns the task that does it."""
    require_control(user, task_id)
    asked = get_task(user, task_id)
    if asked.intent != Intent.CODE or not (asked.base_branch and asked.base_commit):
        raise Conflict(f"Task #{asked.pk} has no base branch to update from, or has yet to start.")
    if not asked.is_updating:
        _require_news(asked)
    with locked_task(task_id) as task:
        if not has_handed_over(task):
            return _ask_for_update(task, user)
        lock_repository(task.repository_id)
        if not (busy := other_task_at_work(task)):
            require_usable(user, task.repository)
            text = f"Update from {task.base_branch}"
            follow_up = start_follow_up(task, user, text, is_update=True)
            if not follow_up.continues_branch:
                raise Conflict(f"Task #{task.pk} made no commit, so it has no branch to update.")
            return follow_up
    return busy if busy.is_updating else update_from_base(user, busy.pk)


def _require_news(task: Task) -> None:
    tips = tips_of(task.repository)
    if not tips.newest(task.base_branch):
        raise Conflict(f"The branch {task.base_branch} is gone: restore it, then try again.")
    compare_with_base(task, tips)
    if not task.base_state["behind"]:
        raise Conflict(f"Task #{task.pk} has nothing to merge: {task.base_branch} has no news.")


def _ask_for_update(task: Task, user: User) -> Task:
    if task.is_updating:
        return task
    if task.is_halted:
        raise Conflict(f"Task #{task.pk} is not at work: resume it, then update it.")
    task.wants_update = True
    record_words(task, user, "Asked for an update", f"Update from {task.base_branch}.")
    if not task.is_running:  # A running step proceeds when it ends.
        proceed(task)
    return task


def compare_with_base(task: Task, tips: Tips) -> None:
    """Store how far the task's thread is behind its base, and where its work conflicts."""
    cursor = (thread_of(task).exclude(base_commit="").last() or task).cursor
    head, base = cursor.approved_commit, tips.newest(task.base_branch)
    pushed = tips.newest(cursor.branch) if cursor.branch else ""
    # Trees above a merge that waits already hold a part of the base, which `head` lacks.
    trees = [] if cursor.has_merge else [each.change.tree for each in all_items(cursor)]
    work = next(filter(None, reversed(trees)), "")
    compared = [head, pushed, work, base]
    if task.base_state.get("compared") == compared:
        return
    if pushed and holds(tips.clone, pushed, head):
        head = pushed
    is_delivered = task.is_ready_for_pr and base and holds(tips.clone, base, head)
    before = base_status(task)
    task.base_state = {"compared": compared, "behind": 0, "conflicts": []}
    if base and not is_delivered:
        task.base_state |= _distance(tips, head, work or head, base)
    with locked_task(task.pk, quietly=True):
        # Not through the task's own save, by which it would count as recently worked on.
        Task.objects.filter(pk=task.pk).update(base_state=task.base_state)
        if base_status(task) != before:
            transaction.on_commit(partial(wake.wake, wake.EVENTS, task.pk))


def _distance(tips: Tips, head: str, work: str, base: str) -> dict[str, Any]:
    if (common := fork_point(tips.clone, head, base)) in ("", base):
        return {}
    conflicts = []
    if _overlap(*(changed_entries(tips.clone, common, side) for side in (base, work))):
        conflicts = merge_trees(tips.clone, base=common, onto=base, change=work).conflicts
    return {
        "behind": count_beyond(tips.clone, base, head),
        "conflicts": [without_secrets(storable(path)) for path in conflicts[:_NAMED_FILES]],
    }


def _overlap(one: list[ChangedEntry], other: list[ChangedEntry]) -> bool:
    """Whether two changes meet at any path. Trying the merge costs a whole checkout."""
    files = [{PurePosixPath(entry.path) for entry in side} for side in (one, other)]
    folders = [{folder for path in side for folder in path.parents} for side in files]
    return bool(files[0] & (files[1] | folders[1]) or files[1] & folders[0])
