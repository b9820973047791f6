"""A suite that cannot run is found before any model is paid."""

import pytest

from agents.actions.questions import answer_question
from agents.actions.registry import register_target
from agents.adapters.sandbox import Profile
from agents.adapters.sandbox.services import programs
from agents.flow.evidence.obstacles import find_obstacle
from agents.flow.evidence.results import ResultsReader
from agents.flow.table import Phase
from agents.management.commands.doctor import _services_of
from agents.models import Repository
from tests.conformance.harness import docker_engine
from tests.support.repositories import commit_files
from tests.support.server import sandbox_setting
from tests.support.service_images import with_servers
from tests.support.team import Team, item, one_item, write

pytestmark = pytest.mark.slow

needs_a_network = pytest.mark.skipif(
    sandbox_setting() == "local", reason="Plain processes have no loopback of their own."
)
NEEDS_REDIS = """\
import os, socket, unittest

class Cache(unittest.TestCase):
    def test_cache(self):
        socket.create_connection((os.environ.get("CACHE_HOST", "127.0.0.1"), 6379)).close()
"""
COMPOSE = "services: {cache: {image: redis}, web: {environment: {CACHE_HOST: cache}}}"
WORKFLOW = "jobs: {test: {services: {cache: {image: redis}}, steps: [{run: pytest}]}}"


@pytest.fixture
def no_servers(monkeypatch):
    monkeypatch.setattr(programs, "_installed", lambda *arguments: [])


def asking(site, files, team=None):
    commit_files(site.repository, {".daedalus.yml": "setup: none"} | files)
    task = site.start(team or one_item())
    assert task.phase == Phase.WAITING_FOR_INPUT, task.error
    assert [each["id"] for each in task.choices] == ["check_again", "go_untested", "stop"]
    assert not site.model.requests
    return task


def answered(site, task, choice):
    return site.work(answer_question(site.admin, task.pk, None, choice=choice))


def triggers(approval):
    return {each["type"]: each["reason"] for each in approval.triggers}


def at_the_gate(site, files):
    commit_files(site.repository, {".daedalus.yml": "setup: none"} | files)
    return site.gate(site.submit(one_item()))


@needs_a_network
def test_a_missing_service_is_named_and_a_new_file_is_seen(site):
    task = asking(site, {"test_calc.py": NEEDS_REDIS})
    assert "The suite needs Redis" in task.question and "services: [redis]" in task.question

    commit_files(site.repository, {".daedalus.yml": "setup: none\nservices: [redis]"})
    assert "untested" not in triggers(site.gate(answered(site, task, "check_again")))


def test_under_docker_the_pin_chooses_the_image_and_the_file_its_services(site, settings):
    settings.SANDBOX = "docker"
    with docker_engine() as engine:
        engine.tag(with_servers(Profile("docker")).image, "python", "3.11-bookworm")
        task = asking(site, {"test_calc.py": NEEDS_REDIS, ".python-version": "3.11"})
        assert "services: [redis]" in task.question

        recipe = "setup: none\nservices: [redis]\nvariables: {N: 7}\nprepare: redis-cli set n $N"
        test = "test: redis-cli get n && python3 -m unittest"
        commit_files(site.repository, {".daedalus.yml": f"{recipe}\n{test}"})
        approval = site.gate(answered(site, task, "check_again"))

    assert approval.checks.get(kind="test").output.startswith("7\n")
    assert triggers(approval).keys() == {"commit"}
    assert "a Docker container of python:3.11-bookworm" in site.timeline(task)


def test_a_question_about_the_code_needs_no_baseline(site):
    commit_files(site.repository, {".daedalus.yml": "setup: exit 1"})
    task = site.work(site.submit(one_item(intent="research"), "How?"), until="research")
    assert (task.cursor.step, task.question, task.command_runs.count()) == ("research", "", 0)


@needs_a_network
def test_doctor_knows_the_services_before_any_task_and_while_one_asks(site, no_servers):
    def known(repository):
        return [service.name for service in _services_of(repository)]

    commit_files(site.repository, {".github/workflows/a.yml": WORKFLOW})
    register_target()
    assert known(Repository.objects.get()) == ["redis"]

    repository = asking(site, {".daedalus.yml": "services: [postgres]"}).repository
    repository.path = ""  # As for a URL, which has no checkout to look into.
    assert known(repository) == ["postgres"]


@needs_a_network
def test_going_on_untested_shows_at_the_gate_and_sends_no_new_test_back(site):
    team = Team([item("Add", write("test_more.py", NEEDS_REDIS), verify="python3 -m unittest")])
    task = asking(site, {"test_calc.py": NEEDS_REDIS}, team)
    approval = site.gate(answered(site, task, "go_untested"))
    assert "a person chose to go on. The suite needs" in triggers(approval)["untested"]


def test_a_change_that_makes_the_tests_run_is_tested(site):
    team = Team([item("Mend", write("calc.py", "def add(a, b):\n    return a + b\n"))])
    task = asking(site, {"calc.py": "import lost\n"}, team)
    assert "No module named 'lost'" in task.question
    assert "untested" not in triggers(site.gate(answered(site, task, "go_untested")))


@pytest.mark.parametrize(
    ("recipe", "told"),
    [
        ("setup: none\ntset: a", ".daedalus.yml, line 2: The file has no key `tset`: write `test`"),
        ("setup: echo No index; exit 3", "failed with exit code 3.\n\n```\nNo index"),
        ("setup: none\ntest: no-such-runner", "The program no-such-runner is missing"),
        ("setup: none\nprepare: echo No table; exit 1", "No table"),
        ("setup: none\nservices: [postgres]", "sudo apt install postgresql"),
    ],
)
def test_what_keeps_tests_from_running_is_named_and_can_be_passed_over(
    site, no_servers, recipe, told
):
    task = asking(site, {".daedalus.yml": recipe})
    assert told in task.question
    assert "untested" in triggers(site.gate(answered(site, task, "go_untested")))


def test_checking_again_runs_again_and_sees_the_admins_page_which_wins(site):
    task = asking(site, {".daedalus.yml": "setup: none\ntest: $RUNNER\nvariables: {RUNNER: lost}"})
    task = answered(site, task, "check_again")
    assert (task.phase, task.command_runs.count()) == (Phase.WAITING_FOR_INPUT, 2)

    Repository.objects.update(sandbox_variables="RUNNER=python3 -m unittest")
    assert "untested" not in triggers(site.gate(answered(site, task, "check_again")))


def test_the_first_checks_reuse_the_baseline(site):
    approval = at_the_gate(site, {})
    assert approval.task.command_runs.count() == 2  # One on the base, and one on the change.


@needs_a_network
@pytest.mark.parametrize("files", [{"compose.yml": COMPOSE}, {".github/workflows/a.yml": WORKFLOW}])
def test_detected_services_serve_the_tests_that_need_them(site, files):
    approval = at_the_gate(site, files | {"test_cache.py": NEEDS_REDIS})
    assert approval.checks.get(kind="test").finding.startswith("2 passed")
    assert "no secrets. Services: " in site.timeline(approval.task)  # On the line that shows.


@needs_a_network
def test_detected_services_that_tests_do_without_block_nothing(site, no_servers):
    assert triggers(at_the_gate(site, {"compose.yml": COMPOSE})).keys() == {"commit"}
    approval = at_the_gate(site, {".github/workflows/a.yml": WORKFLOW})
    assert "run without the services of .github" in triggers(approval)["unchecked"]


def obstacle(output, running=(), exit_code=1):
    reader = ResultsReader()
    reader.read(output)
    return find_obstacle(reader.results(exit_code), output, running)


REFUSED = """\
E   psycopg.OperationalError: connection to server at "::1", port 5432 failed: Connection refused
FAILED tests/test_a.py::test_a - sqlalchemy.exc.Opera...
"""


def test_the_output_says_which_lines_to_write():
    found = obstacle(f"{REFUSED}1 failed in 1.0s", ["redis"])
    assert found.cause == "The suite needs PostgreSQL."
    assert found.lines == "services: [redis, postgres]"
    assert "another address" in obstacle(REFUSED, ["postgres"]).cause
    assert "MongoDB" in obstacle("Error: connect ECONNREFUSED 127.0.0.1:27017").cause


@pytest.mark.parametrize(
    "output",
    [
        f"{REFUSED}1 failed, 3 passed in 1.0s",
        "FAILED tests/test_a.py::test_a - assert 1 == 2\n1 failed in 1.0s",
        "no tests ran in 0.01s",
        "Error: no test specified",
    ],
)
def test_red_tests_or_none_are_no_obstacle(output):
    assert obstacle(output) is None
