"""Answering a task's question. An answer belongs to the question that its author saw."""

from django.contrib.auth.models import User

from agents import hooks
from agents.actions.attachments import Files, store_files, validated_message, words_with_files
from agents.actions.new_tasks import start_follow_up
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import move_cursor, proceed
from agents.engine.history.people import record_action, record_words, stop_as
from agents.engine.locks import locked_task
from agents.flow.outcomes import Answered
from agents.flow.questions import (
    GO_ON,
    WHILE_PAUSED,
    Choice,
    ChoiceId,
    is_consent,
    is_plain_no,
    must_be_picked,
    picked_by,
)
from agents.models import Event, Task
from agents.models.budgets import Unit
from agents.queries.access import require_control
from agents.queries.allow_list import require_allowed
from agents.queries.attachments import attached_by_people
from agents.queries.status import still_waits
from agents.refusals import Conflict, Refusal
from agents.text.attachment_references import without_references
from agents.text.cleaning import headline

# What a follow-up that makes a change anew keeps of the task's context.
_CARRIED_OVER = ("unproposed", "quoted", "closes")


def answer_question(
    user: User,
    task_id: int,
    key: str | None,
    text: str = "",
    choice: str = "",
    attachments: Files = (),
) -> Task:
    """Answer the question that has this `key`, or with None whichever is open.

    A late answer is refused: it must not steer the task, or send back its diff.
    """
    require_control(user, task_id)
    text = validated_message(text, attachments, may_be_empty=bool(choice))
    store_files(attachments)
    with locked_task(task_id) as task:
        _require_asked(task, key)
        text = words_with_files(task, text, attachments)
        if choice:
            _choose(task, user, _offered(task, choice), text)
        else:
            answer_in_words(task, user, text)
    return task


def pass_on_question(user: User, task_id: int, key: str) -> Task:
    """Go on without instructions, if the question with this `key` is still open."""
    require_control(user, task_id)
    with locked_task(task_id) as task:
        _require_asked(task, key)
        answer_by_resuming(task, user)
    return task


def answer_by_resuming(task: Task, user: User) -> None:
    """Take the first choice, or leave an agent's question to the agent. `task` must be locked."""
    if not task.choices:
        answer_in_words(task, user, GO_ON)
    elif must_be_picked(task.choices):
        record_event(task, Event.Kind.INFO, still_waits(task))
    else:
        _choose(task, user, task.choices[0], "")


def answer_in_words(task: Task, user: User, text: str) -> None:
    """Give the words to the asking agent, or pick a choice by them. `task` must be locked."""
    if not task.choices:
        _tell_asker(task, user, text)
        _go_on(task)
    elif picked := picked_by(without_references(text), task.choices):
        _choose(task, user, picked, "" if is_consent(text) else text)
    else:
        _remark(task, user, text)
        record_event(task, Event.Kind.INFO, still_waits(task))


def _require_asked(task: Task, key: str | None) -> None:
    if not task.asks(key):
        asked = "asks nothing now" if key is None else "no longer asks that"
        raise Conflict(f"Task #{task.pk} {asked}: see where it stands.")


def _offered(task: Task, choice: str) -> Choice:
    if not task.choices:
        raise Refusal(f"The question of task #{task.pk} has no choices: answer it in words.")
    offered = {each["id"]: each for each in task.choices}
    if choice not in offered:
        raise Refusal(f"That is not one of the question's choices: pick {' or '.join(offered)}.")
    return offered[choice]


def _choose(task: Task, user: User, choice: Choice, text: str) -> None:
    if choice["id"] in (ChoiceId.TRY_AGAIN, ChoiceId.GO_ON):
        _tell_asker(task, user, text or GO_ON)
        _go_on(task)
        return
    if text:
        _remark(task, user, text)
    if choice["id"] == ChoiceId.STOP:
        stop_as(task, user)
        return
    if choice["id"] == ChoiceId.ANEW:
        stop_as(task, user)
        carried = {key: task.context[key] for key in _CARRIED_OVER if key in task.context}
        same = {"issue_title": task.issue_title, "attachments": list(attached_by_people(task))}
        start_follow_up(task, user, task.text, context=carried, **same)
        return
    record_action(task, user, "Resumed", choice["label"])
    for listener in hooks.after_choice:
        listener(task, user, choice["id"])
    if choice["id"] == ChoiceId.GRANT:
        _grant(task)
    elif choice["id"] == ChoiceId.GO_UNTESTED:
        task.context["may_be_untested"] = True
    elif choice["id"] in (ChoiceId.NEW_BRANCH, ChoiceId.NEW_ORIGIN):
        move_cursor(task, Answered(ChoiceId(choice["id"]), task.question))
    _go_on(task)


def _grant(task: Task) -> None:
    task.granted_tokens += task.budget_request.get(Unit.TOKENS, 0)
    task.granted_usd += task.budget_request.get(Unit.USD, 0)
    task.unpriced_allowed |= task.budget_request.get("unpriced", False)
    task.budget_request = {}


def _tell_asker(task: Task, user: User, text: str) -> None:
    task.notes.create(author=user, text=text, question=task.question)
    record_words(task, user, "Answered", text)


def _remark(task: Task, user: User, text: str) -> None:
    """Keep a reply that picks no choice for the agents, unless it only says no."""
    if not is_plain_no(text):
        # One paragraph, since its opening words keep that paragraph out of the memories.
        lines = filter(str.strip, text.splitlines())
        opening = f'{WHILE_PAUSED} "{headline(task.question)}":'
        task.notes.create(author=user, text="\n".join([opening, *lines]))
    record_words(task, user, "Answered", text)


def _go_on(task: Task) -> None:
    require_allowed(task.repository)
    task.question, task.choices, task.config = "", [], {}
    proceed(task)
