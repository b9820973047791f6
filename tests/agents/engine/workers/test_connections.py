"""Many threads on few connections."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError, connection, transaction

from agents.engine.database.sharing import ConnectionPool, Sharing
from agents.engine.leases import Lease
from agents.engine.locks import locked_database
from agents.engine.workers.heartbeat import kept_alive
from agents.models import Step


@pytest.fixture
def shared_pool(transactional_db):
    Sharing.shared_pool = shared_pool = ConnectionPool(2, waits_while=lambda: False)
    yield shared_pool
    Sharing.shared_pool = None
    for idle in shared_pool.idle:
        idle.close()


def in_threads(count, work):
    def with_own_connection(number):
        with closing(connection):
            return work(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(with_own_connection, range(count)))


def test_threads_that_wait_hold_no_connection_and_writers_take_turns(shared_pool):
    waiting = Barrier(12, timeout=60)

    def work(number):
        for _ in range(5):
            with locked_database():
                Group.objects.create(name=f"{Group.objects.count():02}")
            Group.objects.filter(name="none").update(name="other")
            transaction.on_commit(lambda: None)
            waiting.wait()
        return list(Group.objects.order_by("name").values_list("name", flat=True))

    assert in_threads(12, work) == [[f"{number:02}" for number in range(60)]] * 12
    assert 1 <= len(shared_pool.idle) <= 2


def test_the_heartbeat_of_a_lone_step_needs_no_connection_of_its_own(shared_pool, monkeypatch):
    monkeypatch.setattr("agents.engine.workers.heartbeat._RENEW_SECONDS", 0.01)

    with kept_alive(Lease(Step(pk=1, task_id=1))) as lost:
        assert lost.wait(60)
        assert len(shared_pool.idle) == 1


def test_a_failed_statement_or_transaction_gives_its_connection_back_clean(shared_pool):
    def work(number):
        with pytest.raises(ZeroDivisionError), locked_database():
            Group.objects.create(name="undone")
            raise ZeroDivisionError
        with pytest.raises(IntegrityError):
            Group.objects.bulk_create([Group(name="twice"), Group(name="twice")])
        return connection.connection, Group.objects.count()

    assert in_threads(4, work) == [(None, 0)] * 4
