from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import pytest
from django.db import connection, connections
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from agents.accounts.actions.tokens import issue_token
from agents.adapters.chat.replies import Usage
from agents.engine.history.counters import count_step
from agents.engine.history.spending import record_call
from agents.engine.leases import Lease
from agents.engine.locks import locked_task
from agents.flow.table import Phase
from agents.harness.metering import Request
from agents.live.identity import identify
from agents.management.commands.token import Command
from agents.models import Membership, ModelCall, Role, Step
from agents.models.counters import StepTally
from agents.queries.metrics import MOST_MODELS
from agents.refusals import Forbidden
from tests.support.rows import a_step, a_task, a_user, a_worker

PROMETHEUS_ACCEPTS = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5"


@pytest.fixture
def admin(db):
    return a_user("admin", Role.ADMIN)


def bearer(user, **options):
    return {"Authorization": f"Bearer {issue_token(user, by=None, **options)[1]}"}


@pytest.fixture
def scrape(admin):
    client = Client(headers=bearer(admin, metrics_only=True) | {"Accept": PROMETHEUS_ACCEPTS})

    def scrape():
        response = client.get("/metrics")
        assert response.status_code == 200
        return {
            (sample.name.removeprefix("daedalus_"), *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(response.text)
            for sample in family.samples
        }

    return scrape


def pay(task, model, cost=0.1):
    usage = Usage(prompt_tokens=100, cached_tokens=30, completion_tokens=7, cost_usd=cost)
    with locked_task(task.pk) as task:
        record_call(task, **Request("planner", "plan", []).as_call(model, usage))


def test_gauges_count_what_waits_and_who_works(admin, scrape):
    assert set(scrape().values()) == {0}
    a_step(a_task(admin, Phase.QUEUED), seconds_ago=3600)
    a_step(a_task(admin, Phase.QUEUED))
    a_task(admin, Phase.WAITING_FOR_APPROVAL)
    for worker in a_worker(), a_worker(is_draining=True), a_worker(silent=True):
        a_step(a_task(admin), worker)
    a_worker()

    figures = {key: value for key, value in scrape().items() if value}

    assert 3600 <= figures.pop(("queue_oldest_age_seconds",)) < 7200
    assert figures == {
        ("queue_depth",): 2,
        ("tasks", "queued"): 2,
        ("tasks", "coding"): 3,
        ("tasks", "waiting_for_approval"): 1,
        ("approvals_waiting", "commit"): 1,
        **{("workers", state): 1 for state in ("working", "idle", "draining", "silent")},
        ("worker_slots", "busy"): 2,
        ("worker_slots", "free"): 7,
    }


def test_finished_steps_fill_the_histogram_and_outlast_their_rows(admin, scrape):
    task, worker = a_task(admin), a_worker()
    for seconds in 400, 500, 5000:
        with Lease(a_step(task, worker, seconds)).finish():
            pass
    Step.objects.all().delete()

    figures = scrape()

    bucket = "step_duration_seconds_bucket"
    assert [figures[bucket, top, "code"] for top in ("300.0", "900.0", "3600.0")] == [0, 2, 2]
    assert figures[bucket, "+Inf", "code"] == figures["step_duration_seconds_count", "code"] == 3
    assert 5900 <= figures["step_duration_seconds_sum", "code"] < 7000
    assert StepTally.objects.count() == 2


def test_each_token_counts_once_and_an_unknown_price_is_told_apart(admin, scrape):
    task, model = a_task(admin), 'odd "name"\\\nof a model'
    for cost in 0.1, 0.2, None:
        pay(task, model, cost)
    ModelCall.objects.all().delete()

    assert {key: value for key, value in scrape().items() if model in key} == {
        ("model_tokens_total", "prompt", model): 210,
        ("model_tokens_total", "cached", model): 90,
        ("model_tokens_total", "completion", model): 21,
        ("model_cost_usd_total", model): 0.3,
        ("model_calls_total", model, "known"): 2,
        ("model_calls_total", model, "unknown"): 1,
    }


def test_later_models_share_a_label_and_earlier_ones_keep_theirs(admin, scrape):
    task = a_task(admin)
    for number in [*range(MOST_MODELS + 3), 0]:
        pay(task, f"model-{number}", cost=1)

    costs = {key[1]: value for key, value in scrape().items() if key[0] == "model_cost_usd_total"}

    assert (len(costs), costs["model-0"], costs["other"]) == (MOST_MODELS + 1, 2, 3)


@pytest.mark.django_db(transaction=True)
def test_two_tasks_count_the_same_thing_without_waiting_for_each_other(admin, scrape):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one writer at a time.")
    worker = a_worker()
    first, second = (a_step(a_task(admin), worker, 5000) for _ in range(2))

    def count(step):
        with locked_task(step.task_id):
            count_step(step)

    count(first)
    with locked_task(first.task_id), ThreadPoolExecutor(1) as other:
        count_step(first)
        other.submit(count, second).result()
        other.submit(connections.close_all).result()

    assert scrape()["step_duration_seconds_count", "code"] == 3


def test_a_scrapers_token_opens_nothing_else(admin, client):
    printed = StringIO()
    Command(stdout=printed).handle(
        user="admin", name="Prometheus", expires_days=None, read_only=False, metrics=True
    )
    header = f"Bearer {printed.getvalue().strip()}"

    assert client.get("/metrics", headers={"Authorization": header}).status_code == 200
    for path in "/api/status", "/api/v1/tasks/", "/api/v1/workers/", "/api/v1/tokens/":
        refused = client.get(path, headers={"Authorization": header})
        assert refused.status_code == 401
        assert "only /metrics" in refused.json()["detail"]
    headers = [(b"host", b"localhost"), (b"authorization", header.encode())]
    assert identify({"headers": headers}) is None


def test_a_scrapers_token_needs_an_admin_for_as_long_as_it_is_used(admin, client):
    with pytest.raises(Forbidden, match="Only an admin"):
        bearer(a_user("maintainer", Role.MAINTAINER), metrics_only=True)
    headers = bearer(admin, metrics_only=True)
    admin.is_superuser = False
    admin.save()
    Membership.objects.filter(user=admin).update(role=Role.MAINTAINER)

    assert client.get("/metrics", headers=headers).status_code == 403
