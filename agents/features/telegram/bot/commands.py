"""Handles the bot's commands, and plain text that is no reply."""

import re
from collections.abc import Callable

from django.contrib.auth.models import User

from agents.actions.attachments import Files
from agents.actions.control import stop_task
from agents.actions.questions import pass_on_question
from agents.actions.submit import answer_about, task_meant
from agents.features.telegram.actions import link_account, looks_like_code, unlink_account
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.formatting import bold, verbatim
from agents.features.telegram.bot.notices import Kind
from agents.features.telegram.bot.replies import is_bare_verdict
from agents.features.telegram.bot.submissions import (
    QUICK_COMMAND,
    REVIEW_COMMAND,
    report,
    report_answer,
    submit,
)
from agents.flow.routing import plain_intent
from agents.flow.table import Intent, Phase
from agents.models import Event, Task
from agents.queries.access import get_task
from agents.queries.links import page_url
from agents.refusals import NotFound, Refusal
from agents.text.cleaning import headline

MENU = {
    "task": "start a task, or ask about the code",
    "quick": "start a small change, with one coder and one review",
    "review": "check a branch or a pull request, and commit nothing",
    "status": "where a task stands, and what it needs of you",
    "logs": "the last lines of a task's timeline",
    "stop": "stop a task",
    "resume": "go on with a task that has stopped or failed",
    "unlink": "end this chat's link to your account",
    "help": "list these commands",
}
LOG_LINES = 20

_HELP = "\n".join(
    [
        *(f"/{name} - {purpose}" for name, purpose in MENU.items()),
        "",
        "Add a task's number, as in /logs 12, or send the command as a reply to a message about "
        "the task. Else your latest is meant.",
        "",
        "Plain text starts a task. To answer a task or steer it, reply to one of its messages.",
        "Photos and text files go along, with your words as their caption.",
    ]
)
# A tap on "/stop 12" sends only "/stop", which means another task. So the bot writes "/stop_12".
_COMMAND = re.compile(r"/([A-Za-z0-9_]+?)(?:_([0-9]+))?(?:@\w+)?(?:\s+(.*))?", re.DOTALL)
_NUMBER = re.compile(r"(?:task\s*)?#?([0-9]{1,9})", re.IGNORECASE)


def read_command(text: str) -> tuple[str, str] | None:
    """A command's name and the rest of the text. "/src/calc.py is slow" is no command."""
    match = _COMMAND.fullmatch(text.strip())
    return (match[1].lower(), " ".join(filter(None, match.groups()[1:]))) if match else None


def handle_command(
    chat: Chat, name: str, rest: str, *, sender: str, in_reply_about: int | None, files: Files = ()
) -> None:
    if name in ("start", "link") and rest:
        _link(chat, rest, sender)
    elif name in _ABOUT_A_TASK:
        _ABOUT_A_TASK[name](chat, rest or str(in_reply_about or ""))
    elif name == "task":
        _task(chat, rest, files, "What should be changed or explained")
    elif name == "quick":
        _task(chat, rest, files, "What should be changed", QUICK_COMMAND)
    elif name == "review":
        submit(chat, f"{REVIEW_COMMAND}{rest}")
    elif name == "unlink":
        _unlink(chat)
    elif name in ("start", "link", "help"):
        chat.say(f"This chat acts as {chat.user.username}.", _HELP)
    else:
        raise Refusal(f"There is no command /{headline(name, 40)}: /help lists them.")


def handle_text(chat: Chat, text: str, *, sender: str, files: Files = ()) -> None:
    if looks_like_code(text, as_issued=chat.link is not None):
        _link(chat, text, sender)
    elif chat.link and is_bare_verdict(text) and not plain_intent(text):
        raise Refusal(
            "Nothing was done. To answer a question, reply to its message. "
            "To approve or reject, press a button. /status shows what your task needs."
        )
    else:
        submit(chat, text, files=files)


def _link(chat: Chat, code: str, sender: str) -> None:
    link = link_account(code, chat.id, sender)
    Chat(chat.bot_id, chat.id, link).say(f"Linked: this chat acts as {link.user.username}.", _HELP)


def _unlink(chat: Chat) -> None:
    if chat.link is None:
        raise Refusal("This chat is linked to no user, so there is nothing to unlink.")
    unlink_account(chat.link.user, chat.link.pk)
    Chat(chat.bot_id, chat.id, None).say(f"Unlinked from {chat.link.user.username}.")


def _task(chat: Chat, text: str, files: Files, question: str, command: str = "") -> None:
    if text:
        submit(chat, f"{command}{text}", files=files)
    else:  # The menu sends a command with no text. The reply is added to `request`.
        asked = f"{question}, {chat.user.username}?"
        chat.say(asked, asks_for_reply=True, kind=Kind.PROMPT, request=command)


def _status(chat: Chat, number: str) -> None:
    task = _find_task(chat.user, number, Intent.STATUS)
    report(chat, answer_about(chat.user, Intent.STATUS, task))


def _resume(chat: Chat, number: str) -> None:
    """Resume a task. If this chat was sent its question, that picks the first choice."""
    task = _find_task(chat.user, number, Intent.RESUME)
    sent = chat.messages.filter(task=task, shown=task.question_key, message_id__isnull=False)
    if task.is_waiting and task.choices and sent.exists():
        report_answer(chat, pass_on_question(chat.user, task.pk, task.question_key))
    else:
        report(chat, answer_about(chat.user, Intent.RESUME, task))


def _logs(chat: Chat, number: str) -> None:
    task = _find_task(chat.user, number, Intent.STATUS)
    events = task.events.exclude(kind=Event.Kind.CHECKPOINT).order_by("-seq")[:LOG_LINES]
    lines = [
        f"{event.time:%H:%M} {event.actor and f'{event.actor}: '}{headline(event.message, 180)}"
        for event in reversed(events)
    ]
    heading = bold(f"Task #{task.pk}: {task.phase_label}")
    rest = f"Times are UTC. The whole timeline: {page_url('task', task.pk)}"
    chat.say(heading, verbatim("\n".join(lines)), rest, task=task)


def _stop(chat: Chat, number: str) -> None:
    task = _find_task(chat.user, number, Intent.RESUME)
    stop_task(chat.user, task.pk)
    if task.phase == Phase.STOPPED:
        said = f"Task #{task.pk} ({task.title}) was stopped already. For another, add its number."
    else:
        said = f"Stopped task #{task.pk} ({task.title})."
    chat.say(f"{said} To go on, send /resume_{task.pk}", task=task)


def _find_task(user: User, number: str, intent: Intent) -> Task:
    """The task with that number or, with none, the one that a request of that intent means."""
    if match := _NUMBER.fullmatch(number):
        return get_task(user, int(match[1]))
    if number:
        raise Refusal("That is not a task's number: give one such as 12, or none for your latest.")
    if task := task_meant(user, intent):
        return task
    raise NotFound(answer_about(user, intent, None).answer)


_ABOUT_A_TASK: dict[str, Callable[[Chat, str], None]] = {
    "status": _status,
    "logs": _logs,
    "stop": _stop,
    "resume": _resume,
}
