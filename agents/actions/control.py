"""Stopping, resuming and steering a task."""

from django.contrib.auth.models import User

from agents.actions.approvals import record_decision
from agents.actions.attachments import Files, store_files, validated_message, words_with_files
from agents.actions.choosing import require_usable
from agents.actions.coders import checked_agent, checked_model, require_usable_coders
from agents.actions.new_tasks import require_thread_at_rest, start_follow_up
from agents.actions.questions import answer_by_resuming, answer_in_words
from agents.actions.validation import validated_text
from agents.engine.history.audit import record_audit
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import proceed
from agents.engine.history.people import record_action, record_words, stop_as
from agents.engine.locks import lock_repository, locked_task
from agents.flow.table import Intent, Phase
from agents.models import Approval, Event, Task, TodoItem
from agents.queries.access import require_control
from agents.queries.allow_list import require_allowed
from agents.queries.status import correctable_item, pending_approval
from agents.queries.threads import has_handed_over, other_task_at_work
from agents.refusals import Conflict, Refusal


def stop_task(user: User, task_id: int) -> Task:
    require_control(user, task_id)
    with locked_task(task_id) as task:
        if task.phase == Phase.COMPLETE:
            raise Conflict(f"Task #{task.pk} is complete, so there is nothing to stop.")
        if task.phase != Phase.STOPPED:
            stop_as(task, user)
    return task


def resume_task(
    user: User,
    task_id: int,
    *,
    seen: str | None = None,
    model: str | None = None,
    agent: str | None = None,
) -> Task:
    """Resume a stopped or failed task, or answer its question by going on.

    A task that is running or at a gate stays as it is, so asking twice does no harm. So does one
    with a question that the user has not `seen`: see `Task.asks`.

    `model` and `agent` replace the task's own, and "" leaves the choice to the settings.
    """
    require_control(user, task_id)
    with locked_task(task_id) as task:
        if task.phase == Phase.COMPLETE:
            raise Conflict(f"Task #{task.pk} is complete: send it a message for more work.")
        _choose_anew(task, user, model, agent)
        if task.asks(seen):
            answer_by_resuming(task, user)
        elif task.is_halted:
            require_thread_at_rest(task)
            record_action(task, user, "Resumed")
            task.config = {}  # Whatever was corrected in the meantime now applies.
            require_allowed(task.repository)
            proceed(task)
    return task


def _choose_anew(task: Task, user: User, model: str | None, agent: str | None) -> None:
    model = task.model if model is None else checked_model(model)
    is_same_agent = agent is None or agent == task.agent
    agent = task.agent if is_same_agent else checked_agent(user, agent or "", task.repository)
    if (model, agent) == (task.model, task.agent):
        return
    if not task.is_halted:
        raise Conflict(f"Task #{task.pk} is under way: stop it, to change its model or coder.")
    if task.is_demo:
        raise Refusal("The demo replays its model's replies: fork it, to use a model or an agent.")
    task.model, task.agent = model, agent
    require_usable_coders(task)
    told = f"Model: {model or 'as in the settings'}. Coder: {agent or 'as in the settings'}."
    record_words(task, user, "Changed a task's model or coder", told)


def send_message(
    user: User, task_id: int, text: str, *, seen: str | None = None, attachments: Files = ()
) -> Task:
    """Answer the task's question, steer it, ask for changes at a gate, or follow it up.

    Words whose author has not `seen` the question only steer: see `Task.asks`. Returns the task
    that gets the words: for a complete code task, its follow-up.
    """
    require_control(user, task_id)
    text = validated_message(text, attachments)
    store_files(attachments)
    with locked_task(task_id) as task:
        if not has_handed_over(task):
            _hear(task, user, words_with_files(task, text, attachments), seen)
            return task
        lock_repository(task.repository_id)
        if not (busy := other_task_at_work(task)):
            require_usable(user, task.repository)
            if not text:
                raise Refusal("The message has only files: say what should be changed.")
            return start_follow_up(task, user, text, attachments=attachments)
    # The words were not written in reply to that task's question.
    return send_message(user, busy.pk, text, seen="", attachments=attachments)


def _hear(task: Task, user: User, text: str, seen: str | None) -> None:
    if task.phase == Phase.COMPLETE:
        _ask_more(task, user, text)
    elif task.phase == Phase.WAITING_FOR_APPROVAL and (approval := pending_approval(task)):
        record_decision(task, user, approval, Approval.State.CHANGES_REQUESTED, text)
    elif task.asks(seen):
        answer_in_words(task, user, text)
    else:
        task.notes.create(author=user, text=text)
        record_words(task, user, "Steered", text)


def correct_verify_command(user: User, task_id: int, index: int, command: str) -> None:
    """Change an item's verify command. No agent may, and a wrong one would fail for ever."""
    require_control(user, task_id)
    command = validated_text(command, what="command")
    with locked_task(task_id) as task:
        item = correctable_item(task, index)
        TodoItem.objects.filter(pk=item.pk).update(verify=command)
        told = f"Changed the verify command of item {item.index + 1} to: {command or 'none'}"
        record_event(task, Event.Kind.PERSON, told, actor=user.username)
        record_audit(user, "Changed a verify command", str(item), task=task, detail=command)


def _ask_more(task: Task, user: User, text: str) -> None:
    """Ask a complete research task more. Its cursor is still at the research step."""
    if task.intent != Intent.RESEARCH:
        raise Conflict(f"Task #{task.pk} is complete: submit a new task for more work.")
    require_allowed(task.repository)
    task.notes.create(author=user, text=text)
    record_words(task, user, "Followed up", text)
    task.answer, task.config = "", {}
    proceed(task)
