"""The channels that a user manages, and the waiting tasks not yet notified."""

from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from agents.features.notifications.models import Channel, Delivery, Need, Wait
from agents.flow.table import Phase
from agents.models import Approval, Event, Role, Task
from agents.queries.access import repositories_for, role_in
from agents.queries.overview import tasks_needing
from agents.refusals import NotFound


def channels_for(user: User) -> QuerySet[Channel]:
    """Return a user's and their repositories' channels. `latest` lists the last delivery."""
    theirs = Q(user=user) | Q(repository__in=repositories_for(user, Role.MAINTAINER))
    if role_in(user, None) == Role.ADMIN:
        theirs |= Q(user=None)
    latest = Delivery.objects.exclude(state=Delivery.State.DROPPED)[:1]
    return (
        Channel.objects.filter(theirs)
        .select_related("user", "repository")
        .prefetch_related(Prefetch("deliveries", latest, to_attr="latest"))
    )


def get_channel(user: User, channel_id: int) -> Channel:
    channel = channels_for(user).filter(pk=channel_id).first()
    if channel is None:
        raise NotFound(f"There is no notification channel {channel_id}.")
    return channel


def unnoticed_waits() -> list[tuple[Wait, datetime]]:
    """Return an unsaved Wait for each that has none yet, and the time at which it began."""
    tasks = Task.objects.filter(repository__is_throwaway=False)
    waits = []
    for need in Need:
        noticed = Wait.objects.filter(task=OuterRef("task"), need=need, seq__gte=OuterRef("seq"))
        events = _beginnings(tasks, need).exclude(Exists(noticed)).select_related("task")
        waits += [(Wait(task=e.task, seq=e.seq, need=need), e.time) for e in events]
    return waits


def still_waits(wait: Wait) -> bool:
    task = Task.objects.filter(pk=wait.task_id)
    return _beginnings(task, Need(wait.need)).filter(seq__lte=wait.seq).exists()


def concerns(channel: Channel, wait: Wait) -> bool:
    """Whether the channel asks for this, and whoever reads it can act on it."""
    if wait.need not in channel.needs:
        return False
    if channel.user is None:
        return channel.repository_id in (None, wait.task.repository_id)
    if channel.only_own_tasks and wait.task.submitter_id != channel.user_id:
        return False
    return tasks_needing(channel.user).filter(pk=wait.task_id).exists()


def _beginnings(tasks: QuerySet[Task], need: Need) -> QuerySet[Event]:
    """The event with which each task that has this need began to have it.

    A commit of a waiting change interrupts the phase, and begins nothing. Of a stack, the flow
    announces only the first change, and the moment when all are ready.
    """
    events = Event.objects.filter(task=OuterRef("pk")).order_by("-seq")
    phase_changes = events.filter(kind=Event.Kind.PHASE)
    if need == Need.APPROVAL:
        pending = Approval.objects.filter(state=Approval.State.PENDING)
        tasks = tasks.filter(pk__in=pending.values("task"))
        events = events.filter(kind=Event.Kind.APPROVAL)
    elif need == Need.QUESTION:
        tasks = tasks.filter(phase=Phase.WAITING_FOR_INPUT)
        events = events.filter(seq=OuterRef("question_seq"))
    else:
        tasks, events = tasks.filter(phase=Phase.FAILED), phase_changes
    # Release 0.1.0 did not store a question's line.
    latest = (Subquery(each.values("pk")[:1]) for each in (events, phase_changes))
    return Event.objects.filter(pk__in=tasks.values(beginning=Coalesce(*latest)))
