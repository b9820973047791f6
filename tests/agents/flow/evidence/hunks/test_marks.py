"""Marks on a real task: asked for at the gate, and made by a job that nothing waits for."""

import json

import pytest
from django.utils import timezone

from agents.actions.approvals import decide_approval
from agents.actions.control import resume_task, stop_task
from agents.actions.hunk_tests import ask_for_tests
from agents.engine.workers import hunk_marks
from agents.engine.workers.hunk_marks import mark_due_changes, next_marking_due
from agents.flow.evidence.hunks.running import MarkingRuns
from agents.harness.sandboxes import has_work
from agents.models import Approval, Marking, Repository
from agents.queries.configuration import container_slots
from agents.queries.status import task_status
from agents.refusals import Refusal
from tests.support.branches import BRANCH, GOOD, SUBTRACT_TEST, commit_on, reviewer
from tests.support.model_server import calls
from tests.support.repositories import commit_files
from tests.support.team import MULTIPLY, SUBTRACT, Team, item, write
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow

TESTS = (
    "import unittest\n\nfrom more import multiply, subtract\n\n\nclass Test(unittest.TestCase):\n"
    "    def test_subtract(self):\n        self.assertEqual(subtract(3, 1), 2)\n\n"
    "    def test_multiply(self):\n        multiply(2, 3)\n"
)


def _two_changes_that_wait(site):
    first = calls(
        write("more.py", f"{SUBTRACT}\n\n{MULTIPLY}"),
        write("test_more.py", TESTS),
        write("README.md", "# calc\n\nIt does more.\n"),
    )
    untested = write("calc.py", "def add(a, b):\n    return b + a\n")
    task = site.submit(Team([item("Add more", first), item("Turn add", untested)]))
    Repository.objects.update(hunk_check_seconds=600)
    return site.work(task)


@pytest.fixture
def task(prepared):
    return prepared(_two_changes_that_wait)


@pytest.fixture
def runs(monkeypatch):
    """The keys of the mutants that were run. `runs.then` is called after each."""
    real = MarkingRuns._run

    class Runs(list):
        def then(self):
            pass

    def counted(self, mutant, timeout):
        outcome = real(self, mutant, timeout)
        made.append(mutant.key)
        made.then()
        return outcome

    made = Runs()
    monkeypatch.setattr(MarkingRuns, "_run", counted)
    return made


def marks_of(task):
    approvals = task.approvals.order_by("pk")
    return [[(h["path"], h["start"], h["end"], h["verdict"]) for h in a.hunks] for a in approvals]


def only_the_second(task):
    Marking.objects.filter(pk=task.markings.first().pk).update(is_done=True)
    return task.approvals.first()


def test_the_gate_opens_first_and_each_change_of_a_stack_gets_its_marks(site, task, runs, client):
    assert marks_of(task) == [
        [("more.py", 1, 2, "pending"), ("more.py", 5, 6, "pending")],
        [("calc.py", 2, 2, "pending")],
    ]
    # The commit waits for no mark, and the marks outlast it.
    task = site.decide(task)
    lowest = task.approvals.last()
    assert lowest.commit
    timeline = site.timeline(task)
    mark_due_changes()
    assert marks_of(task) == [
        [("more.py", 1, 2, "checked"), ("more.py", 5, 6, "unchecked")],
        [("calc.py", 2, 2, "unchecked")],
    ]
    assert (len(runs), next_marking_due()) == (10, None)
    assert site.timeline(task).removeprefix(timeline).splitlines()[1::2] == [
        "Hunks of code: 1 checked by a test, 1 unchecked.",
        "Hunks of code: 1 unchecked.",
    ]
    assert task_status(task)["stack"][0]["hunk_summary"] == "Hunks of code: 1 unchecked."

    client.force_login(site.admin)
    shown = client.get(f"/api/v1/approvals/{lowest.pk}/").json()
    assert shown["hunks"][0]["tests"][0].startswith("test_subtract (test_more.Test")
    assert shown["hunk_summary"] == "Hunks of code: 1 checked by a test, 1 unchecked."

    ask_for_tests(site.admin, site.gate(task).pk, comment="Please.")
    site.work(task, until="quick_checks")
    told = site.requests("coder")[-1].text
    assert "Please.\n\nNo test fails" in told
    assert "- calc.py:2: No test fails with this undone." in told


def test_no_tests_are_asked_for_while_no_hunk_is_unchecked(site, task):
    with pytest.raises(Refusal, match="No hunk is marked unchecked"):
        ask_for_tests(site.admin, site.gate(task).pk)


def test_only_a_review_s_own_request_can_replace_its_marks(site, task, client):
    client.force_login(site.admin)
    page = client.get(task.get_absolute_url()).text
    address = f"/approvals/{site.gate(task).pk}/marks/"
    assert f'id="marks" data-source="{address}"' in page
    assert 'id="marks" data-live' in client.get(address).text


def test_a_change_that_is_sent_back_is_not_marked_any_further(site, task, runs):
    lowest = site.gate(task)
    runs.then = lambda: decide_approval(
        site.admin, lowest.pk, approved=False, rework=True, comment="No."
    )
    mark_due_changes()
    assert (len(runs), next_marking_due()) == (1, None)
    assert {verdict for marks in marks_of(task) for *_, verdict in marks} == {"not_tried"}


def test_a_stop_pauses_the_marks_and_the_same_tree_goes_on_with_them(site, task, runs):
    only_the_second(task)
    mark_due_changes(lambda: not runs)  # As when a worker shuts down.
    stop_task(site.admin, task.pk)
    assert next_marking_due() is None
    site.work(resume_task(site.admin, task.pk))
    mark_due_changes()
    assert (len(runs), task.markings.count()) == (2, 2)
    assert marks_of(task)[-1] == [("calc.py", 2, 2, "unchecked")]


def test_another_host_takes_over_once_the_lease_of_a_lost_one_is_over(
    task, runs, settings, tmp_path
):
    marking = only_the_second(task).marking

    def die():
        if len(runs) == 2:
            raise SystemExit

    runs.then = die
    with pytest.raises(SystemExit):
        mark_due_changes()
    lost = Marking.objects.filter(pk=marking.pk)
    lost.update(owner="elsewhere 1 1.00")
    assert next_marking_due() is None
    assert has_work(container_slots() / f"marking-{marking.pk}")
    lost.update(lease_expires=timezone.now() - hunk_marks._LEASE)
    settings.DAEDALUS_WORKSPACE_DIR = tmp_path / "other host"
    mark_due_changes()
    assert runs[1:] == [runs[1], runs[1]], "Only the run in flight is repeated."
    assert marks_of(task)[1] == [("calc.py", 2, 2, "unchecked")]


@pytest.mark.parametrize(
    ("state", "reason"),
    [({"seconds": 600}, "time limit of 600 seconds"), ({"crashes": 3}, "died several times")],
)
def test_it_gives_up_and_says_why(task, runs, state, reason):
    Marking.objects.update(**state)
    mark_due_changes()
    hunks = [hunk for approval in task.approvals.all() for hunk in approval.hunks]
    assert [(hunk["verdict"], reason in hunk["reason"]) for hunk in hunks] == [
        ("not_tried", True)
    ] * 3
    assert (runs, next_marking_due()) == ([], None)


def test_a_limit_of_0_switches_it_off_and_evaluations_are_never_marked(at_gate, settings):
    assert (Approval.objects.get().hunks, Marking.objects.count()) == ([], 0)
    settings.HUNK_CHECK_SECONDS = 900
    repositories = [{}, {"hunk_check_seconds": 0}, {"is_throwaway": True}]
    assert [Repository(**each).marking_seconds for each in repositories] == [900, 0, 0]


def test_a_reviewed_branch_is_marked_with_the_services_that_its_tests_need(site, settings):
    settings.HUNK_CHECK_SECONDS = 600
    port = free_port()
    connect = f"__import__('socket').create_connection(('127.0.0.1', {port})).close()"
    service = {
        "name": "web",
        "run": f"python3 -m http.server --bind 127.0.0.1 {port}",
        "ready": f'python3 -c "{connect}"',
    }
    recipe = {"setup": "none", "services": [service], "prepare": "touch prepared"}
    commit_files(site.repository, {".daedalus.yml": json.dumps(recipe)})
    needs = f"{connect}\nopen('prepared').close()\n"
    tests = needs + SUBTRACT_TEST.replace("self.assertEqual(subtract(5, 3), 2)", "subtract(5, 3)")
    commit_on(site.repository, GOOD | {"test_subtract.py": tests})
    task = site.start(reviewer, "", review=BRANCH)
    mark_due_changes()
    [hunk] = task.approvals.get().hunks
    assert (hunk["verdict"], hunk["reason"]) == (
        "unchecked",
        "No test fails with subtract emptied.",
    )
