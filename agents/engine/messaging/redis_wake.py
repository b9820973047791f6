"""Wake-ups across hosts: each topic is a group of the channel layer.

They are written and read here in the layer's own format. Its interface needs an event loop,
which only the web process has: see agents.live.layer.
"""

import os
import threading
from typing import Any

import msgpack
from django.conf import settings

from agents.engine.messaging import pipes
from agents.engine.messaging.redis_link import ERRORS, PATIENCE_SECONDS, connect, link

_RETRY_SECONDS = 1.0


def send(topic: str, subject: int) -> bool:
    """Publish `subject` on the topic, and return whether anyone listens."""
    message = msgpack.packb({"type": topic, "subject": subject})
    return bool(link().ask(lambda client: client.publish(_channel(topic), message)))


def subject_of(message: Any) -> int:
    subject = message.get("subject") if isinstance(message, dict) else None
    return subject if isinstance(subject, int) else 0


class Subscription:
    """A thread copies a topic into a pipe, whose descriptor outlasts any one connection."""

    def __init__(self, topic: str, *, after_gap: int) -> None:
        self._link, self._channel, self._after_gap = link(), _channel(topic), after_gap
        self.descriptor, self._inlet = os.pipe()
        for end in (self.descriptor, self._inlet):
            os.set_blocking(end, False)
        self._tried, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._keep_copying, name=f"redis-{topic}", daemon=True).start()
        self._tried.wait(PATIENCE_SECONDS)

    def close(self) -> None:
        self._closed.set()
        os.close(self.descriptor)

    def _keep_copying(self) -> None:
        while not self._closed.is_set():
            if self._link.is_up():
                try:
                    self._copy()
                except ERRORS as error:
                    self._link.report(error)
            self._tried.set()
            pipes.write(self._inlet, self._after_gap)
            self._closed.wait(_RETRY_SECONDS)
        os.close(self._inlet)

    def _copy(self) -> None:
        with connect(self._link.url) as client, client.pubsub() as subscription:
            subscription.subscribe(self._channel)
            while not self._closed.is_set():
                message = subscription.get_message(timeout=_RETRY_SECONDS)
                if message is None:
                    continue
                if message["type"] == "message":
                    pipes.write(self._inlet, _unpacked_subject(message["data"]))
                elif self._tried.is_set():  # Subscribed again, after a gap.
                    pipes.write(self._inlet, self._after_gap)
                self._tried.set()


def _unpacked_subject(data: bytes) -> int:
    try:
        return subject_of(msgpack.unpackb(data))
    except ValueError:
        return 0


def _channel(topic: str) -> str:
    return f"{settings.REDIS_PREFIX}__group__{topic}"
