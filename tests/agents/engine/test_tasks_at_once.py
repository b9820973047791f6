"""Tasks run side by side, and take turns at what they share."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from django.db import Error, connection, transaction
from django.utils import timezone

from agents.engine.history.entries import append_entry
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import interrupt
from agents.engine.leases import Lease, renew_all
from agents.engine.locks import locked_database, locked_task
from agents.features.fabrications.records import (
    FAILURES_BEFORE_SUSPENSION,
    propose_version,
    record_use,
)
from agents.features.memories.learning import record_learnt
from agents.features.memories.models import Memory
from agents.features.memories.wording import Kind, Learnt, Source
from agents.flow.steps.branches import free_branch
from agents.harness.budgets import claim_room
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import Entry, Event, Role, Step
from agents.models.tasks import SharedBudget
from daedalus_site.engines.postgresql.base import LONGEST_SILENCE
from research.evaluations.following import _Progress
from research.models import Evaluation
from tests.support.fabrications import approved, definition
from tests.support.races import race
from tests.support.rows import a_task, a_user

pytestmark = pytest.mark.django_db(transaction=True)
only_with_hosts = pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one host.")


@pytest.fixture
def tasks():
    ada = a_user("ada", Role.ADMIN)
    return a_task(ada), a_task(ada)


def under_its_lock(task, change):
    def work():
        with locked_task(task.pk) as locked:
            return change(locked)

    return work


def say(task):
    record_event(task, Event.Kind.INFO, "Something happened.")


def two_runs(site):
    tasks = site.submit(), site.submit()
    return [
        StepContext(Lease.claim(task.steps.get().pk), lambda: False, ExitStack()) for task in tasks
    ]


def test_two_writers_leave_no_gap_in_a_timeline(tasks):
    write = under_its_lock(tasks[0], say)

    race(write, write, before="INSERT")

    assert [event.seq for event in tasks[0].events.all()] == [1, 2, 3]


def test_a_step_has_one_worker(site):
    claim = partial(Lease.claim, site.submit().steps.get().pk)

    first, second = race(claim, claim, before='UPDATE "agents_step"')

    assert (first.step.attempt, second) == (1, None)
    assert Step.objects.get().attempt == 1


def test_tasks_with_the_same_words_get_different_branches(site):
    one, other = (partial(free_branch, step) for step in two_runs(site))

    first, second = race(one, other, before='UPDATE "agents_task"')

    assert second == f"{first}-2"


def test_the_last_of_a_daily_budget_goes_to_one_task(site, settings):
    settings.USER_DAILY_MAX_TOKENS = 2000
    one, other = (partial(claim_room, step, {"a-model": None}, 1000, {}) for step in two_runs(site))

    with pytest.raises(NeedsPerson, match="daily budget"):
        race(one, other, before='INSERT INTO "agents_opencall"')


def test_two_versions_of_a_tool_get_different_numbers(tasks):
    def propose(task, words):
        made = definition(description=words)
        by = {"origin": "forged", "author": task.submitter, "task": task}
        return under_its_lock(task, lambda _: propose_version(task.repository, made, {}, **by))

    approved(tasks[0].submitter)

    versions = race(propose(tasks[0], "One."), propose(tasks[1], "Two."), before="INSERT")

    assert [version.number for version in versions] == [2, 3]


def test_failures_in_two_tasks_add_up_to_a_suspension(tasks):
    version = approved(tasks[0].submitter)
    one, other = (under_its_lock(t, lambda t: record_use(t, version.pk, "Broke.")) for t in tasks)
    for _ in range(FAILURES_BEFORE_SUSPENSION - 2):
        one()

    race(one, other, before='UPDATE "agents_task"')

    assert version.suspensions.count() == 1


def test_what_two_tasks_learn_at_once_is_one_memory(tasks):
    def learn(task):
        append_entry(task, Entry.Kind.RESULT)
        record_learnt(task, [Learnt(Kind.LESSON, Source.PERSON, "Keep money in cents.", "", "")])

    one, other = (under_its_lock(task, learn) for task in tasks)

    race(one, other, before='INSERT INTO "agents_memory"')

    assert Memory.objects.get().entries.count() == 2


def test_no_task_changes_while_the_database_is_locked(tasks):
    @locked_database()
    def count_twice():
        before = Event.objects.count()
        tasks[1].notes.create(author=tasks[1].submitter, text="Meanwhile")
        return Event.objects.count() - before

    assert race(count_twice, under_its_lock(tasks[0], say), before="INSERT")[0] == 0


def test_on_postgresql_one_task_does_not_wait_for_another(tasks):
    def write():
        under_its_lock(tasks[1], say)()
        connection.close()

    with ThreadPoolExecutor() as threads, locked_task(tasks[0].pk):
        other = threads.submit(write)
        if connection.vendor == "postgresql":
            other.result()

    assert tasks[1].events.count() == 2


@only_with_hosts
def test_a_host_that_goes_silent_loses_its_locks_and_its_writes(tasks):
    def write():
        under_its_lock(tasks[0], say)()
        connection.close()

    with ThreadPoolExecutor() as threads, pytest.raises(Error), locked_task(tasks[0].pk) as task:
        say(task)
        with connection.cursor() as cursor:
            cursor.execute("SHOW idle_in_transaction_session_timeout")
            assert cursor.fetchone() == (LONGEST_SILENCE,)
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 1")  # To save waiting.
        threads.submit(write).result()

    assert tasks[0].events.count() == 2


@only_with_hosts
def test_a_host_that_goes_silent_loses_the_locks_of_djangos_own_transactions_too():
    with transaction.atomic(), connection.cursor() as cursor:  # As `delete` and `update_or_create`.
        cursor.execute("SHOW idle_in_transaction_session_timeout")
        assert cursor.fetchone() == (LONGEST_SILENCE,)


@only_with_hosts
def test_a_silent_host_that_holds_one_step_keeps_no_other_lease_from_being_renewed(tasks):
    leases = [Lease.claim(task.steps.create(name="code", epoch=task.epoch).pk) for task in tasks]
    Step.objects.update(lease_expires=timezone.now() - timedelta(seconds=1))

    def renew():
        with closing(connection), connection.cursor() as cursor:
            cursor.execute("SET lock_timeout = 1")  # Any wait is then an error.
            return renew_all(leases)

    with ThreadPoolExecutor() as threads, locked_task(tasks[0].pk) as stopped:
        interrupt(stopped)
        assert threads.submit(renew).result() == set(leases)

    assert Step.objects.get(lease_expires__gt=timezone.now()).task == tasks[1]


def test_a_result_that_is_committed_late_is_still_reported():
    step, said = Evaluation.objects.create(budget=SharedBudget.objects.create()), []
    progress = _Progress(step, said.append, is_named=False)

    for row in (1, 2):
        earlier = timezone.now() - timedelta(seconds=10 * row)
        step.results.create(row=row, instance_id=f"calc-{row}", status="error", finished=earlier)
        progress.look()

    assert re.findall(r"calc-\d", "".join(said)) == ["calc-1", "calc-2"]


def test_locks_that_could_wait_in_a_circle_are_refused_on_any_database(tasks):
    for inner in (locked_database(), locked_task(tasks[1].pk)):
        with pytest.raises(RuntimeError, match="before it"), locked_task(tasks[0].pk), inner:
            pass
    with locked_database(), locked_task(tasks[0].pk), locked_task(tasks[1].pk), locked_database():
        pass


def test_no_transaction_goes_round_the_policy():
    root = Path(__file__).parents[3]
    sources = [path for app in ("agents", "research") for path in (root / app).rglob("*.py")]
    opening = {
        str(path.relative_to(root))
        for path in sources
        if re.search(r"\batomic\b[(\n]", path.read_text())
    }

    # These migrate and copy whole databases, and change no task that is at work.
    copying = ("agents/engine/database/", "agents/actions/restore.py")
    assert {name for name in opening if not name.startswith(copying)} == {"agents/engine/locks.py"}
