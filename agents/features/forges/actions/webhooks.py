"""Storing a webhook's delivery. `jobs.webhooks` acts on it later."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial

from django.db import IntegrityError, transaction
from django.db.models import F, Q
from django.utils import timezone

from agents.engine.locks import locked_database
from agents.engine.messaging import wake
from agents.features.forges.clients.events import LABEL
from agents.features.forges.clients.registry import parse_delivery, plugin_for, verify_signature
from agents.features.forges.models import ForgeDelivery
from agents.features.forges.queries.hosts import (
    configured_hosts,
    starting_label,
)
from agents.known_secrets import without_secrets
from agents.queries.configuration import current_environment
from agents.text.quotations import bounded


def receive_delivery(kind: str, headers: Mapping[str, str], body: bytes) -> str:
    """Check and store a delivery, and return the reply. A forge waits ten seconds at most."""
    verify_signature(kind, headers, body, current_environment())
    host = configured_hosts()[kind]
    parsed = parse_delivery(host, headers, body, starting_label())
    fields = asdict(parsed) | {"quotations": bounded(parsed.quotations, without_secrets)}
    del fields["occurrence"]
    delivery = ForgeDelivery(forge=host.web_url, **fields)
    if not parsed.kind:
        delivery.outcome, delivery.due = ForgeDelivery.Outcome.IGNORED, None
    elif parsed.kind != LABEL:
        delivery.due = timezone.now() + plugin_for(kind).burst
    try:
        with locked_database():
            delivery.save()
            transaction.on_commit(partial(wake.wake, wake.EVENTS))
    except IntegrityError:
        same_id = Q(delivery_id=parsed.delivery_id) & ~Q(delivery_id="")
        earlier = ForgeDelivery.objects.filter(same_id | Q(fingerprint=parsed.fingerprint))
        earlier.filter(forge=delivery.forge).update(repeats=F("repeats") + 1)
        return "This has been delivered before, so it has no effect."
    return parsed.reason or "Received. Forge deliveries, in the admin, shows what comes of it."
