from django.db import transaction

from agents.engine.messaging.wake import wake

ACCESS = "access"


def recheck_sockets() -> None:
    """Make every open WebSocket authenticate again, once the current transaction commits."""
    transaction.on_commit(lambda: wake(ACCESS))
