"""Spend is bounded with no setting, and calls that give no reply count too."""

import itertools
import math

import pytest
from django.db import connection

from agents.actions.control import resume_task, stop_task
from agents.flow.table import StepName
from agents.models.model_profiles import ModelProfile
from agents.models.usage import OpenCall
from agents.queries.status import task_status
from tests.support.model_server import call, drop_stream, hang, http_error, in_turn
from tests.support.team import one_item, role_of

pytestmark = pytest.mark.slow

PRICED = "gpt-6.2-sol"


def reading_on(prompt_tokens, **more):
    """A coder that never ends, and is never stuck."""
    team, patterns = one_item(), itertools.count()

    def script(request):
        if role_of(request) != "coder":
            return team(request).but(usage=(1, 1), **more)
        found = call("write_file", path=f"note{next(patterns)}.txt", content="Read.")
        return found.but(usage=(prompt_tokens, 100), **more)

    return script


def test_with_no_setting_priced_calls_pause_at_ten_dollars_and_a_click_grants_ten_more(site):
    site.environment["DAEDALUS_MODEL"] = PRICED
    task = site.start(reading_on(400_000))

    assert 7.5 < task.cost_usd <= 10 and "TASK_MAX_COST_USD" in task.question
    assert task_status(task)["choices"][0]["label"] == "Grant another $10.00"
    resume_task(site.admin, task.pk)
    assert 17.5 < site.work(task).cost_usd <= 20


def test_with_no_setting_unpriced_calls_pause_at_five_million_tokens(site):
    task = site.start(reading_on(600_000))
    assert "budget of 5,000,000 tokens" in task.question
    assert 4_000_000 < task.total_tokens <= 5_000_000


def test_priced_calls_do_not_count_towards_the_default_of_tokens(site):
    site.environment["DAEDALUS_MODEL"] = "gpt-6-luna"
    task = site.start(reading_on(500_000), max_cost_usd=1.3)
    assert "budget of $1.30" in task.question and task.total_tokens > 5_000_000


def test_an_unlisted_model_whose_provider_reports_costs_is_held_to_the_dollars(site):
    task = site.start(reading_on(1000, charge={"cost": 0.9}))
    assert "budget of $10.00" in task.question and task.cost_usd <= 10


def test_none_lifts_a_limit(site, settings):
    settings.TASK_MAX_TOKENS = math.inf
    team = one_item()
    task = site.start(lambda request: team(request).but(usage=(3_000_000, 10)))
    assert task.phase == "waiting_for_approval"
    assert task_status(task)["usage"]["max_tokens"] is None


def test_streams_that_break_off_are_counted_and_pause_the_task(site):
    site.environment["MODEL_RETRY_SECONDS"] = "0.001"
    broken = drop_stream().but(text="word " * 28_000)
    task = site.start(lambda request: broken, "Something", max_tokens=60_000)

    assert "budget of 60,000 tokens has no room" in task.question
    assert 40_000 < task.total_tokens < 60_000
    assert [each.unfinished for each in task.calls.all()] == [True]
    assert len(site.model.requests) == 1
    assert not OpenCall.objects.exists()


def test_a_refused_request_costs_nothing_even_after_one_that_broke_off(site):
    site.environment["MODEL_RETRY_SECONDS"] = "0.001"
    answers = in_turn(drop_stream(), http_error(429), call("submit_intent", intent="code"))
    task = site.work(site.submit(answers, "Something"), until=StepName.LOAD_CONTEXT)
    assert [each.unfinished for each in task.calls.order_by("pk")] == [True, False]


@pytest.mark.parametrize("answer", [hang(midway=True), call("submit_intent", intent="code")])
def test_a_call_that_is_stopped_counts_once_even_if_its_reply_has_come(site, answer):
    site.environment["DAEDALUS_MODEL"] = PRICED

    def stopping(request):
        stop_task(site.admin, task.pk)
        connection.close()
        return answer

    task = site.submit(stopping, "Something")
    task = site.work(task)

    [counted] = task.calls.all()
    assert (task.phase, counted.unfinished) == ("stopped", True)
    assert task.cost_usd == pytest.approx(counted.cost_usd, abs=1e-6) and task.cost_usd > 0


def test_the_call_of_a_killed_worker_counts_when_the_step_runs_again(site):
    left = []

    def script(request):
        left.extend(OpenCall.objects.all())
        connection.close()
        return http_error(400)

    task = site.start(script, "Something")
    left[0].save()  # As a kill would have left it.
    site.model.script = lambda request: call("submit_intent", intent="code")
    resume_task(site.admin, task.pk)
    task = site.work(task, until=StepName.LOAD_CONTEXT)

    lost, answered = task.calls.order_by("pk")
    assert (lost.unfinished, lost.role, answered.unfinished) == (True, "router", False)
    assert lost.prompt_tokens == answered.estimated_tokens


def test_a_long_prompt_is_held_back_at_the_price_of_its_tier(site):
    site.environment["DAEDALUS_MODEL"] = PRICED
    # The first costs $1.20, and a second would fit only at the price of short prompts.
    task = site.start(reading_on(300_000), max_cost_usd=2.3)
    assert "has no room" in task.question and task.cost_usd <= 2.3


def test_the_narrower_choice_of_effort_wins(site):
    site.environment |= {
        "DAEDALUS_MODEL": PRICED,
        "TESTER_MODEL": "gpt-6-luna",
        "CODER_1_MODEL": "gpt-6-luna",
        "REASONING_EFFORT": "low",
        "CODER_1_REASONING_EFFORT": "XHigh",
    }
    ModelProfile.objects.create(name="gpt-6-luna", reasoning_effort="high")
    site.start(one_item())
    sent = {role_of(each): each.body["reasoning"]["effort"] for each in site.model.requests}
    assert (sent["planner"], sent["tester"], sent["coder"]) == ("low", "high", "xhigh")


def test_an_unknown_effort_is_named_before_anything_is_sent(site):
    site.environment["REASONING_EFFORT"] = "hard"
    task = site.start(one_item())
    assert "REASONING_EFFORT is 'hard': set it to one of none, minimal" in task.error
    assert site.model.requests == []
