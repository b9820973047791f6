"""django-q2's Redis broker, which sends only what was committed and outlasts an outage."""

from django.conf import settings
from django.db import transaction
from django.utils.encoding import force_str
from django_q.brokers.redis_broker import Redis

from agents.engine.messaging import wake
from agents.engine.messaging.redis_link import ERRORS, PATIENCE_SECONDS, connect, link

_SHORTEST_WAIT_SECONDS = 0.01  # To Redis, 0 means for ever.
_LONGEST_WAIT_SECONDS = 1.0


class RedisBroker(Redis):
    def __init__(self, list_key: str | None = None) -> None:
        super().__init__(list_key)
        self.list_key: str = settings.REDIS_PREFIX + self.list_key

    def enqueue(self, task: str) -> None:
        transaction.on_commit(lambda: link().ask(lambda client: client.rpush(self.list_key, task)))

    def queue_size(self) -> int | None:
        return link().ask(lambda client: client.llen(self.list_key))

    def open(self) -> None:
        self.connection = connect(link().url, _LONGEST_WAIT_SECONDS + PATIENCE_SECONDS)
        self._presence = wake.Listener(wake.STEPS)

    def close(self) -> None:
        self._presence.close()
        self.connection.close()

    def is_up(self) -> bool:
        return link().is_up()

    def take(self, timeout: float) -> str | None:
        seconds = min(max(timeout, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
        try:
            taken = self.connection.blpop([self.list_key], round(seconds, 3))
        except ERRORS as error:
            link().report(error)
            return None
        return force_str(taken[1], errors="replace") if taken else None

    @staticmethod
    def get_connection(list_key: str | None = None) -> None:
        """Open nothing: senders share the process's link, and a consumer connects in `open`."""
