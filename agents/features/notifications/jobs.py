"""The outbox: create messages for tasks that begin to wait, then send and retry them."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, Min, QuerySet
from django.utils import timezone

from agents.engine.locks import locked_database
from agents.features.notifications.models import Channel, Delivery, Wait
from agents.features.notifications.queries import (
    concerns,
    still_waits,
    unnoticed_waits,
)
from agents.features.notifications.sending import NotSent, send
from agents.hooks import BackgroundJob
from agents.log_context import about_task
from agents.retrying import next_pause

logger = logging.getLogger(__name__)

RETRY_SECONDS = (10, 60, 300, 1800, 3600, 3 * 3600, 6 * 3600)
CLAIM = timedelta(seconds=60)  # A message whose sender has died is due again after this.


def next_due() -> datetime | None:
    """Return when the outbox next has work, if that is known."""
    if not Channel.objects.exists():
        return None
    if unnoticed_waits():
        return timezone.now()
    return _pending().aggregate(first=Min("due"))["first"]


def empty_outbox(keep_going: Callable[[], bool] = lambda: True) -> None:
    """Send all that is due, one message at a time."""
    old = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    Delivery.objects.filter(created__lt=old).delete()
    while keep_going():
        notice_waits()
        delivery = _pending().filter(due__lte=timezone.now()).order_by("due", "id").first()
        if delivery is None:
            return
        if _claim(delivery):
            with about_task(delivery.wait.task_id if delivery.wait else None):
                _deliver(delivery)


OUTBOX = BackgroundJob(next_due, empty_outbox)


def notice_waits() -> None:
    for wait, began in unnoticed_waits():
        # A new channel is not flooded with what was waiting before it.
        channels = Channel.objects.filter(created__lte=began).select_related("user")
        concerned = [channel.pk for channel in channels if concerns(channel, wait)]
        with locked_database():
            place = {"task": wait.task, "seq": wait.seq}
            stored, is_new = Wait.objects.get_or_create(**place, defaults={"need": wait.need})
            if is_new:
                remaining = Channel.objects.filter(pk__in=concerned)
                Delivery.objects.bulk_create(Delivery(channel=c, wait=stored) for c in remaining)


def _pending() -> QuerySet[Delivery]:
    return Delivery.objects.filter(state=Delivery.State.PENDING).select_related(
        "channel__user", "wait__task"
    )


def _claim(delivery: Delivery) -> bool:
    unclaimed = _pending().filter(pk=delivery.pk, attempts=delivery.attempts)
    delivery.attempts += 1
    return bool(unclaimed.update(attempts=F("attempts") + 1, due=timezone.now() + CLAIM))


def _deliver(delivery: Delivery) -> None:
    row, wait = Delivery.objects.filter(pk=delivery.pk), delivery.wait
    if wait and not (still_waits(wait) and concerns(delivery.channel, wait)):
        row.update(state=Delivery.State.DROPPED)
        return
    try:
        send(delivery)
    except NotSent as problem:
        _retry_or_give_up(delivery, problem)
    except Exception as error:  # The error's text might hold the secret address.
        unexpected = NotSent(f"Sending failed with {type(error).__name__}.")
        _retry_or_give_up(delivery, unexpected)
    else:
        row.update(state=Delivery.State.SENT, problem="")


def _retry_or_give_up(delivery: Delivery, problem: NotSent) -> None:
    logger.warning("%s: %s", delivery.channel, problem)
    row = Delivery.objects.filter(pk=delivery.pk)
    pause = next_pause(RETRY_SECONDS, delivery.attempts, problem.retry_after)
    if problem.for_good or delivery.wait is None or pause is None:
        row.update(state=Delivery.State.FAILED, problem=str(problem))
        return
    due = timezone.now() + timedelta(seconds=pause)
    row.update(due=due, problem=str(problem))
    # Delay the channel's other messages too, so that a dead receiver holds up no others.
    _pending().filter(channel=delivery.channel, due__lt=due).exclude(wait=None).update(due=due)
