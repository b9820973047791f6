"""Commands that wait for the workers, while the database or Redis restarts."""

import pytest

from agents.flow.table import Phase
from agents.management.worker_state import marked_as_starting, workers_take_steps
from agents.models import Role
from agents.models.tasks import SharedBudget
from research.evaluations.following import follow
from research.models import Evaluation
from tests.support.client import on_the_server
from tests.support.outages import breaking_once_at
from tests.support.rows import a_task, a_user, a_worker
from tests.support.waiting import free_port

pytestmark = pytest.mark.django_db


def test_a_task_is_followed_through_an_outage():
    a_task(a_user("ada", Role.ADMIN), Phase.COMPLETE)

    with breaking_once_at('SELECT "agents_event"'):
        done = on_the_server("logs", "--follow")

    assert done.stdout.count("Complete") == 1
    assert "Waiting for it" in done.stderr


def test_a_run_is_followed_through_an_outage():
    run, said = Evaluation.objects.create(budget=SharedBudget.objects.create(), state="paused"), []

    with breaking_once_at('SELECT "research_evaluation"'):
        follow([run], said.append)

    assert said == ["The database does not answer. Waiting for it."]


def test_a_worker_that_is_still_loading_counts_as_one(settings, tmp_path):
    settings.DAEDALUS_HOME = tmp_path
    assert not workers_take_steps()
    with marked_as_starting():
        assert workers_take_steps()
    assert not workers_take_steps()


def test_while_redis_is_away_workers_are_known_by_their_reports(settings):
    settings.DAEDALUS_REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    a_worker(silent=True)
    a_worker(is_draining=True)
    assert not workers_take_steps()

    a_worker()
    assert workers_take_steps()
