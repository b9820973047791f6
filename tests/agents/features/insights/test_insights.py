from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.features.insights.queries import Rate, Waiting, insights_for
from agents.flow.table import Phase
from agents.models import Approval, Membership, Role
from agents.web.rendering.text import duration
from tests.agents.web.pages import client_of, words
from tests.support.rows import a_repository, a_task, move


@pytest.fixture
def viewer(db):
    return client_of(Role.VIEWER)


def spend(task, model, usd, days_ago=0):
    created = timezone.now() - timedelta(days=days_ago)
    task.calls.create(
        model=model, cost_usd=usd, prompt_tokens=9, completion_tokens=1, created=created
    )


def decision(task, model, state, attempts=1, minutes=1):
    effort, now = {"model": model, "attempts": attempts}, timezone.now()
    made = task.approvals.create(type="commit", state=state, effort=effort, decided_at=now)
    Approval.objects.filter(pk=made.pk).update(created=now - timedelta(minutes=minutes))


def test_rates_and_waits_are_by_the_model_that_wrote_the_change(viewer):
    task = a_task(viewer.user)
    decision(task, "a", "changes_requested", minutes=2)
    decision(task, "a", "approved", attempts=2, minutes=4)
    decision(task, "a", "approved", minutes=60)
    decision(task, "a", "stale")
    decision(task, "b", "rejected")
    for outcome in ("failed", "passed", "passed"):
        task.checks.create(kind="peer_review", outcome=outcome, model="b")
    task.checks.create(kind="test", outcome="failed")
    move(move(move(task, Phase.WAITING_FOR_INPUT), Phase.CODING), Phase.WAITING_FOR_INPUT)

    figures = insights_for(viewer.user, 7)

    assert figures.approval_by_model == [Rate("a", 2, 3), Rate("b", 0, 1)]
    assert figures.rework_by_model == [Rate("a", 1, 2)]
    assert figures.sent_back_by_reviewer == [Rate("b", 1, 3)]
    questions, *by_model = figures.waiting_by_model
    assert by_model == [Waiting("a", 3, 240, 3600), Waiting("b", 1, 60, 60)]
    assert (questions.name, questions.waits) == ("Questions", 1)
    assert "a 67% 2 of 3" in words(viewer.get("/insights/"))


def test_an_unknown_price_is_never_shown_as_nothing(viewer):
    task = a_task(viewer.user)
    spend(task, "<b>local</b>", None), spend(task, "mixed", 1.5), spend(task, "mixed", None)
    page = viewer.get("/insights/")
    assert "<b>local</b> unknown 1 call" in words(page)
    assert "mixed $1.50 + unknown 2 calls, 1 unpriced" in words(page)
    assert "<b>" not in page.text and "style=" not in page.text
    assert "No commit was decided in this period." in words(page)


def test_figures_keep_to_the_period_the_repository_and_what_the_user_may_see(
    viewer, within_one_day
):
    user = viewer.user
    Membership.objects.create(user=user, repository=a_repository("hidden"), role=Role.NONE)
    for days_ago, usd in ((0, 1), (6, 2), (7, 4), (89, 8), (90, 16)):
        spend(a_task(user), "a", usd, days_ago)
    spend(a_task(user, repo="other"), "a", 32)
    spend(a_task(user, repo="hidden"), "a", 64)
    spend(a_task(user, is_demo=True), "a", 128)

    def over_time(**query):
        figures = viewer.get("/api/v1/insights/", query).json()
        return [each["priced_usd"] for each in figures["spend_over_time"]]

    assert over_time(days=7) == [2, 0, 0, 0, 0, 0, 33]
    assert over_time(days=90, repo="calc") == [8, *[0] * 10, 6, 1]
    assert sum(over_time(repo="hidden")) == 0
    assert viewer.get("/api/v1/insights/?days=8").status_code == 400
    assert "Spend $35.00" in words(viewer.get("/insights/?days=7"))
    assert "Period is left out" in words(viewer.get("/insights/?days=x"))


def test_the_page_says_what_to_do_when_empty_and_makes_a_fixed_number_of_queries(viewer):
    assert "Choose a longer period" in words(viewer.get("/insights/"))

    def queries_with(*models):
        for model in models:
            task = move(a_task(viewer.user, Phase.WAITING_FOR_INPUT, repo=model), Phase.CODING)
            spend(task, model, 1), decision(task, model, "approved")
        with CaptureQueriesContext(connection) as made:
            viewer.get("/insights/")
        return len(made)

    assert queries_with("a") == queries_with("b", "c", "d")


def test_durations_read_in_a_fitting_unit():
    assert [duration(s) for s in (0, 89, 600, 5400, 3 * 86400)] == [
        "0 s", "89 s", "10 min", "1.5 h", "3 days"
    ]  # fmt: skip
