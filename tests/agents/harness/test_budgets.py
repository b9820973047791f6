"""What calls cost, and the budgets that hold them back."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from agents.accounts.actions.users import add_user
from agents.actions.control import resume_task, send_message
from agents.actions.time_travel import fork_task
from agents.adapters.providers.traits import Price
from agents.engine.leases import Lease
from agents.features.memories.models import Memory
from agents.flow.table import StepName
from agents.models import ModelCall, Role, Step
from agents.models.budgets import Budget, Unit, dollars
from agents.models.usage import DailyBudget, OpenCall
from agents.queries.status import task_status
from agents.queries.usage import daily_budgets
from tests.support.model_server import http_error, say
from tests.support.team import one_item

MODEL = "openai/stand-in"


def costing(prompt, completion, **more):
    team = one_item()
    return lambda request: team(request).but(usage=(prompt, completion), **more)


def resumed(site, task):
    resume_task(site.admin, task.pk)
    return site.work(task)


def test_usage_is_kept_by_call_and_role_and_shown_only_to_those_who_may_see_the_task(site, client):
    task = site.start(costing(100, 10, cached=40))

    usage = task_status(task)["usage"]
    calls = len(site.model.requests)
    assert (usage["calls"], usage["total_tokens"]) == (calls, calls * 110)
    assert (usage["cached_tokens"], usage["cost_usd"]) == (calls * 40, None)
    assert sum(each["calls"] for each in usage["by_role"].values()) == calls
    assert usage["by_role"]["coder_1"]["prompt_tokens"] == 200
    assert usage["by_purpose"]["planner_reviewer"]["cached_tokens"] == 40
    assert task.calls.get(role="coder_2").purpose == "peer_reviewer"

    listing = f"{reverse('admin:agents_modelcall_changelist')}?task={task.pk}"
    client.force_login(site.admin)
    page = " ".join(
        strip_tags(client.get(task.get_absolute_url()).text.replace("<t", " <t")).split()
    )
    assert "40% of the input from the cache" in page
    assert "Planner 1 110 40% unknown Coder 1 2 220 40% unknown" in page
    assert "Planner reviewing 1 110 40% unknown" in page
    page = client.get(listing)
    assert page.context["totals"]["User"]["admin"].total_tokens == calls * 110
    assert "unknown" in page.text and "$0" not in page.text
    call_page = reverse("admin:agents_modelcall_change", args=[task.calls.last().pk])
    assert MODEL in client.get(call_page).text

    outsider = add_user("outsider", Role.NONE, None)
    outsider.is_staff = True
    outsider.save()
    client.force_login(outsider)
    page = client.get(listing)
    assert page.context["totals"][""]["All"].calls == 0
    assert MODEL not in page.text
    assert client.get(reverse("admin:agents_modelprofile_add")).status_code == 403


def test_a_task_pauses_before_it_overspends_and_resuming_grants_as_much_again(site, settings):
    settings.TASK_MAX_TOKENS = 12_000
    task = site.start(costing(4000, 100))

    assert "budget of 12,000 tokens has no room" in task.question
    assert 4000 < task.total_tokens <= 12_000
    longest_reply = site.model.requests[-1].body["max_tokens"]
    assert task.total_tokens - 100 + longest_reply <= 12_000

    task = resumed(site, task)
    assert 12_000 < task.total_tokens <= 24_000
    assert task_status(task)["usage"]["max_tokens"] == 24_000
    assert "own judgement" not in site.model.requests[-1].text


def test_long_replies_stay_within_the_budget_and_only_a_yes_grants_more(site):
    team = one_item()

    def wordy(request):
        return team(request).but(usage=(1000, min(20_000, request.body.get("max_tokens", 10**9))))

    task = site.start(wordy, max_tokens=55_000)
    assert (task.total_tokens, site.model.requests[0].body["max_tokens"] < 55_000) == (42_000, True)

    send_message(site.admin, task.pk, "No.\n\nDo not spend any more.")
    task = site.work(task)
    assert (task.phase, task.total_tokens, task.granted_tokens) == ("waiting_for_input", 42_000, 0)

    send_message(site.admin, task.pk, "Yes, go on.")
    task = site.work(task)
    assert 63_000 < task.total_tokens <= 110_000
    assert "Do not spend any more." in site.requests("coder")[-1].text
    assert not Memory.objects.exists()


def test_what_another_task_was_charged_pauses_nothing(site):
    site.submit(text="Something else").calls.create(
        model=MODEL, prompt_tokens=60_000, completion_tokens=10, estimated_tokens=300
    )
    Step.objects.update(state=Step.State.CANCELLED)

    task = site.work(site.submit(one_item(), max_tokens=40_000), until=StepName.CODE)

    assert (task.question, site.roles_called()) == ("", ["planner"])


def test_a_budget_too_small_for_any_call_buys_one_with_each_answer(site):
    task = site.submit(lambda request: say("Hm.").but(usage=(700, 300)), "Something", max_tokens=1)
    send_message(site.admin, task.pk, "Words that were on their way grant nothing.")
    assert "budget of 1 tokens" in site.work(task).question
    assert site.roles_called() == []

    assert resumed(site, task).phase == "waiting_for_input"
    assert site.roles_called() == ["router"]


def test_a_money_budget_asks_about_an_unknown_price_and_keeps_to_a_given_one(site, client):
    task = site.start(costing(4000, 100), max_cost_usd=0.012)
    assert f"The price of {MODEL} is unknown" in task.question
    assert site.model.requests == []

    client.force_login(site.admin)
    page, form = reverse("admin:agents_modelprofile_add"), {"name": MODEL, "tool_calls": "auto"}
    assert "Give both prices" in client.post(page, form | {"prompt_price": 1}).text
    client.post(page, form | {"prompt_price": 1, "completion_price": 5}, follow=True)
    task = resumed(site, task)

    assert "budget of $0.01 has no room" in task.question
    assert task.cost_usd == pytest.approx(0.0045 * task.model_calls)
    assert 0 < task.cost_usd <= 0.012


def test_only_a_tasks_own_money_budget_can_be_waived_for_an_unknown_price(site, settings):
    task = resumed(site, site.start(lambda request: say("Hm."), "Something", max_cost_usd=1))
    assert "5 replies in a row" in task.question

    settings.USER_DAILY_MAX_COST_USD = 5
    resumed(site, task)
    assert "daily budget of $5.00 cannot be kept" in resumed(site, task).question
    assert len(site.model.requests) == 5


def test_a_fallback_with_no_price_is_not_used_under_a_money_budget(site):
    site.environment |= {
        "DAEDALUS_MODEL": "gpt-4o-mini",
        "FALLBACK_MODEL": MODEL,
        "MODEL_RETRY_SECONDS": "0.001",
    }
    task = site.start(lambda request: http_error(500), "Something", max_cost_usd=1)

    assert task.phase == "failed"
    assert {request.model for request in site.model.requests} == {"gpt-4o-mini"}
    assert not OpenCall.objects.exists()


def test_a_daily_budget_yields_to_an_admin_or_midnight_but_not_to_resume_or_fork(
    site, settings, client, within_one_day
):
    settings.USER_DAILY_MAX_TOKENS = 12_000
    task = site.start(costing(4000, 100))
    made = len(site.model.requests)
    assert "admin's daily budget of 12,000 tokens" in task.question
    assert task.total_tokens <= 12_000

    fork = fork_task(
        site.admin, task.pk, task.entries.exclude(checkpoint=None).last().checkpoint_id
    )
    assert "daily budget" in site.work(fork).question
    assert "daily budget" in resumed(site, task).question
    assert len(site.model.requests) == made

    client.force_login(site.admin)
    form = {"username": "admin", "is_active": 1, "is_staff": 1, "is_superuser": 1}
    page = reverse("admin:auth_user_change", args=[site.admin.pk])
    client.post(page, form | {"role": Role.DEVELOPER.value, "max_tokens": 14_500})
    assert f"{task.total_tokens:,} tokens, cost unknown" in client.get(page).text
    assert "daily budget of 14,500" in resumed(site, task).question
    assert len(site.model.requests) == made + 1

    ModelCall.objects.update(created=timezone.now() - timedelta(days=1))
    resumed(site, task)
    assert len(site.model.requests) > made + 1


def test_a_call_in_flight_holds_its_share_of_the_day_until_its_worker_is_gone(site):
    DailyBudget.objects.create(user=site.admin, max_tokens=10_000)
    other = site.submit(text="Something else")
    lease = Lease.claim(other.steps.get().pk)
    OpenCall.objects.create(task=other, step=lease.step, attempt=1, tokens=9900, usd=0)

    task = site.start(text="Something")
    assert "9,900 tokens used" in task.question

    lease.release()
    assert [budget.spent for budget in daily_budgets(task)] == [0]


def test_a_free_model_fits_any_money_budget_and_an_unpriced_one_none():
    budget = Budget(Unit.USD, limit=1, spent=2)
    assert budget.longest_reply(1000, Price(0, 0)) == float("inf")
    assert budget.longest_reply(1000, Price(1e-6, 1e-6)) == budget.longest_reply(1000, None) == 0
    assert [dollars(each) for each in (None, 0, 1e-6)] == ["unknown", "$0.00", "under $0.0001"]
