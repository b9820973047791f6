"""The notices due to each person. They are derived from tasks, so no task waits for the bot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from agents.features.forges.models import PullRequest
from agents.features.forges.queries.pull_requests import pull_request_of
from agents.features.telegram.bot.chat import Chat
from agents.features.telegram.models import TelegramMessage
from agents.flow.table import WAITING, Intent, Phase
from agents.models import Approval, Event, Task
from agents.queries.access import controlled_tasks, may_control
from agents.queries.deciding import why_not_decide
from agents.queries.status import pending_approval, waiting_changes
from agents.text.cleaning import headline

Kind = TelegramMessage.Kind

# Older outcomes are not reported. This must be shorter than the outbox's RETENTION.
MAX_NOTICE_AGE = timedelta(days=7)
_OF_STACK = " stack "  # In the key of a notice that shows several changes.


@dataclass(frozen=True)
class Notice:
    kind: Kind
    task: Task
    shown: str  # Distinguishes it from the task's earlier and later notices.
    approval: Approval | None = None
    why_not_approve: str = ""
    pull_request: PullRequest | None = None
    stack: Sequence[Approval] = ()  # All the changes, once agents have finished and several wait.

    @property
    def key(self) -> str:
        key = f"{self.kind} {self.task.pk} {self.shown} {'barred' if self.why_not_approve else ''}"
        return f"{key}{_OF_STACK}{stack_fingerprint(self.stack)}" if self.stack else key


def fingerprint(approval: Approval) -> str:
    """A hash of what a person is shown. It has the time, since a restore reuses ids."""
    shown = (approval.created.timestamp(), approval.title, approval.summary, approval.digest)
    return sha256(repr((*shown, approval.tree, approval.push_url)).encode()).hexdigest()[:16]


def stack_fingerprint(changes: Sequence[Approval]) -> str:
    return sha256("".join(map(fingerprint, changes)).encode()).hexdigest()[:16]


def diff_for(message: TelegramMessage) -> str:
    """The file that comes with a notice: its approval's diff, or each of a stack's in turn."""
    assert message.approval
    if _OF_STACK not in message.notice:
        return message.approval.diff
    changes = enumerate(waiting_changes(message.approval.gated_task), 1)
    return "\n".join(f"# {number}. {headline(each.title)}\n{each.diff}" for number, each in changes)


def may_have_news() -> Q:
    return _waits() | Q(phase__in=[Phase.FAILED, Phase.COMPLETE])


def _waits() -> Q:
    """Tasks that wait for a person, if only with their lowest change."""
    pending = Approval.objects.filter(state=Approval.State.PENDING, task__isnull=False)
    return Q(phase__in=WAITING) | Q(pk__in=pending.values("task"))


def head_shown(task: Task) -> str:
    return task.cursor.parent[:16]


def notice_of(user: User, task: Task) -> Notice | None:
    """What there is to tell this user of the task as it is now."""
    if not may_control(user, task):
        return None
    is_held_up = task.phase in (Phase.WAITING_FOR_INPUT, Phase.FAILED)
    if not is_held_up and (approval := pending_approval(task)):
        reason = why_not_decide(user, approval, approving=True)
        changes = waiting_changes(task) if task.cursor.is_at_rest else []
        stack = changes if len(changes) > 1 else ()
        return Notice(Kind.APPROVAL, task, fingerprint(approval), approval, reason, stack=stack)
    if task.phase == Phase.WAITING_FOR_INPUT:
        return Notice(Kind.QUESTION, task, task.question_key)
    if task.phase not in (Phase.FAILED, Phase.COMPLETE):
        return None
    ending = str(_phase_changes(task.pk).values_list("seq", flat=True).first())
    if task.phase == Phase.FAILED:
        return Notice(Kind.FAILURE, task, ending)
    pull = pull_request_of(task) if task.is_ready_for_pr else None
    return Notice(Kind.RESULT, task, ending + _progress(task, pull), pull_request=pull)


def unreported_tasks(chat: Chat, among: QuerySet[Task]) -> QuerySet[Task]:
    """The tasks that concern the chat's user, and have changed since their last notice."""
    assert chat.link
    own, recently = Q(submitter=chat.user), timezone.now() - MAX_NOTICE_AGE
    about_task = chat.messages.filter(task=OuterRef("pk"))
    asked_here = Q(Exists(about_task.filter(kind=Kind.TAKEN)))
    # A new link is not flooded with what others had left waiting, or with old outcomes.
    is_new = Q(began__gte=chat.link.created)
    theirs = own | asked_here if chat.link.only_own_tasks else own | is_new
    waits = _waits() & theirs
    failures = Q(phase=Phase.FAILED) & theirs
    # An answer goes to where its question was asked.
    results = Q(phase=Phase.COMPLETE) & (asked_here | (own & Q(intent=Intent.CODE)))
    outcomes = (failures | results) & is_new & Q(began__gte=recently)
    # A recent request, as for a pull request, is answered however long ago the task ended.
    outcomes |= results & Q(Exists(about_task.filter(kind=Kind.TAKEN, created__gte=recently)))
    ended_lately = Q(phase__in=[Phase.FAILED, Phase.COMPLETE], updated__gte=recently)
    return (
        controlled_tasks(chat.user)
        .filter(pk__in=among.filter(_waits() | ended_lately))
        .alias(began=Subquery(_phase_changes(OuterRef("pk")).values("time")[:1]))
        .filter(waits | outcomes)
        .exclude(Exists(about_task.filter(as_of=OuterRef("updated"))))
        .order_by("updated")
    )


def _progress(task: Task, pull: PullRequest | None) -> str:
    """The pull request's part of a notice's key. It changes at each failure and first retry."""
    if pull and pull.state == PullRequest.State.FAILED:
        return f" failed {task.events.filter(level=Event.Level.WARNING).count()}"
    if pull and pull.ending:
        return f" {pull.ending} {pull.number}"
    return f" {pull.state}" if pull and (pull.url or pull.problem) else ""


def _phase_changes(task: int | OuterRef) -> QuerySet[Event]:
    return Event.objects.filter(task=task, kind=Event.Kind.PHASE).order_by("-seq")
