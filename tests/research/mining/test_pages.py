"""Mining a suite and starting its evaluation, with no terminal."""

from itertools import count
from pathlib import Path

import pytest

from agents.disk import file_lock
from agents.models import AuditRecord, Membership, Repository, Role
from research.mining import jobs
from research.mining.jobs import mine_waiting_suites, next_mining_due
from research.models import Evaluation, Suite
from research.suites import searching, sources
from research.suites.candidates import Dropped
from research.suites.instances import Instance
from tests.agents.web.pages import OpenForm, client_of, send, words
from tests.support.repositories import commit_files
from tests.support.suites import ADD, MENDED, SUBTRACT, calc_row, unittest_file, use_sandbox

SUITES = "/evaluations/suites/"
KEY = "sk-proj-a-key-for-the-mining-tests"


@pytest.fixture
def calc(db, settings, monkeypatch, tmp_path):
    use_sandbox(settings, monkeypatch, tmp_path / "home")
    settings.READ_ENVIRONMENT = {"OPENAI_API_KEY": KEY}.copy
    path = calc_row(tmp_path / "calc")["repo"]
    return Repository.objects.create(name="calc", path=path, is_added=True)


@pytest.fixture
def maintainer(calc):
    client = client_of(Role.DEVELOPER)
    Membership.objects.create(user=client.user, repository=calc, role=Role.MAINTAINER)
    return client


@pytest.fixture
def tried(calc, monkeypatch):
    """Adds a second candidate, and lists those that are tried. No test of theirs is run."""
    tests = unittest_file(add=ADD, subtract=SUBTRACT, more=ADD)
    files = {"calc.py": f"{MENDED}# More\n", "test_calc.py": tests}
    commit_files(Path(calc.path), files, f"Add <b>more</b> with {KEY}\n\nIn detail.")
    statements = []

    def validated(instance, *surroundings):
        statements.append(instance.problem_statement.split()[0])
        if instance.test_command == "broken":
            raise Dropped("no test is seen to pass after it", "broken: not found")
        return instance

    monkeypatch.setattr(searching, "validated", validated)
    return statements


def ask(client, **typed):
    OpenForm(client.get(SUITES), "limit").send(**typed)
    return Suite.objects.latest("id")


def page_of(client, suite):
    return client.get(suite.get_absolute_url())


@pytest.fixture
def start(maintainer, tried):
    suite = ask(maintainer)
    mine_waiting_suites()
    return OpenForm(maintainer.get(f"{suite.get_absolute_url()}evaluate/"), "instances").send


def test_a_maintainer_mines_a_suite_in_the_sandbox(maintainer):
    assert "Choose or mine a suite" in words(maintainer.get("/evaluations/"))
    suite = ask(maintainer)
    assert ask(maintainer) == suite
    assert "Waiting for a worker" in words(page_of(maintainer, suite)) and next_mining_due()

    mine_waiting_suites()

    page = words(page_of(maintainer, suite))
    assert "Make subtract subtract" in page and "1 fail before it, 1 pass" in page
    assert "Ready" in page and "Has no parent 1" in page and not next_mining_due()
    instance = Instance.load(suite.instances.get().instance)
    assert instance.fail_to_pass == ("test_calc.CalcTest.test_subtract",)


def test_only_a_repository_that_one_maintains_and_that_is_allowed_is_mined(maintainer, calc):
    other = Repository.objects.create(name="other", path="/other", is_added=True)
    form = OpenForm(maintainer.get(SUITES), "limit")
    assert "Only a maintainer of other may mine" in words(form.send(repository=other.pk))
    suite = ask(maintainer)

    Repository.objects.update(is_added=False)
    mine_waiting_suites()

    for page in (form.send(limit=1), page_of(maintainer, suite)):
        assert "calc is not a repository that Daedalus may use" in words(page)
    assert Suite.objects.get().state == "failed"


@pytest.mark.parametrize("is_added", [True, False])
def test_only_a_repository_that_an_admin_chose_is_cloned_with_the_servers_keys(
    calc, monkeypatch, tmp_path, is_added
):
    class Seen(Exception):
        pass

    def look(folder, branch, origin, clone):
        raise Seen(origin.lends_credentials)

    url = "git@forge.invalid:team/private.git"
    Repository.objects.create(name="private", url=url, is_added=is_added)
    monkeypatch.setattr(sources, "RemoteTarget", look)
    with pytest.raises(Seen, match=str(is_added)), sources.history_with(url, "HEAD", tmp_path):
        pass


def test_after_a_kill_only_the_commit_under_way_is_tried_again(maintainer, tried, monkeypatch):
    suite, record, calls = ask(maintainer), jobs._Turn._record, count(1)

    def killed_at_the_second(*arguments):
        if next(calls) == 2:
            raise SystemExit
        record(*arguments)

    monkeypatch.setattr(jobs._Turn, "_record", killed_at_the_second)
    with pytest.raises(SystemExit):
        mine_waiting_suites()
    assert "1 of 10 instances" in words(page_of(maintainer, suite)) and next_mining_due()
    mine_waiting_suites()

    assert tried == ["Add", "Make", "Make"] and suite.instances.count() == 2


def test_one_process_mines_at_a_time_and_suites_take_turns(maintainer, tried, settings):
    ask(maintainer), ask(maintainer, limit=2)
    with file_lock(settings.DAEDALUS_HOME / "stores" / "mining.lock"):
        mine_waiting_suites()
        assert not tried and not next_mining_due()
    mine_waiting_suites()
    assert tried == ["Add", "Add", "Make", "Make"]


def test_a_stop_overtakes_the_worker(maintainer, tried, monkeypatch):
    suite = ask(maintainer)

    def stopped_meanwhile(instance, *surroundings):
        send(maintainer, f"{suite.get_absolute_url()}stop/")
        return instance

    monkeypatch.setattr(searching, "validated", stopped_meanwhile)
    mine_waiting_suites()
    assert "Mining was stopped" in words(page_of(maintainer, suite)) and not suite.searched.exists()


def test_a_wrong_command_is_named_and_can_be_mended(maintainer, tried):
    suite = ask(maintainer, test_command="broken")
    mine_waiting_suites()
    page = page_of(maintainer, suite)
    assert "No commit made an instance" in words(page) and "broken: not found" in words(page)

    OpenForm(page, "limit").send(test_command="", limit=1)
    mine_waiting_suites()
    page = page_of(maintainer, suite)
    assert "Add <b>more</b> with [secret]" in words(page) and KEY not in page.text
    assert "It has 1 already" in words(OpenForm(page, "limit").send(limit=1))


def test_each_configuration_makes_a_named_run_whose_instances_have_titles(start, maintainer, calc):
    typed = {"c2-coder": "gpt-4o", "c2-switched_off": "memory", "yaml": "name: fast\nroute: quick"}
    page = words(start(**typed))

    fast, other, present = runs = list(Evaluation.objects.all())
    assert [run.name for run in runs] == ["fast", "gpt-4o, no memory", "Present settings"]
    assert "Started 3 runs" in page and all(run.name in page for run in runs)
    assert (fast.route, other.switched_off, present.budget.max_cost_usd) == (
        "quick",
        ["memory"],
        10,
    )
    assert other.role_models == present.role_models | {"coder_1": "gpt-4o", "coder_2": "gpt-4o"}
    assert {result.source for result in fast.results.all()} == {calc}
    shown = words(maintainer.get(fast.get_absolute_url()))
    assert "Add <b>more</b> with [secret]" in shown and "Make subtract subtract" in shown
    assert (
        AuditRecord.objects.filter(action="Started an evaluation", username="developer").count()
        == 3
    )

    assert "is under way already" in words(start(**typed)) and Evaluation.objects.count() == 3
    Evaluation.objects.update(state="finished")
    start(instances=Suite.objects.get().instances.last().commit)
    assert [each.title for each in Evaluation.objects.first().results.all()] == [
        "Make subtract subtract"
    ]


def test_the_budget_is_offered_in_tokens_for_a_model_with_no_price(start, maintainer, settings):
    settings.READ_ENVIRONMENT = {"OPENAI_API_KEY": KEY, "DAEDALUS_MODEL": "openai/unlisted"}.copy
    form = OpenForm(
        maintainer.get(f"{Suite.objects.get().get_absolute_url()}evaluate/"), "instances"
    )
    assert (form.fields["max_cost_usd"], form.fields["max_tokens"]) == ([""], ["5000000"])


def test_a_mistake_starts_nothing_and_keeps_what_was_typed(start):
    for typed, why in (
        ({"instances": False}, "Tick at least one"),
        ({"max_cost_usd": ""}, "Give each run a budget"),
        ({"max_cost_usd": "nan"}, "Enter a number"),
        ({"c2-name": "mine"}, "Two configurations are named mine"),
        ({"c1-model": "claude-sonnet-5-5"}, "mine: The model claude-sonnet-5-5 needs an API key"),
        ({"c1-agent": "acp:own"}, "Correct the marked configuration"),
        ({"yaml": "agent: acp:own"}, "Only an admin may name a new command"),
        ({"yaml": "modle: x"}, "line 1: 'modle' is not known here"),
    ):
        page = start(**{"c1-name": "mine"} | typed)
        assert why in words(page) and OpenForm(page, "instances").fields["c1-name"] == ["mine"]
    assert not Evaluation.objects.exists()
