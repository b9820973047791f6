"""django-q2's database broker, which sleeps until it is woken instead of polling."""

import time
from functools import partial
from typing import Any

from django.db import transaction
from django_q.brokers.orm import ORM
from django_q.models import OrmQ

from agents.engine.messaging import wake

_UNPROMPTED_LOOK_SECONDS = 1.0


class DatabaseBroker(ORM):
    _listener: wake.Listener
    _next_look = 0.0

    def enqueue(self, task: str) -> int:
        transaction.on_commit(partial(wake.wake, wake.STEPS))
        return super().enqueue(task)

    def open(self) -> None:
        self._listener = wake.Listener(wake.STEPS, shared=True)

    def close(self) -> None:
        self._listener.close()
        wake.wake(wake.STEPS)  # Pass on a wake-up that came here and was not acted on.

    def is_up(self) -> bool:
        return True

    def take(self, timeout: float) -> str | None:
        woken = self._listener.wait(min(timeout, self._next_look - time.monotonic()))
        if not woken and time.monotonic() < self._next_look:
            return None
        self._next_look = time.monotonic() + _UNPROMPTED_LOOK_SECONDS
        while oldest := OrmQ.objects.filter(key=self.list_key).order_by("id")[:2]:
            if OrmQ.objects.filter(pk=oldest[0].pk).delete()[0]:
                if len(oldest) > 1:  # Its wake-up may have been heard here too.
                    wake.wake(wake.STEPS)
                return str(oldest[0].payload)
        return None

    @staticmethod
    def get_connection(list_key: str | None = None) -> Any:
        # The base class reconnects on every call, which an idle worker would do for ever.
        return OrmQ.objects
