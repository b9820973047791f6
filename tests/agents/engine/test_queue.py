import pickle
from contextlib import ExitStack, closing, suppress

import pytest
from django.core import signing
from django.db import transaction
from django_q.brokers import get_broker
from django_q.signing import PickleSerializer
from django_q.tasks import async_task

from agents.engine.history.lifecycle import queue_step
from agents.engine.messaging import database_broker, wake
from agents.engine.messaging.queue import QueueConsumer, enqueue_step, resend_lost
from agents.engine.messaging.redis_link import link
from agents.engine.workers import runner
from agents.engine.workers.sweeper import sweep
from agents.models import Step
from tests.support.on_redis import ONCE_EACH, hanging, said_of_redis, stopped
from tests.support.rows import a_task, a_user
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def queue_one(monkeypatch):
    """Its job claims a step, and runs none of it."""
    monkeypatch.setattr(runner, "run_leased", lambda lease: None)
    user = a_user("developer")
    return lambda: queue_step(a_task(user))


def states():
    return [step.state for step in Step.objects.all()]


def test_each_message_reaches_one_consumer_whose_job_claims_a_step(either, queue_one):
    with closing(QueueConsumer()) as one, closing(QueueConsumer()) as other:
        assert wake.anyone_listens(wake.STEPS)
        queue_one()
        queue_one()
        for consumer in (one, other):
            consumer.take(30).run()

        assert states() == ["running", "running"]
        assert one.take(0) is None
    wait_until(lambda: not wake.anyone_listens(wake.STEPS), "the consumers to be gone")


def test_nothing_is_sent_for_a_transaction_that_is_rolled_back(either):
    with suppress(ZeroDivisionError), transaction.atomic():
        enqueue_step()
        raise ZeroDivisionError

    assert get_broker().queue_size() == 0


def test_redis_gets_a_message_only_after_the_commit(redis):
    with transaction.atomic():
        enqueue_step()
        assert get_broker().queue_size() == 0
    assert get_broker().queue_size() == 1


def test_a_lost_message_is_made_good_while_others_wait(either, queue_one):
    for _ in range(3):
        queue_one()
    with closing(QueueConsumer()) as consumer:
        assert consumer.take(30)  # And never run.
    resend_lost()
    resend_lost()

    assert get_broker().queue_size() == 3


def test_a_message_of_an_older_release_is_dropped_quietly_and_sent_anew(either, queue_one, caplog):
    queue_one()
    with closing(QueueConsumer()) as consumer:
        assert consumer.take(30)  # Never run, so the step waits for the old message alone.
        async_task("agents.worker.runner.run_next_step")

        def is_dropped():
            assert consumer.take(0.1) is None
            return get_broker().queue_size() == 0

        wait_until(is_dropped, "the old message to be dropped")
        assert states() == ["queued"]
        sweep()
        consumer.take(30).run()

    assert states() == ["running"]
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]


def test_a_message_makes_only_one_idle_consumer_ask_the_database(
    queue_one, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(database_broker, "_UNPROMPTED_LOOK_SECONDS", 3600)
    with ExitStack() as stack:
        first, *others = (stack.enter_context(closing(QueueConsumer())) for _ in range(4))
        assert not any(consumer.take(0) for consumer in (first, *others))
        queue_one()
        assert first.take(0)
        with django_assert_num_queries(0):
            assert not any(consumer.take(0) for consumer in others)


class Loud:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def test_what_is_not_signed_with_our_key_is_dropped_unread(redis):
    foreign = signing.dumps(Loud(), "another key", "daedalus", PickleSerializer)
    junk = [pickle.dumps(Loud()), foreign, b"", b"\xff:\xff:\xff"]
    link().ask(lambda client: client.rpush(get_broker().list_key, *junk))
    with closing(QueueConsumer()) as consumer:
        assert not any(consumer.take(0) for _ in junk)
    assert get_broker().queue_size() == 0


@pytest.mark.parametrize("outage", [stopped, hanging])
def test_steps_are_taken_through_an_outage_that_is_logged_once(redis, queue_one, caplog, outage):
    with closing(QueueConsumer()) as consumer:
        with outage(redis):
            for _ in range(2):
                queue_one()
                resend_lost()
                consumer.take(30).run()
            assert states() == ["running", "running"]
            queue_one()
        wait_until(lambda: wake.anyone_listens(wake.STEPS), "the consumer to subscribe again")
        resend_lost()
        assert get_broker().queue_size() >= 1
        consumer.take(30).run()

        assert states() == ["running"] * 3
        assert said_of_redis(caplog) == ONCE_EACH
