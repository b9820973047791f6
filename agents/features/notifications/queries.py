"""The channels that a user manages, and the waiting tasks not yet notified."""

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet, Subquery

from agents.features.notifications.models import Channel, Delivery, Need, Wait
from agents.flow.table import Phase
from agents.models import Event, Role, Task
from agents.queries.access import repositories_for, role_in
from agents.queries.overview import tasks_needing
from agents.refusals import NotFound

NEED_OF_PHASE = {
    Phase.WAITING_FOR_APPROVAL: Need.APPROVAL,
    Phase.WAITING_FOR_INPUT: Need.QUESTION,
    Phase.FAILED: Need.FAILURE,
}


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


def unnoticed_waits() -> list[Event]:
    """Return the event with which each task began to wait, if it has no Wait yet."""
    noticed = Wait.objects.filter(task=OuterRef("task"), seq=OuterRef("seq"))
    tasks = Task.objects.filter(repository__is_throwaway=False)
    return list(_beginnings(tasks).exclude(Exists(noticed)).select_related("task"))


def still_waits(wait: Wait) -> bool:
    return _beginnings(Task.objects.filter(pk=wait.task_id)).filter(seq=wait.seq).exists()


def concerns(channel: Channel, wait: Wait) -> bool:
    """Whether the channel asks for this, and whoever reads it can act on it."""
    if wait.need not in channel.needs:
        return False
    if channel.user is None:
        return channel.repository_id in (None, wait.task.repository_id)
    if channel.only_own_tasks and wait.task.submitter_id != channel.user_id:
        return False
    return tasks_needing(channel.user).filter(pk=wait.task_id).exists()


def _beginnings(tasks: QuerySet[Task]) -> QuerySet[Event]:
    changes = Event.objects.filter(task=OuterRef("pk"), kind=Event.Kind.PHASE).order_by("-seq")
    waiting = tasks.filter(phase__in=NEED_OF_PHASE)
    return Event.objects.filter(pk__in=waiting.values(last=Subquery(changes.values("pk")[:1])))
