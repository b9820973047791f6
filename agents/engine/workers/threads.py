"""One of the pool's processes. Steps mostly wait, so it runs many, each on a thread."""

import logging
import threading
import time
from contextlib import closing

from django.db import Error, connection

from agents.engine.database.sharing import share_connections
from agents.engine.leases import Lease
from agents.engine.messaging.queue import Job, QueueConsumer
from agents.engine.workers.heartbeat import Heartbeat
from agents.engine.workers.isolation import Request
from agents.engine.workers.runner import run_leased
from agents.engine.workers.shutdown import shutdown

logger = logging.getLogger(__name__)

_CONNECTIONS = 4
_LOOK_SECONDS = 0.5


def serve(slots: int) -> None:
    """Run up to `slots` steps at once, until the process drains and its last step has ended."""
    share_connections(_CONNECTIONS, waits_while=lambda: not shutdown.is_immediate)
    free = threading.Semaphore(slots)
    with Heartbeat(has_own_connection=True):
        with closing(QueueConsumer()) as consumer:
            while not shutdown.drains:
                if not free.acquire(timeout=_LOOK_SECONDS):
                    continue
                if job := _next_job(consumer):
                    threading.Thread(target=_do, args=[job, free], name="step", daemon=True).start()
                else:
                    free.release()
        for _ in range(slots):
            free.acquire()


def serve_alone(request: Request) -> None:
    """Run one isolated step. It gets one connection, since many may be isolated at once."""
    share_connections(1, waits_while=lambda: not shutdown.is_immediate)
    if lease := Lease.adopt(request.step_id, request.attempt):
        run_leased(lease)


def _next_job(consumer: QueueConsumer) -> Job | None:
    try:
        return None if shutdown.drains else consumer.take(_LOOK_SECONDS)
    except Error as error:
        logger.warning("No step can be taken: %s", error)
        time.sleep(1)
        return None


def _do(job: Job, free: threading.Semaphore) -> None:
    try:
        with closing(connection):
            job.run()
    except BaseException:
        logger.exception("A step's thread died")
    finally:
        free.release()
