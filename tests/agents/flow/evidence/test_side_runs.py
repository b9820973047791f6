"""A baseline goes on while the first models work, and a proof runs beside the change's tests."""

import os
import threading

import pytest

from agents.actions.control import resume_task, stop_task
from agents.actions.questions import answer_question
from agents.adapters.sandbox.lasting import LastingSandbox
from agents.adapters.sandbox.services.servers import NotReady
from agents.disk import is_locked
from agents.engine.leases import Lease
from agents.flow.evidence.side_runs import shows_a_pass
from agents.harness.sandboxes import has_work
from agents.models import Repository
from agents.queries.configuration import container_slots
from tests.support.model_server import calls, hang
from tests.support.repositories import commit_files
from tests.support.server import running
from tests.support.team import SUBTRACT, Team, item, one_item, write
from tests.support.waiting import wait_until

BASELINE = "Tests, before the task"


@pytest.mark.parametrize(
    ("command", "output", "has_passed"),
    [
        ("pytest -q", "F..", True),
        ("pytest -q", "EEs", False),
        ("make test", "== test session starts ==\ntests/test_a.py ..   [ 50%]\n", True),
        ("make test", "Waiting for the database\n...", False),
        ("pytest", "./configure: no compiler\ncollecting ...", False),
        ("pytest -v", "test_a.py::test_a PASSED [ 50%]", True),
        ("cargo test", "test sums ... ok\n", True),
        ("cargo test", "   Compiling calc\ntest sums ... FAILED\n", False),
        ("npm test", "PASS src/a.test.js\n", True),
        ("npm test", " \u2713 a.test.ts (2 tests) 3ms\n", True),
        ("npm test", "\u2713 built in 1.2s\nnot ok 1 - a\nok 2 - b # SKIP\n", False),
        ("go test ./...", "ok  \tcalc\t0.1s\n", True),
        ("go test ./...", "ok  \tcalc\t0.1s [no tests to run]\n", False),
    ],
)
def test_only_a_passed_test_shows_that_a_suite_has_started(command, output, has_passed):
    assert shows_a_pass(command, output) == has_passed


@pytest.fixture
def held(site, settings, tmp_path, monkeypatch):
    """While this file exists, the base's suite hangs after its first test."""
    if settings.SANDBOX != "bubblewrap":
        pytest.skip("Only bubblewrap shows a sandbox the folders on PATH.")
    (folder := tmp_path / "signals").mkdir()
    (signal := folder / "held").touch()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(Lease, "worker_id", -1)
    script = f"echo 'test_a ... ok'; while [ -e {signal} -a ! -e subtract.py ]; do sleep 0.1; done"
    commit_files(site.repository, {"t.sh": script, ".daedalus.yml": "setup: none\ntest: sh t.sh"})
    yield signal
    signal.unlink(missing_ok=True)


def test_agents_work_meanwhile_and_the_checks_wait_for_that_one_run(site, held):
    def end_the_baseline(request):
        wait_until(task.command_runs.exists, "the run on the change")
        held.unlink()

    task = site.submit(one_item(overrides={"peer_reviewer": end_the_baseline}))
    site.work(task, until="peer_review")
    assert not task.command_runs.exists()
    assert has_work(slot := container_slots() / f"side-{task.pk}")

    assert site.gate(task).checks.get(kind="test").outcome == "passed"
    assert task.events.filter(actor=BASELINE).count() == 1
    assert not has_work(slot)


def test_a_stop_ends_it_and_the_first_checks_make_up_for_it(site, held):
    task = site.work(site.submit(one_item()), until="plan")
    stop_task(site.admin, task.pk)
    wait_until(lambda: not is_locked(task.side_run_lock), "the run to end")
    assert not task.command_runs.exists()

    held.unlink()
    site.gate(resume_task(site.admin, task.pk))
    assert task.events.filter(actor=BASELINE).count() == 1


def test_only_so_many_baselines_outlast_their_steps(site, held, monkeypatch):
    refusals = []

    class OnePlace(threading.BoundedSemaphore):
        def acquire(self, blocking):
            if not (is_free := super().acquire(blocking)):
                refusals.append(True)
                if len(refusals) > 1:  # Neither on trust, nor after its first passed test.
                    held.unlink(missing_ok=True)
            return is_free

    monkeypatch.setattr("agents.flow.evidence.side_runs._places", places := OnePlace(1))
    waiting = site.work(site.submit(one_item(), approve_plan=True))
    assert is_locked(waiting.side_run_lock)

    task = site.work(site.submit(one_item()), until="plan")

    assert len(refusals) > 1 and "began_on_trust" not in task.context
    wait_until(lambda: places.acquire(False), "the place to be freed")


def test_a_suite_that_cannot_start_is_still_found_before_any_model_is_paid(site, held):
    commit_files(site.repository, {"t.sh": "echo ...; sleep 0.5; python3 -c 'import absent'"})

    assert "The tests cannot run" in site.start(one_item()).question
    assert not site.model.requests


@pytest.fixture
def broken_since(site, held):
    """The suite started in an earlier task. Now it is silent while `held`, and then cannot."""
    held.unlink()
    earlier = site.work(site.submit(one_item()), until="plan")
    wait_until(earlier.command_runs.exists, "the earlier baseline")
    stop_task(site.admin, earlier.pk)
    held.touch()
    wait = f"while [ -e {held} ]; do sleep 0.05; done"
    commit_files(site.repository, {"t.sh": f"{wait}; python3 -c 'import absent'"})


def test_a_suite_that_started_before_is_not_waited_for_and_halts_the_task_if_it_cannot(
    site, held, broken_since
):
    def let_it_fail(request):
        held.unlink()
        return hang()

    task = site.work(site.submit(one_item(overrides={"planner": let_it_fail})))

    assert task.phase == "failed"
    assert "The tests cannot run" in task.error and "absent" in task.error
    assert site.requests("planner")[0].closed.wait(30)

    site.model.script = one_item()
    triggers = {each["type"]: each for each in site.gate(resume_task(site.admin, task.pk)).triggers}
    assert "could not run before the task" in triggers["untested"]["reason"]

    site.model.requests.clear()
    assert "The tests cannot run" in site.start(one_item()).question
    assert not site.model.requests


def test_such_a_suite_asks_as_usual_if_no_agent_has_begun(site, held, broken_since, monkeypatch):
    def slow_summary(step, env):
        held.unlink()
        wait_until(lambda: not step.lease.is_held(), "the baseline to end the step")
        return ""

    monkeypatch.setattr("agents.flow.steps.load_context.read_summary", slow_summary)

    assert "Check again" in site.start(one_item()).question
    assert not site.model.requests


def test_such_a_suite_halts_the_first_checks_if_its_run_was_lost(site, held, broken_since):
    task = site.work(site.submit(one_item()), until="plan")
    stop_task(site.admin, task.pk)
    wait_until(lambda: not is_locked(task.side_run_lock), "the run to end")
    held.unlink()

    task = site.work(resume_task(site.admin, task.pk))

    assert (task.phase, task.remedy) == ("failed", "repository")
    assert "The tests cannot run" in task.error and "absent" in task.error
    triggers = {each["type"]: each for each in site.gate(resume_task(site.admin, task.pk)).triggers}
    assert "could not run before the task" in triggers["untested"]["reason"]
    assert "Check again" in site.start(one_item()).question


def test_a_service_that_no_longer_starts_halts_the_task_and_the_next_one_asks(
    site, held, broken_since, monkeypatch
):
    def fail_to_start(sandbox):
        wait_until(lambda: not held.exists(), "the planner's call")
        raise NotReady("The service db ended at once. Its log:\nNo memory")

    def let_it_fail(request):
        held.unlink()
        return hang()

    monkeypatch.setattr(LastingSandbox, "start_services", fail_to_start)
    task = site.work(site.submit(one_item(overrides={"planner": let_it_fail})))

    assert task.phase == "failed" and "The service db ended" in task.error
    assert "untested" not in task.context  # A resume tries the service again.
    site.model.requests.clear()
    assert "The service db ended" in site.start(one_item()).question
    assert not site.model.requests


def test_a_person_who_chose_to_go_on_untested_is_not_halted_for_it(site, held, broken_since):
    Repository.objects.update(setup_command="none", test_command="sh t.sh")
    commit_files(site.repository, {".daedalus.yml": "tset: sh t.sh"})
    task = site.start(one_item())
    held.unlink()

    task = site.work(answer_question(site.admin, task.pk, None, choice="go_untested"), until="plan")

    assert task.command_runs.exists() and "began_on_trust" not in task.context
    assert "untested" in {each["type"] for each in site.gate(task).triggers}


@pytest.mark.parametrize("exit_code", [0, 1])
def test_the_proof_runs_beside_the_tests_and_a_red_run_ends_it(site, held, exit_code):
    """The change's run ends once the proof's has been seen, and that only after a green one."""
    pause = f"sleep 0.1{os.getpid()}"
    script = (
        "[ -e test_new.py ] || exit 0\n"
        f"[ -e subtract.py ] || {{ while [ ! -e {held}.over ]; do {pause}; done; exit 1; }}\n"
        f"while [ -e {held} ]; do sleep 0.05; done; exit {exit_code}"
    )
    commit_files(site.repository, {"t.sh": script})

    def let_them_end(request):
        wait_until(lambda: running(pause), "the proof's run")
        held.unlink()
        if not exit_code:
            held.with_suffix(".over").touch()

    change = item("Add", calls(write("subtract.py", SUBTRACT), write("test_new.py", "")))
    task = site.submit(Team([change], overrides={"peer_reviewer": let_them_end}))
    site.work(task, until="peer_review")
    site.step()

    assert site.model.refusals == running(pause) == []
    assert site.work(task, until="code" if exit_code else "gate").cursor.iterations == exit_code
    assert task.checks.filter(kind="proof", exit_code=1).count() == 1 - exit_code
    assert task.command_runs.count() == 3  # With the baseline, and a red run's second try.
