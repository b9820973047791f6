"""A step whose worker drains, whose thread dies, or whose connection breaks."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection, transaction

from agents.engine.leases import Lease
from agents.engine.locks import locked_task
from agents.engine.workers.pool import shares_of
from agents.engine.workers.runner import run_leased
from agents.engine.workers.shutdown import handle_child_signals, handle_pool_signals, shutdown
from agents.engine.workers.sweeper import sweep
from agents.flow.outcomes import Completed
from agents.models import Step
from tests.support.outages import breaking_once_at, lose_the_connection
from tests.support.team import one_item


@pytest.mark.parametrize("was_committed", [False, True])
def test_a_reply_is_asked_for_and_stored_once_if_the_connection_breaks_over_it(site, was_committed):
    task = site.work(site.submit(one_item()), until="plan")
    afterwards = partial(transaction.on_commit, lose_the_connection)
    how = afterwards if was_committed else lose_the_connection

    with breaking_once_at('INSERT INTO "agents_modelcall"', how):
        task = site.work(task, until="code")

    assert site.roles_called() == ["planner"]
    assert (task.phase, task.model_calls, task.calls.count()) == ("coding", 1, 1)


def test_a_step_goes_on_only_once_its_lost_commit_has_ended_either_way(site, monkeypatch):
    task, seen = site.submit(one_item()), []
    committing, has_gone_on = threading.Event(), threading.Event()

    def commit_late():
        with locked_task(task.pk) as locked:
            locked.answer = "stored"
            committing.set()
            has_gone_on.wait(0.5)
        connection.close()

    def step(run, env):
        seen.append(run.task.answer)
        if not committing.is_set():
            threads.submit(commit_late)
            committing.wait()
            lose_the_connection()
        has_gone_on.set()
        return Completed("")

    monkeypatch.setattr("agents.engine.workers.step_functions.step_function", lambda name: step)
    with ThreadPoolExecutor() as threads:
        site.step()

    assert seen == ["", "stored"]


def test_a_connection_that_breaks_as_a_step_reads_its_task_is_no_crash(site):
    task = site.submit(one_item())
    lease = Lease.claim(task.steps.get().pk)

    with breaking_once_at('SELECT "agents_task"'):
        run_leased(lease)

    assert task.steps.values_list("state", "attempt").first() == ("done", 1)


def test_a_draining_worker_begins_no_test_run(site, monkeypatch):
    task = site.work(site.submit(one_item()), until="peer_review")
    before = task.command_runs.count()

    monkeypatch.setattr(shutdown, "drains", True)
    site.step()

    assert (task.steps.last().name, task.steps.last().state) == ("peer_review", "queued")
    assert task.command_runs.count() == before


def test_a_draining_worker_stores_the_reply_in_flight_and_hands_the_step_back(site, monkeypatch):
    def drain(request):
        monkeypatch.setattr(shutdown, "drains", True)

    task = site.work(site.submit(one_item(overrides={"planner": drain})), until="plan")
    site.step()

    assert (task.steps.last().name, task.steps.last().state) == ("plan", "queued")
    shutdown.drains = False
    assert site.work(task, until="code").phase == "coding"
    assert site.roles_called() == ["planner"]


@pytest.mark.parametrize(
    ("obey", "signals", "is_immediate"),
    [
        (handle_pool_signals, [signal.SIGTERM], False),
        (handle_pool_signals, [signal.SIGTERM] * 2, True),
        (handle_pool_signals, [signal.SIGINT], True),
        (handle_child_signals, [signal.SIGTERM] * 2, False),
    ],
)
def test_a_second_signal_ends_the_draining(obey, signals, is_immediate, monkeypatch, request):
    for name in ("drains", "is_immediate"):
        monkeypatch.setattr(shutdown, name, False)
    for number in (signal.SIGTERM, signal.SIGINT):
        request.addfinalizer(partial(signal.signal, number, signal.getsignal(number)))
    obey()
    for number in signals:
        signal.raise_signal(number)

    assert (shutdown.drains, shutdown.is_immediate) == (True, is_immediate)


def test_a_step_whose_thread_dies_is_taken_over_though_its_process_lives(site, monkeypatch):
    def die(name):
        raise SystemExit

    site.submit(one_item())
    monkeypatch.setattr("agents.engine.workers.step_functions.step_function", die)
    with pytest.raises(SystemExit):
        site.step()
    sweep()

    assert Step.objects.values_list("state", "crashes").get() == ("queued", 1)


@pytest.mark.parametrize(
    ("size", "cores", "shares"),
    [(1, 8, [1]), (5, 2, [3, 2]), (100, 2, [50, 50]), (13, 64, [3, 2, 2, 2, 2, 2])],
)
def test_tasks_are_spread_over_a_process_for_each_core(size, cores, shares):
    assert shares_of(size, cores) == shares
