from django.db import transaction

from agents.engine.messaging.wake import wake

ACCESS = "access"


def recheck_sockets() -> None:
    """Has every open socket prove again who it is, once the present transaction is committed."""
    transaction.on_commit(lambda: wake(ACCESS))
