"""Handles a press of a button."""

from django.contrib.auth.models import User

from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.questions import answer_question
from agents.features.forges.actions.pull_requests import open_pull_request
from agents.features.telegram.bot.button_data import ButtonAction, ButtonData, parse_button_data
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.notices import Kind, fingerprint, head_shown, stack_fingerprint
from agents.features.telegram.bot.submissions import choose, report_answer
from agents.features.telegram.models import TelegramMessage
from agents.models import Approval
from agents.queries.access import get_task
from agents.queries.deciding import why_not_decide
from agents.queries.reviews import get_approval
from agents.queries.status import waiting_changes
from agents.refusals import Conflict, Forbidden


def handle_press(chat: Chat, data: str) -> str:
    """Do what the button stands for, and return the text of its toast."""
    button = parse_button_data(data)
    if button.action == ButtonAction.CHOOSE:
        choose(chat, button.shown, button.subject)
        return "Chosen."
    if button.action == ButtonAction.ANSWER:
        task = answer_question(chat.user, button.subject, button.shown, choice=button.choice)
        return report_answer(chat, task)
    if button.action == ButtonAction.OPEN_PULL_REQUEST:
        return _open_pull_request(chat, button)
    if button.action == ButtonAction.APPROVE_UP_TO:
        return _approve_up_to(chat, button)
    return _decide(chat, button)


def _approve_up_to(chat: Chat, button: ButtonData) -> str:
    highest = get_approval(chat.user, button.subject)
    task = highest.gated_task
    waiting = waiting_changes(task)
    changes = waiting[: waiting.index(highest) + 1] if highest in waiting else []
    if stack_fingerprint(changes) != button.shown:
        raise _stale("button", "the changes that it showed no longer wait as they did", task.pk)
    approve_changes(chat.user, task.pk, [each.tree for each in changes])
    said = f"Approved {len(changes)} changes. Task #{task.pk} goes on."
    chat.say(said, task=task)
    return said


def _open_pull_request(chat: Chat, button: ButtonData) -> str:
    task = get_task(chat.user, button.subject)
    if not task.is_ready_for_pr or head_shown(task) != button.shown:
        raise _stale("button", "its task has gone back to work since", task.pk)
    if url := open_pull_request(chat.user, task.pk).url:
        said = f"Task #{task.pk} has its pull request already: {url}"
    else:
        said = f"Opening the pull request of task #{task.pk}. Its link follows."
    offers = chat.messages.filter(task=task, kind=Kind.RESULT, state=TelegramMessage.State.SENT)
    offers.exclude(buttons=[]).update(state=TelegramMessage.State.OUTDATED)
    chat.say(said, kind=Kind.TAKEN, task=task)
    return said


def _decide(chat: Chat, button: ButtonData) -> str:
    user = chat.user
    approval = approval_as_shown(user, button.subject, button.shown, what="button")
    task = approval.gated_task
    if button.action == ButtonAction.REQUEST_CHANGES:
        said = f"What should change in task #{task.pk} ({approval.title})? Reply to this message."
        chat.say(
            said,
            asks_for_reply=True,
            kind=Kind.APPROVAL,
            task=task,
            approval=approval,
            shown=button.shown,
        )
        return said
    decide_approval(user, approval.pk, approved=button.action == ButtonAction.APPROVE)
    if button.action == ButtonAction.APPROVE:
        said = f"Approved: {approval.title}. Task #{task.pk} goes on."
    else:
        said = (
            f"Rejected: {approval.title}. Task #{task.pk} is stopped. "
            f"To be asked again, send /resume_{task.pk}"
        )
    chat.say(said, task=task)
    return said


def approval_as_shown(user: User, approval_id: int, shown: str, *, what: str) -> Approval:
    """The approval, if this user may decide it and it is still what they were shown."""
    approval = get_approval(user, approval_id)
    if reason := why_not_decide(user, approval, approving=False):
        raise Forbidden(reason)
    if approval.state == Approval.State.STALE:
        why = "its task was stopped or rewound"
    elif approval.state != Approval.State.PENDING:
        verdict = approval.get_state_display().lower()
        why = f"{approval.decider_name} has already decided ({verdict})"
    elif fingerprint(approval) != shown:
        why = "what it showed has changed"
    else:
        return approval
    raise _stale(what, why, approval.gated_task.pk)


def _stale(what: str, why: str, task_id: int) -> Conflict:
    return Conflict(
        f"That {what} is stale, because {why}. Nothing was done. "
        f"To see where it stands, send /status_{task_id}"
    )
