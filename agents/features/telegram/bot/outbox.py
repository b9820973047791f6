"""The messages that wait to be sent. Each chat's go in order, and no chat waits for another."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from django.db import OperationalError
from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.features.telegram.bot.announcements import announce
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.bot.client import ChatClosed, RateLimited, Rejected
from agents.features.telegram.bot.notices import (
    diff_for,
    may_have_news,
    notice_of,
    unreported_tasks,
)
from agents.features.telegram.models import TelegramLink, TelegramMessage, TelegramReceipt
from agents.features.telegram.queries import allowed_telegram_ids
from agents.flow.table import WAITING
from agents.known_secrets import without_secrets
from agents.log_context import about_task
from agents.models import Approval, Task
from agents.queries.access import readable_tasks
from agents.queries.links import page_url

logger = logging.getLogger(__name__)

State = TelegramMessage.State

RETRY_SECONDS = (1, 2, 5, 15, 30)
LARGEST_FILE_BYTES = 50 * 10**6
RETENTION = timedelta(days=30)

_DIFF_RETRIES = 2


@dataclass(frozen=True)
class Outgoing:
    message: TelegramMessage
    file: tuple[str, bytes] | None = None


def collect(bot_id: int, task_ids: Collection[int] | None = None) -> set[int]:
    """Queue the notices due on those tasks, or on all. Returns the chats with messages."""
    tasks = Task.objects.filter(may_have_news())
    if task_ids is not None:
        tasks = tasks.filter(pk__in=task_ids)
    if tasks.exists():
        links = TelegramLink.objects.select_related("user").filter(
            telegram_id__in=allowed_telegram_ids(), user__is_active=True, blocked=False
        )
        for link in links:
            _collect_for(Chat(bot_id, link.telegram_id, link), tasks)
    if settled := _settled(bot_id):  # Asked first, since an update takes the one write lock.
        TelegramMessage.objects.filter(pk__in=settled).update(state=State.OUTDATED)
    return set(_waiting(bot_id).values_list("chat_id", flat=True))


def take(bot_id: int, chat_id: int) -> Outgoing | float | None:
    """The chat's next message, or the seconds until that is due, or None if there is none."""
    waiting = _waiting(bot_id).filter(chat_id=chat_id).select_related("link__user")
    due = waiting.aggregate(latest=Max("due"))["latest"]  # A pause holds for the whole chat.
    if due and (early := (due - timezone.now()).total_seconds()) > 0:
        return early
    while message := waiting.first():
        if not _is_still_due(message):
            _withdraw(message)
            continue
        _row(message).update(attempts=F("attempts") + 1)
        if not message.has_diff:
            return Outgoing(message)
        diff = without_secrets(diff_for(message)).encode()
        if len(diff) <= LARGEST_FILE_BYTES:
            return Outgoing(message, (f"task-{message.task_id}-{message.approval_id}.diff", diff))
        _do_without_diff(message)
    return None


def record_sent(message: TelegramMessage, message_id: int | None) -> None:
    _row(message).update(state=State.SENT, message_id=message_id)


def record_buttons_removed(message: TelegramMessage) -> None:
    _row(message).update(state=State.SENT, buttons=[])


@locked_database()
def record_problem(message: TelegramMessage, problem: Fault) -> None:
    if message.state == State.OUTDATED and not isinstance(problem, RateLimited):
        record_buttons_removed(message)  # Not worth a wait: a stale button says so when pressed.
        return
    with about_task(message.task_id):
        logger.warning("Telegram chat %s: %s", message.chat_id, problem)
    in_chat = _waiting(message.bot_id).filter(chat_id=message.chat_id)
    if isinstance(problem, ChatClosed):
        TelegramLink.objects.filter(telegram_id=message.chat_id).update(blocked=True)
        for each in in_chat:
            _withdraw(each)
    elif not isinstance(problem, Rejected):
        pause = pause_after(problem, message.attempts)
        in_chat.update(due=timezone.now() + timedelta(seconds=pause))
    elif message.has_diff:
        _do_without_diff(message)
    else:
        # With the rest of its notice: no button may arrive without what it approves.
        _unsent_parts(message).update(state=State.FAILED)


def instead_of_diff(message: TelegramMessage, problem: Fault) -> TelegramMessage | None:
    """A text to try for a diff that keeps failing. If it is sent, the file was the problem."""
    if isinstance(problem, RateLimited) or not message.has_diff or message.attempts < _DIFF_RETRIES:
        return None
    return TelegramMessage(chat_id=message.chat_id, html=_no_diff(message))


def pause_after(problem: Exception, earlier_failures: int) -> float:
    if isinstance(problem, RateLimited):
        return problem.seconds
    return RETRY_SECONDS[min(earlier_failures, len(RETRY_SECONDS) - 1)]


def prune() -> None:
    long_ago = timezone.now() - RETENTION
    TelegramReceipt.objects.filter(created__lt=long_ago).delete()
    TelegramMessage.objects.filter(created__lt=long_ago).exclude(task__phase__in=WAITING).delete()


def _settled(bot_id: int) -> list[int]:
    """The messages whose buttons are for an approval or a question that no longer waits."""
    sent = TelegramMessage.objects.filter(bot_id=bot_id, state=State.SENT).exclude(buttons=[])
    decided = sent.filter(approval__isnull=False).exclude(approval__state=Approval.State.PENDING)
    asked = sent.filter(kind=TelegramMessage.Kind.QUESTION).select_related("task")
    answered = [m.pk for m in asked.defer("task__context") if m.task and not m.task.asks(m.shown)]
    return [*decided.values_list("pk", flat=True), *answered]


def _collect_for(chat: Chat, tasks: QuerySet[Task]) -> None:
    for task in unreported_tasks(chat, tasks):
        try:
            notice = notice_of(chat.user, task)
            if notice and not chat.messages.filter(notice=notice.key).update(as_of=task.updated):
                announce(chat, notice)
        except OperationalError:
            raise
        except Exception:  # One broken task must not block everybody's messages.
            with about_task(task.pk):
                logger.exception("The task cannot be reported on Telegram")
            said = f"Task #{task.pk} has news that cannot be shown here."
            chat.say(said, page_url("task", task.pk), task=task, as_of=task.updated)


def _is_still_due(message: TelegramMessage) -> bool:
    """Whether the message may and should still be sent. It may have waited for hours."""
    if message.chat_id not in allowed_telegram_ids():
        return False
    if message.link is None or message.task_id is None or message.state == State.OUTDATED:
        return True
    user = message.link.user
    task = readable_tasks(user).filter(pk=message.task_id).first()
    if task is None or not message.notice:
        return task is not None
    notice = notice_of(user, task)
    return notice is not None and notice.key == message.notice


@locked_database()
def _withdraw(message: TelegramMessage) -> None:
    """Drop a message. Its notice counts as unsent, and is sent whole if it is due again."""
    if message.state == State.OUTDATED:
        record_buttons_removed(message)
        return
    _unsent_parts(message).delete()
    if message.notice:
        parts = TelegramMessage.objects.filter(link=message.link_id, notice=message.notice)
        parts.update(notice="", as_of=None)


def _do_without_diff(message: TelegramMessage) -> None:
    _row(message).update(has_diff=False, html=_no_diff(message))


def _no_diff(message: TelegramMessage) -> str:
    return f"Telegram does not take the diff of task #{message.task_id}: read it on its page."


def _unsent_parts(message: TelegramMessage) -> QuerySet[TelegramMessage]:
    parts = Q(link=message.link_id, notice=message.notice) if message.notice else Q(pk=message.pk)
    return TelegramMessage.objects.filter(parts, state=State.PENDING)


def _waiting(bot_id: int) -> QuerySet[TelegramMessage]:
    return TelegramMessage.objects.filter(bot_id=bot_id, state__in=[State.PENDING, State.OUTDATED])


def _row(message: TelegramMessage) -> QuerySet[TelegramMessage]:
    return TelegramMessage.objects.filter(pk=message.pk)
