"""This process's connections to Redis. Nothing that goes through them is worth waiting for.

After one failure all commands are skipped, until a thread finds that Redis works again.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

logger = logging.getLogger(__name__)

T = TypeVar("T")

ERRORS = (redis.RedisError, OSError)
PATIENCE_SECONDS = 1.0
_PROBE_SECONDS = 0.5
_CONNECTIONS = 4


def connect(url: str, patience: float = PATIENCE_SECONDS) -> redis.Redis:
    return redis.Redis.from_url(
        url,
        socket_timeout=patience,
        socket_connect_timeout=PATIENCE_SECONDS,
        retry=Retry(NoBackoff(), 0),
        protocol=2,
    )


def try_out(client: redis.Redis) -> None:
    """Raise unless Redis takes writes. PING would not do: a full or read-only Redis answers it."""
    client.set(f"{settings.REDIS_PREFIX}probe", "", ex=1)
    client.publish(f"{settings.REDIS_PREFIX}probe", "")


class Link:
    def __init__(self, url: str) -> None:
        self.url = url
        self._is_down = False
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._client = connect(self.url)
        self._turns = threading.Semaphore(_CONNECTIONS)
        self._lock = threading.Lock()
        self._is_probing = False

    def ask(self, command: Callable[[redis.Redis], T]) -> T | None:
        """Run `command` on a connection, and return its result, or None while Redis is down."""
        with self._turns:
            if not self.is_up():
                return None
            try:
                return command(self._client)
            except ERRORS as error:
                self.report(error)
                return None

    def is_up(self) -> bool:
        with self._lock:
            if self._is_down and not self._is_probing:
                self._is_probing = True
                threading.Thread(target=self._probe, name="redis-probe", daemon=True).start()
            return not self._is_down

    def report(self, error: BaseException) -> None:
        with self._lock:
            was_up, self._is_down = not self._is_down, True
        if was_up:
            logger.warning(
                "Redis does not work (%s). Tasks and pages go on more slowly until it does: "
                "check it and DAEDALUS_REDIS_URL.",
                error,
            )

    def _probe(self) -> None:
        while self.url == settings.DAEDALUS_REDIS_URL:
            time.sleep(_PROBE_SECONDS)
            with suppress(*ERRORS):
                try_out(self._client)
                with self._lock:
                    logger.warning("Redis works again.")
                    self._is_down = self._is_probing = False
                return


_links: dict[str, Link] = {}


def link() -> Link:
    url = settings.DAEDALUS_REDIS_URL
    return _links.get(url) or _links.setdefault(url, Link(url))
