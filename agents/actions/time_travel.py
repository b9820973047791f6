"""Going back to a checkpoint. These only move pointers: the next worker brings the files back."""

from dataclasses import replace

from django.contrib.auth.models import User

from agents.actions.attachments import attach
from agents.actions.choosing import require_usable
from agents.actions.coders import checked_agent, checked_model, require_usable_coders
from agents.actions.new_tasks import REVIEWED, require_thread_at_rest
from agents.actions.validation import validated_text
from agents.engine.history.audit import record_audit
from agents.engine.history.entries import (
    append_checkpoint,
    append_entry,
    set_cursor,
)
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import interrupt, move_cursor, proceed
from agents.engine.history.people import unheard_notes
from agents.engine.locks import locked_database, locked_task
from agents.flow import stack
from agents.flow.cursor import Cursor
from agents.flow.judging_files import may_judge_changes
from agents.flow.outcomes import WROTE_MEANWHILE, Redirected
from agents.flow.table import Phase, StepName
from agents.models import Approval, Attachment, Entry, Event, Plan, Task, TodoItem
from agents.queries.access import get_task, require_control
from agents.queries.allow_list import require_allowed
from agents.queries.attachments import request_attachments
from agents.queries.checkpoints import get_checkpoint
from agents.refusals import Conflict, Refusal
from checkpoints.models import Checkpoint


def rewind_task(user: User, task_id: int, checkpoint_id: int, note: str = "") -> Task:
    """Rewind files, conversation, plan and counters together, and run the task on from there."""
    require_control(user, task_id)
    note = validated_text(note, what="note")
    with locked_task(task_id) as task:
        checkpoint = get_checkpoint(task, checkpoint_id)
        undo = _leave_present(task, f"Before the rewind to checkpoint {checkpoint.pk}")
        task.notes.update(waiting=False)
        record_event(
            task,
            Event.Kind.PERSON,
            f"Rewound to checkpoint {checkpoint.pk}: {checkpoint.label}. "
            f"To undo this, rewind to checkpoint {undo.pk}.\n{note}",
            actor=user.username,
        )
        record_audit(user, "Rewound", _named(checkpoint), task=task, detail=note)
        _continue_from(task, checkpoint, Cursor.load(checkpoint.entry.cursor), user, note)
    return task


def restore_files(user: User, task_id: int, checkpoint_id: int, note: str = "") -> Task:
    """Restore only the files. The present item's writer is told, and goes on from them."""
    require_control(user, task_id)
    note = validated_text(note, what="note")
    with locked_task(task_id) as task:
        checkpoint = get_checkpoint(task, checkpoint_id)
        cursor = task.cursor
        if reason := why_not_restore(task):
            raise Conflict(reason)
        was_stopped = task.phase == Phase.STOPPED
        undo = _leave_present(task, f"Before restoring the files of checkpoint {checkpoint.pk}")
        task.snapshot, task.snapshot_tree = checkpoint.snapshot, checkpoint.tree
        append_entry(task, Entry.Kind.REWIND)
        told = f"The files were put back as they were at: {checkpoint.label}. Read them anew."
        if cursor.is_at_rest:
            # They go to the change that they were taken from, as far as that still waits.
            position = Cursor.load(checkpoint.entry.cursor).item - len(cursor.commits)
            position = min(max(position, 0), len(cursor.below) - 1)
            move_cursor(task, Redirected(told), stack.with_restored_files(cursor, position))
        elif cursor.has_open_item:
            move_cursor(task, Redirected(told))
        else:
            task.notes.create(author=user, text=told)
        record_event(
            task,
            Event.Kind.PERSON,
            f"Restored the files of checkpoint {checkpoint.pk}: {checkpoint.label}. "
            f"To undo this, rewind to checkpoint {undo.pk}.\n{note}",
            actor=user.username,
        )
        record_audit(user, "Restored files", _named(checkpoint), task=task, detail=note)
        if note:
            task.notes.create(author=user, text=note)
        if not was_stopped:
            proceed(task)
    return task


def fork_task(
    user: User, task_id: int, checkpoint_id: int, note: str = "", model: str = "", agent: str = ""
) -> Task:
    """Start a new task, owned by the user, that shares the history up to the checkpoint."""
    source = get_task(user, task_id)
    if not source.repository.policy.is_directed_by_people:
        require_control(user, task_id)  # Raises, with the right message.
    require_usable(user, source.repository)
    note = validated_text(note, what="note")
    model = checked_model(model)
    # The source's own command is checked too: an admin may have withdrawn it.
    agent = checked_agent(user, agent.strip() or source.agent, source.repository)
    own = {"model": model or source.model, "agent": agent, "is_demo": source.is_demo and not model}
    if own["is_demo"] and agent:
        raise Refusal("The demo replays the built-in coder: name a model too, to use an agent.")
    if model or agent:
        require_usable_coders(Task(repository=source.repository, **own))
    inherited = ("repository", "text", "intent", "base_commit", "context", "stored_cursor")
    choices = ("base", "base_branch", "approve_plan", "first_route", "max_tokens", "max_cost_usd")
    with locked_database():  # Or retention could free the checkpoint meanwhile.
        checkpoint = get_checkpoint(source, checkpoint_id)
        created = Task.objects.create(
            submitter=user,
            forked_from=source,
            issue_title=source.issue_title,
            # Only to start from, should it be forked before it has started.
            continues_branch="" if checkpoint.entry.cursor["parent"] else source.continues_branch,
            **own,
            **{name: getattr(source, name) for name in inherited + choices + REVIEWED},
        )
        with locked_task(created.pk) as fork:
            attach(fork, list(request_attachments(source)), Attachment.Origin.REQUEST)
            record_event(
                fork,
                Event.Kind.PERSON,
                f"Forked task #{source.pk} at checkpoint {checkpoint.pk}: {checkpoint.label}.\n"
                f"{note}",
                actor=user.username,
            )
            record_audit(user, "Forked", _named(checkpoint), task=fork, detail=note)
            cursor = Cursor.load(checkpoint.entry.cursor)
            cursor = replace(cursor, branch="", plan=_copy_plan(cursor.plan, fork))
            _continue_from(fork, checkpoint, cursor, user, note)
            append_checkpoint(fork, f"Forked from task #{source.pk}")
    return fork


def why_not_restore(task: Task) -> str:
    cursor = task.cursor
    is_elsewhere = cursor.shelved_tree or cursor.old_parent
    is_closed = cursor.step in (StepName.PUSH, StepName.FINISH) and not cursor.is_at_rest
    is_over = task.phase == Phase.COMPLETE or cursor.last_step == StepName.REPORT
    if is_elsewhere or is_closed or is_over:
        return f"Task #{task.pk} has no open item to take the files: rewind or fork it instead."
    return ""


def _named(checkpoint: Checkpoint) -> str:
    return f"Checkpoint {checkpoint.pk} of task #{checkpoint.entry.task_id}: {checkpoint.label}"


def _leave_present(task: Task, label: str) -> Checkpoint:
    require_allowed(task.repository)
    require_thread_at_rest(task)
    unheard = unheard_notes(task)
    sent_back = task.approvals.filter(
        pk__in=stack.approval_ids(task.cursor), state=Approval.State.CHANGES_REQUESTED
    ).values_list("pk", flat=True)
    undo = append_checkpoint(task, label, notes=unheard, sent_back=list(sent_back))
    interrupt(task)
    task.question = task.answer = ""
    task.config = {}
    return undo


def _continue_from(
    task: Task, checkpoint: Checkpoint, cursor: Cursor, user: User, note: str
) -> None:
    task.head = checkpoint.entry
    task.snapshot, task.snapshot_tree = checkpoint.snapshot, checkpoint.tree
    cursor = _with_commits_made_since(cursor, checkpoint)
    # No other decision that came after the checkpoint is acted on a second time.
    standing = list(checkpoint.entry.details.get("sent_back", ()))
    if cursor.step in (StepName.COMMIT, StepName.PUSH):
        standing.append(cursor.change.approval)
    set_cursor(task, stack.without_approvals(cursor, keeping=standing))
    append_entry(task, Entry.Kind.REWIND)
    for unheard in checkpoint.entry.details.get("notes", ()):
        task.notes.create(**unheard)
    if note:
        task.notes.create(author=user, text=note)
        # No writer would hear it, if the change is handed in.
        if cursor.has_open_item and cursor.change.tree:
            move_cursor(task, Redirected(WROTE_MEANWHILE))
    proceed(task)


def _with_commits_made_since(cursor: Cursor, checkpoint: Checkpoint) -> Cursor:
    """A change that waited at the checkpoint, and was then committed as it is, stays committed.

    A merge, or a change that may alter how the work above it is checked, does not: its commit
    step sees to that.
    """
    committed = Approval.objects.filter(task=checkpoint.entry.task_id).exclude(commit="")
    while cursor.below:
        same = committed.filter(parent=cursor.approved_commit, tree=cursor.below[0].change.tree)
        approval = same.defer("diff").first()
        if not approval or approval.merged or any(map(may_judge_changes, approval.files)):
            break
        cursor = stack.with_lowest_committed(cursor, approval.commit)
    return cursor


def _copy_plan(plan_id: int | None, fork: Task) -> int | None:
    if plan_id is None:
        return None
    plan = Plan.objects.create(task=fork, version=1)
    items = TodoItem.objects.filter(plan_id=plan_id)
    for fields in items.values("index", "description", "acceptance", "verify"):
        plan.items.create(**fields)
    return plan.pk
