"""A press of a button."""

from django.contrib.auth.models import User

from agents.actions.approvals import decide_approval
from agents.actions.questions import answer_question
from agents.features.forges.actions.pull_requests import open_pull_request
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.notices import Kind, fingerprint, head_shown
from agents.features.telegram.bot.presses import ButtonAction, Press, read_press
from agents.features.telegram.bot.requests import choose, report_answer
from agents.features.telegram.models import TelegramMessage
from agents.models import Approval
from agents.queries.access import get_task
from agents.queries.deciding import why_not_decide
from agents.queries.reviews import get_approval
from agents.refusals import Conflict, Forbidden


def press(chat: Chat, data: str) -> str:
    """Returns the words for its toast."""
    pressed = read_press(data)
    if pressed.deed == ButtonAction.CHOOSE:
        choose(chat, pressed.shown, pressed.subject)
        return "Chosen."
    if pressed.deed == ButtonAction.ANSWER:
        task = answer_question(chat.user, pressed.subject, pressed.shown, choice=pressed.choice)
        return report_answer(chat, task)
    if pressed.deed == ButtonAction.OPEN_PULL_REQUEST:
        return _open_pull_request(chat, pressed)
    return _decide(chat, pressed)


def _open_pull_request(chat: Chat, pressed: Press) -> str:
    task = get_task(chat.user, pressed.subject)
    if not task.is_ready_for_pr or head_shown(task) != pressed.shown:
        raise _stale("button", "its task has gone back to work since", task.pk)
    if url := open_pull_request(chat.user, task.pk).url:
        said = f"Task #{task.pk} has its pull request already: {url}"
    else:
        said = f"Opening the pull request of task #{task.pk}. Its link follows."
    offers = chat.messages.filter(task=task, kind=Kind.RESULT, state=TelegramMessage.State.SENT)
    offers.exclude(buttons=[]).update(state=TelegramMessage.State.OUTDATED)
    chat.say(said, kind=Kind.TAKEN, task=task)
    return said


def _decide(chat: Chat, pressed: Press) -> str:
    user = chat.user
    approval = approval_as_shown(user, pressed.subject, pressed.shown, what="button")
    task = approval.gated_task
    if pressed.deed == ButtonAction.REQUEST_CHANGES:
        said = f"What should change in task #{task.pk} ({approval.title})? Reply to this message."
        chat.say(
            said,
            asks_for_reply=True,
            kind=Kind.APPROVAL,
            task=task,
            approval=approval,
            shown=pressed.shown,
        )
        return said
    decide_approval(user, approval.pk, approved=pressed.deed == ButtonAction.APPROVE)
    if pressed.deed == ButtonAction.APPROVE:
        said = f"Approved: {approval.title}. Task #{task.pk} goes on."
    else:
        said = (
            f"Rejected: {approval.title}. Task #{task.pk} is stopped. "
            f"To be asked again, send /resume_{task.pk}"
        )
    chat.say(said, task=task)
    return said


def approval_as_shown(user: User, approval_id: int, shown: str, *, what: str) -> Approval:
    """If it is open to this user, and still says what they read."""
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
