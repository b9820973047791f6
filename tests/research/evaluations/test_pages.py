"""The figures, as the pages and the API give them."""

import json

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.accounts.actions.users import first_admin_code
from agents.accounts.queries import EVALUATOR, users_with_roles
from agents.models import AuditRecord, Role
from agents.models.tasks import SharedBudget
from research.evaluations.statistics import chance_of_split, percent, wilson_interval
from tests.agents.web.pages import OpenForm, client_of, send, words
from tests.research.evaluations.suites import UNSEEN, make_run, run_command
from tests.support.rows import a_repository

API = "/api/v1/evaluations/"


@pytest.fixture
def admin(db, settings, tmp_path):
    settings.DAEDALUS_HOME, settings.READ_ENVIRONMENT = tmp_path, dict
    return client_of(Role.ADMIN)


def compare(client, *runs):
    query = {"runs": [run.pk for run in runs]}
    page = client.get("/evaluations/compare/", query)
    return page, client.get(f"{API}compare/", query).json()


@pytest.mark.parametrize(
    ("counts", "interval"),
    [((0, 10), (0, 0.2775)), ((10, 10), (0.7225, 1)), ((81, 263), (0.2553, 0.3662))],
)
def test_the_interval_is_wilsons(counts, interval):
    assert wilson_interval(*counts) == pytest.approx(interval, abs=0.0001)


def test_the_chance_of_a_split_is_that_of_a_fair_coin():
    assert [chance_of_split(*split) for split in [(0, 0), (3, 3), (0, 5), (6, 0), (1, 9)]] == [
        *(1, 1, 2 / 32, 2 / 64, 22 / 1024)
    ]


def test_errors_and_instances_that_never_ran_stay_out_of_rate_cost_and_time(admin):
    run = make_run(admin.user, "++--!.")

    data = admin.get(f"{API}{run.pk}/").json()
    assert (data["total"], data["resolved"], data["errors"]) == (6, 2, 1)
    figures = data["figures"]
    assert (figures["rate"], figures["not_run"], data["spent"]["cost_usd"]) == (0.5, 1, 2.5)
    assert (figures["cost_per_resolved_usd"], figures["seconds_per_resolved"]) == (1, 60)
    page = words(admin.get(run.get_absolute_url()))
    assert "50% 2 of 4; interval 15%" in page and "$1.00 $2.00 in all" in page
    only_errors = words(admin.get(run.get_absolute_url(), {"status": "error"}))
    assert "calc-5" in only_errors and "calc-1" not in only_errors
    listed = admin.get(f"{API}{run.pk}/instances/", {"status": "not_run"}).json()["results"]
    assert [each["instance_id"] for each in listed] == ["calc-6"]


def test_a_comparison_names_its_runs_and_titles_its_instances(admin):
    first, second = make_run(admin.user, "+", "careful"), make_run(admin.user, "-", "hasty")
    second.results.update(title="Add subtract")
    page = words(compare(admin, first, second)[0])
    assert "Against careful" in page and f"hasty (run {second.pk})" in page
    assert "Add subtract" in page


def test_a_run_with_no_patch_gives_no_empty_predictions(admin):
    run = make_run(admin.user, "!.")
    assert "Predictions" not in words(admin.get(run.get_absolute_url()))
    assert "has a patch yet" in admin.get(f"{API}{run.pk}/predictions/").json()["detail"]
    assert "has a patch yet" in run_command("predictions", run.pk).refusal


def test_a_comparison_links_the_instances_on_which_runs_differ(admin):
    first, second = make_run(admin.user, "++--"), make_run(admin.user, "+-++", "other")
    page, data = compare(admin, first, second)

    assert [split["instance_id"] for split in data["differing"]] == ["calc-2", "calc-3", "calc-4"]
    assert "Could be chance 2 gained, 1 lost" in words(page)
    for run in (first, second):
        linked = [f'"/tasks/{result.task_id}/"' in page.text for result in run.results.all()]
        assert linked == [False, True, True, True]


def test_costs_of_about_a_cent_are_told_apart(admin):
    page, _ = compare(admin, *(make_run(admin.user, "+", usd=usd) for usd in (0.01, 0.014)))

    assert "$0.010 $0.01 in all" in words(page) and "$0.014 $0.01 in all" in words(page)


def test_a_clear_difference_is_called_one_unless_many_runs_had_their_chance(admin):
    weak, strong = make_run(admin.user, "------"), make_run(admin.user, "++++++")

    assert "Better 6 gained, 0 lost; p = 0.031" in words(compare(admin, weak, strong)[0])
    assert "Worse" in words(compare(admin, strong, weak)[0])
    assert "Better" not in words(compare(admin, weak, strong, make_run(admin.user, "------"))[0])


def test_runs_are_compared_only_on_what_all_of_them_scored(admin):
    first, second = make_run(admin.user, "+-++"), make_run(admin.user, "+-!")
    page, data = compare(admin, first, second)

    assert [(run["figures"]["rate"], run["left_out"]) for run in data["runs"]] == [
        *((0.5, 2), (0.5, 1))
    ]
    assert "only the 2 that they have in common" in words(page)

    page, data = compare(admin, first, make_run(admin.user, "+", stem="other"))
    assert "cannot be held against each other" in words(page)
    assert (data["common"], data["runs"][1]["difference"]) == (0, None)


def test_an_unknown_price_stays_unknown_and_the_plot_falls_back_on_tokens(admin):
    page, data = compare(admin, make_run(admin.user, "+-"), make_run(admin.user, "++", usd=None))

    assert [run["figures"]["cost_per_resolved_usd"] for run in data["runs"]] == [1, None]
    assert "Unknown no price" in words(page) and "Mean tokens for an instance" in words(page)
    dots = page.context["plot"].dots
    assert [(dot.x, dot.y) for dot in dots] == [(50, 50), (50, 0)]


def test_one_ticked_run_leads_back_to_the_list_with_its_tick(admin):
    ticked, other = make_run(admin.user, "+"), make_run(admin.user, "-", "other")
    page, _ = compare(admin, ticked)
    assert "Choose from 2 to" in words(page)
    assert f'Compare {ticked}" checked>' in page.text and f'Compare {other}">' in page.text


@pytest.mark.parametrize("runs", [[], [1], [1, 1], ["x", 1], [-(10**30), 1], [10**30, 1]])
def test_a_comparison_needs_two_runs(admin, runs):
    for path in ("/evaluations/compare/", f"{API}compare/"):
        assert admin.get(path, {"runs": runs}).status_code == 400


def test_downloads_hold_each_settled_patch_and_never_the_hidden_tests(admin):
    run = make_run(admin.user, "+-!.", stem="=calc")

    def download(path):
        return b"".join(admin.get(path)).decode()

    predictions = download(f"{API}{run.pk}/predictions/")
    assert [json.loads(line)["model_patch"] for line in predictions.splitlines()] == [
        *("patch 1", "patch 2")
    ]
    assert download(f"/evaluations/{run.pk}/predictions.jsonl") == predictions
    assert admin.get(f"{API}{run.pk}/csv/", headers={"Accept": "text/csv"}).status_code == 200
    assert download(f"{API}{run.pk}/csv/").splitlines()[1].startswith('"\'=calc-1",1,')
    for path in (
        f"{API}{run.pk}/instances/",
        f"/admin/research/result/{run.results.first().pk}/change/",
    ):
        assert UNSEEN not in download(path) and "calc-1" in download(path)


def test_a_secret_that_a_patch_quotes_is_masked(admin, settings):
    settings.READ_ENVIRONMENT = {"SOME_TOKEN": "correct-horse-battery-9"}.copy
    result = make_run(admin.user, "+").results.get()
    result.run.results.update(patch="-old_key = 'correct-horse-battery-9'")

    for path in (
        f"{API}{result.run_id}/predictions/",
        f"/admin/research/result/{result.pk}/change/",
    ):
        shown = b"".join(admin.get(path))
        assert b"old_key" in shown and b"horse" not in shown


def test_an_evaluated_repository_is_kept_since_it_says_who_sees_its_runs(admin):
    source = make_run(admin.user, "+", source=a_repository("ours")).results.get().source
    refused = admin.delete(f"/api/v1/repositories/{source.pk}/")

    assert refused.status_code == 409 and "has been evaluated" in refused.text


def test_a_rate_is_never_rounded_to_all_or_none():
    assert list(map(percent, (0, 1 / 300, 299 / 300, 1))) == ["0%", "1%", "99%", "100%"]


def test_a_run_is_seen_by_those_who_may_see_all_of_its_sources(admin):
    ours, theirs = a_repository("ours"), a_repository("theirs")
    own, unknown = make_run(admin.user, "+", source=ours), make_run(admin.user, "+")
    mixed = make_run(admin.user, "++", source=ours)
    mixed.results.filter(row=2).update(source=theirs)
    member, viewer = client_of(Role.NONE), client_of(Role.VIEWER)
    member.user.memberships.create(repository=ours, role=Role.VIEWER)
    viewer.user.memberships.create(repository=theirs, role=Role.NONE)

    for client, seen in ((member, [own]), (viewer, [unknown, own])):
        assert [each["id"] for each in client.get(API).json()["results"]] == [r.pk for r in seen]
        for run in (own, unknown):
            timeline = client.get(run.results.last().task.get_absolute_url())
            assert timeline.status_code == (200 if run in seen else 404)


def test_a_maintainer_stops_a_run_and_resumes_it_with_another_budget(admin):
    run, maintainer = make_run(admin.user, "+!.", state="running"), client_of(Role.MAINTAINER)
    page = run.get_absolute_url()

    assert "Stopped by maintainer" in words(send(maintainer, f"{page}stop/", page))
    assert "above 0" in words(send(maintainer, f"{page}resume/", page, max_cost_usd="nan"))
    wishes = {"max_cost_usd": 9, "retry_errors": True}
    data = maintainer.post(f"{API}{run.pk}/resume/", wishes, "application/json").json()

    assert (data["state"], data["max_cost_usd"], data["figures"]["not_run"]) == ("running", 9, 2)
    assert AuditRecord.objects.filter(action__endswith="an evaluation").count() == 2


def test_resuming_from_an_old_page_keeps_the_budget_that_a_colleague_has_set(admin):
    run = make_run(admin.user, "+.", state="paused")
    budget = SharedBudget.objects.filter(pk=run.budget_id)
    budget.update(max_cost_usd=50)
    form = OpenForm(admin.get(run.get_absolute_url()), "max_cost_usd")
    budget.update(max_cost_usd=5)
    form.send()

    run.refresh_from_db()
    assert (run.state, budget.get().max_cost_usd) == ("running", 5)


def test_lists_make_as_many_queries_for_many_rows_as_for_few(admin):
    def queries(run):
        with CaptureQueriesContext(connection) as made:
            for path in ("/evaluations/", API, run.get_absolute_url(), f"{API}{run.pk}/instances/"):
                assert admin.get(path).status_code == 200
        return len(made)

    assert "No run yet" in words(admin.get("/evaluations/"))
    few = queries(make_run(admin.user, "+"))
    assert queries(make_run(admin.user, "++--!.")) == few


def test_the_evaluations_own_account_is_no_user(db):
    User.objects.create(username=EVALUATOR, is_active=False)

    assert first_admin_code() and not users_with_roles().exists()


def test_a_run_whose_model_has_no_price_can_go_on_in_tokens(admin):
    run = make_run(admin.user, ".", state="paused")
    budget = SharedBudget.objects.filter(pk=run.budget_id)
    budget.update(max_cost_usd=5)
    form = OpenForm(admin.get(run.get_absolute_url()), "max_tokens")

    assert "Give a budget in tokens" in words(form.send(in_tokens_only="on"))
    assert budget.get().max_cost_usd == 5
    assert "Running" in words(form.send(in_tokens_only="on", max_tokens=9000))
    assert (budget.get().max_cost_usd, budget.get().max_tokens) == (None, 9000)
