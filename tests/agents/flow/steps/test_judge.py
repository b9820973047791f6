"""The reviews and the test run, which judge one tree at once."""

import threading

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.time_travel import rewind_task
from agents.engine.history.entries import set_cursor
from agents.engine.history.lifecycle import set_phase, working_phase
from agents.engine.locks import locked_task
from agents.flow.table import StepName
from agents.models import Check, Event
from tests.agents.flow.steps.test_checks import RED_TEST
from tests.support.model_server import call, hang, http_error, in_turn
from tests.support.team import REVIEWERS, Team, item, one_item, rework, two_items, write
from tests.support.waiting import wait_until

KINDS = ["peer_review", "planner_review", "test", "proof", "tester_review"]


def _handed_in(site):
    return site.work(site.submit(one_item()), until="peer_review")


def once_all_are_asked(action=None, **answers):
    """A team whose reviewers answer only when all three wait. `action` comes just before that."""
    barrier = threading.Barrier(len(REVIEWERS), action, timeout=60)

    def script_of(role):
        is_first = in_turn(True, False)

        def script(request):
            if not is_first(request):
                return None
            barrier.wait()
            return answers.get(role)

        return script

    return one_item(overrides={role: script_of(role) for role in REVIEWERS})


def test_all_work_at_once_and_the_phases_and_the_evidence_keep_their_order(site, prepared):
    task = prepared(_handed_in)
    site.model.script = once_all_are_asked()

    assert [check.kind for check in site.gate(task).evidence] == KINDS
    phases = list(task.events.filter(kind=Event.Kind.PHASE).values_list("message", flat=True))
    assert phases[phases.index("Peer review") :][:3] == ["Peer review", "Planner review", "Testing"]


def test_all_objections_go_back_together_as_one_try(site):
    objecting = {
        "peer_reviewer": lambda _: rework("A."),
        "planner_reviewer": lambda _: rework("B."),
    }
    team = Team([item("Add a test", write("test_red.py", RED_TEST))], overrides=objecting)
    task = site.work(site.work(site.submit(team), until="peer_review"), until="code")

    assert task.cursor.iterations == 1
    assert task.cursor.feedback.startswith(
        "Peer review asks for rework:\n\nA.\n\nPlanner review asks for rework:\n\nB.\n\nThe test "
    )
    assert "AssertionError: no" in task.cursor.feedback


def test_a_fault_of_one_loses_no_other_verdict_and_an_objection_still_stands(site, prepared):
    task = prepared(_handed_in)
    site.model.script = once_all_are_asked(
        peer_reviewer=http_error(401), planner_reviewer=rework("Too much.")
    )
    assert site.work(task).phase == "failed"
    runs = task.command_runs.count()

    task = site.work(resume_task(site.admin, task.pk), until="code")

    assert "Too much." in task.cursor.feedback
    assert [len(site.requests(role)) for role in REVIEWERS] == [2, 1, 1]
    assert (task.command_runs.count(), task.checks.count()) == (runs, len(KINDS))


def test_a_message_reaches_every_reviewer_at_work_and_is_kept_once(site, prepared):
    task = prepared(_handed_in)
    site.model.script = once_all_are_asked(lambda: send_message(site.admin, task.pk, "Mind zero."))
    site.gate(task)

    for role in (*REVIEWERS, "documenter"):
        assert site.requests(role)[-1].text.count("Mind zero.") == 1


def test_a_stop_ends_every_call(site, prepared):
    task = prepared(_handed_in)
    silence = dict.fromkeys(REVIEWERS, hang())
    site.model.script = once_all_are_asked(lambda: stop_task(site.admin, task.pk), **silence)

    assert site.work(task).phase == "stopped"
    assert all(site.requests(role)[0].closed.wait(30) for role in REVIEWERS)


@pytest.mark.parametrize(
    ("label", "asked"), [("After coding", [2, 2, 2]), ("Before the rewind", [2, 1, 1])]
)
def test_a_rewind_drops_the_verdicts_so_far_and_its_undoing_keeps_them(
    site, prepared, label, asked
):
    task = prepared(_handed_in)

    def rewind_once_the_others_have_ended(request):
        wait_until(lambda: task.checks.count() == len(KINDS) - 1, "the other verdicts")
        rewind_task(site.admin, task.pk, site.checkpoint(task, "After coding").pk)
        return hang()

    site.model.script = one_item(overrides={"peer_reviewer": rewind_once_the_others_have_ended})
    site.step()
    assert site.requests("peer_reviewer")[0].closed.wait(30)

    site.model.script = one_item()
    rewind_task(site.admin, task.pk, site.checkpoint(task, label).pk)

    assert [check.kind for check in site.gate(task).evidence] == KINDS
    assert [len(site.requests(role)) for role in REVIEWERS] == asked


def test_a_grant_goes_to_the_budget_that_asked_and_no_finished_review_is_repeated(site, prepared):
    task = prepared(_handed_in)
    team = one_item()
    site.model.script = lambda request: team(request).but(usage=(1000, 40_000))
    with locked_task(task.pk) as locked:  # Too little for two calls at once.
        locked.max_tokens = 50_000

    for count in (1, 2):
        assert "has no room" in site.work(task).question
        assert sum(len(site.requests(role)) for role in REVIEWERS) == count
        resume_task(site.admin, task.pk)
    site.work(task, until="gate")

    assert [len(site.requests(role)) for role in REVIEWERS] == [1, 1, 1]


def test_an_approval_below_is_committed_in_mid_review_and_nothing_is_repeated(site):
    task = site.work(site.work(site.submit(two_items()), until="gate"), until="peer_review")
    approval = task.approvals.get()

    def approve_below(request):
        if len(site.requests("peer_reviewer")) == 2:
            decide_approval(site.admin, approval.pk, approved=True)
            return call("read_file", path="multiply.py")
        return None

    site.model.script = two_items(overrides={"peer_reviewer": approve_below})
    task = site.work(task, until="commit")
    assert task.checks.filter(kind="peer_review").count() == 1

    assert [check.kind for check in site.gate(task).evidence] == KINDS
    assert [len(site.requests(role)) for role in REVIEWERS] == [3, 2, 2]


def put_at(task, step, given):
    """Move a change that was handed in to `step`, with passed checks of the `given` kinds."""
    with locked_task(task.pk) as locked:
        passed = {"tree": task.cursor.change.tree, "outcome": Check.Outcome.PASSED}
        checks = [task.checks.create(kind=kind, **passed).pk for kind in given]
        task.checks.filter(kind="test").update(command=task.context["test_command"])
        set_cursor(locked, task.cursor.with_checks(*checks).at(StepName(step)))
        set_phase(locked, working_phase(locked))


@pytest.mark.parametrize(
    ("step", "done"), [("planner_review", 1), ("run_tests", 2), ("tester_review", 4)]
)
def test_a_task_that_a_release_stored_between_two_judges_goes_on(site, prepared, step, done):
    put_at(task := prepared(_handed_in), step, KINDS[:done])

    assert [check.kind for check in site.gate(task).evidence] == KINDS
    assert site.roles_called()[3:-1] == list(REVIEWERS[min(done, 2) :])
