"""Handles a reply to one of the bot's messages, which means whatever that message asked for."""

import re

from telegram import Message

from agents.actions.approvals import decide_approval
from agents.actions.attachments import Files
from agents.actions.control import send_message
from agents.actions.questions import answer_question
from agents.features.telegram.bot.buttons import approval_as_shown
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.formatting import as_plain_text
from agents.features.telegram.bot.notices import Kind
from agents.features.telegram.bot.submissions import choose, report_answer, submit
from agents.features.telegram.models import TelegramMessage
from agents.flow.questions import is_consent
from agents.flow.table import Intent, Phase
from agents.queries.access import get_task
from agents.queries.threads import has_handed_over, other_task_at_work
from agents.refusals import Conflict, Refusal

_VERDICT = re.compile(
    r"approved?|lgtm|looks good(?: to me)?|ship it|no|reject(?:ed)?|[👍👎👌✅][🏻-🏿]?",
    re.IGNORECASE,
)


def handle_reply(chat: Chat, quoted: Message, text: str, files: Files = ()) -> None:
    user, asked = chat.user, _own_message(chat, quoted)
    if asked and asked.kind == Kind.PROMPT:
        submit(chat, f"{asked.request}{text}", files=files)
    elif asked and asked.kind == Kind.CHOICE:
        choose(chat, asked.shown, text, files)
    elif asked is None or asked.task_id is None:
        raise Refusal(
            "That message takes no reply, so nothing was done. "
            "To start a task, send your words without replying. "
            "For what a task asks of you, send /status"
        )
    elif asked.approval_id:
        approval = approval_as_shown(user, asked.approval_id, asked.shown, what="message")
        if is_bare_verdict(text):
            raise Refusal(
                "Nothing was decided: a reply only requests changes. To approve or reject, "
                f"press a button. /status_{asked.task_id} shows them again."
            )
        decide_approval(
            user, approval.pk, approved=False, rework=True, comment=text, attachments=files
        )
        chat.say(f"Changes requested: task #{asked.task_id} goes back to work.", task=approval.task)
    elif asked.kind == Kind.QUESTION:
        report_answer(chat, answer_question(user, asked.task_id, asked.shown, text, "", files))
    else:
        _tell_task(chat, asked.task_id, text, files)


def task_of(chat: Chat, quoted: Message) -> int | None:
    asked = _own_message(chat, quoted)
    return asked.task_id if asked else None


def is_bare_verdict(text: str) -> bool:
    return is_consent(text) or bool(_VERDICT.fullmatch(text.strip(" .!")))


def _tell_task(chat: Chat, task_id: int, text: str, files: Files) -> None:
    task = get_task(chat.user, task_id)
    is_handed_over = has_handed_over(task)
    if is_handed_over and is_bare_verdict(text):
        raise Refusal(f"Task #{task.pk} has ended. To follow it up, reply with what should change.")
    busy = other_task_at_work(task) if is_handed_over else None
    task = busy or task
    if task.is_waiting:  # The reply was written to an earlier message, not to this wait.
        raise Conflict(
            f"Task #{task.pk} now waits for a decision or an answer, so nothing was passed on: "
            f"send /status_{task.pk}"
        )
    follows_up = task.phase == Phase.COMPLETE and task.intent == Intent.RESEARCH
    task = send_message(chat.user, task.pk, text, seen="", attachments=files)
    if follows_up:
        said = f"Task #{task.pk} is looking into that."
    elif is_handed_over and not busy:
        said = f"Started task #{task.pk}, which follows up task #{task_id}."
    elif task.is_halted:
        said = f"Task #{task.pk} will read that when it goes on: send /resume_{task.pk}"
    else:
        said = f"Passed on to task #{task.pk}."
    chat.say(said, kind=Kind.TAKEN, task=task)


def _own_message(chat: Chat, quoted: Message) -> TelegramMessage | None:
    if known := chat.messages.filter(message_id=quoted.message_id).first():
        return known
    if not (quoted.from_user and quoted.from_user.id == chat.bot_id):
        return None
    # If Telegram's response to sending was lost, the message's id is unknown: match its text.
    unsure = chat.messages.filter(attempts__gt=0).exclude(attempts=1, message_id__isnull=False)
    alike = [each for each in unsure if as_plain_text(each.html) == (quoted.text or quoted.caption)]
    return alike[0] if len(alike) == 1 else None
