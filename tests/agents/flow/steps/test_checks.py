"""The real commands: what they run on, and what their exit codes decide."""

import pytest

from agents.actions.control import correct_verify_command, resume_task, send_message
from tests.support.model_server import call, calls, in_turn
from tests.support.repositories import commit_files, git, remove_python
from tests.support.team import (
    SUBTRACT,
    Team,
    item,
    one_item,
    rework,
    run,
    write,
)

pytestmark = pytest.mark.slow

RED_TEST = "import unittest\nclass T(unittest.TestCase):\n    def test_x(self): self.fail('no')\n"


def triggers(approval):
    return [trigger["type"] for trigger in approval.triggers]


def test_a_red_run_is_red_whatever_the_tester_would_say(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 2
    task = site.start(Team([item("Add a test", write("test_red.py", RED_TEST))]))

    assert task.phase == "waiting_for_input"
    assert "sent back 2 times" in task.question
    assert "AssertionError: no" in task.question
    assert not site.requests("tester")
    assert not task.approvals.exists()


def test_a_persons_words_get_a_stuck_item_going_again(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    attempts = write("test_red.py", RED_TEST), call("delete_file", path="test_red.py")
    task = site.start(Team([item("Add a test", attempts[0], calls(attempts[1], write("a", "")))]))

    assert send_message(site.admin, task.pk, "Drop that test.").phase == "coding"
    assert site.gate(task).files == ["a"]
    assert "Drop that test." in site.requests("coder")[-1].text


def test_the_tester_can_fail_a_green_run_but_cannot_change_the_commit(site):
    verdicts = in_turn(rework("Nothing tests it."), run("echo x > planted.py"), None)
    approval = site.gate(site.submit(one_item(overrides={"tester": verdicts})))

    assert "Nothing tests it." in site.requests("coder")[-1].text
    assert "$ echo x > planted.py (exit code 0)" in site.timeline(approval.task)
    assert approval.files == ["subtract.py"]


def test_a_failing_verify_command_goes_back_before_any_review_is_paid_for(site):
    attempts = write("a.txt", "wrong"), write("a.txt", "right")
    site.gate(site.submit(Team([item("Write a", *attempts, verify="grep right a.txt")])))

    assert site.roles_called()[:6] == ["planner", *["coder"] * 4, "peer_reviewer"]
    assert "`grep right a.txt` failed with exit code 1" in site.requests("coder")[2].text


def test_tests_that_pass_only_thanks_to_an_ignored_file_are_red(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    needs_log = RED_TEST.replace("self.fail('no')", "open('data.log').close()")
    attempt = calls(
        write("data.log", "x"), write("test_x.py", needs_log), run("python3 -m unittest")
    )
    task = site.start(Team([item("Add a test", attempt)]))

    assert "$ python3 -m unittest (exit code 0)" in site.timeline(task)
    assert "FileNotFoundError" in task.question


def test_a_lint_command_that_rewrites_files_changes_neither_tests_nor_commit(site):
    site.environment["LINT_COMMAND"] = "echo fixed > subtract.py"
    site.environment["TEST_COMMAND"] = "! grep fixed subtract.py"
    task = site.approve_all(site.submit(one_item()))

    assert git(site.repository, "show", f"{task.branch}:subtract.py") == SUBTRACT.strip()
    assert "Your work has come back" not in site.requests("coder")[-1].text


@pytest.mark.parametrize(
    ("lint", "outcome", "runs"), [("true", "passed", 1), ("false", "failed_before", 2)]
)
def test_lint_runs_on_the_base_only_to_excuse_a_failure(site, lint, outcome, runs):
    site.environment["LINT_COMMAND"] = lint
    task = site.work(site.submit(one_item()), until="peer_review")

    assert task.checks.get(kind="lint").outcome == outcome
    assert task.events.filter(actor__startswith="Lint").count() == runs


def test_a_run_that_was_red_before_and_names_no_test_reaches_the_gate_as_untested(site):
    site.environment["TEST_COMMAND"] = "exit 3"
    approval = site.gate(site.submit(one_item()))

    assert triggers(approval) == ["commit", "untested"]
    assert "Failed, as it did before the change" in site.requests("tester")[0].text


def test_a_new_failure_blocks_even_where_others_were_red_before(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    commit_files(site.repository, {"test_red.py": RED_TEST})
    task = site.start(Team([item("Break it", write("calc.py", "def add(a, b):\n    return 0\n"))]))

    assert "AssertionError: 0 != 5" in task.question


def test_no_test_command_is_said_at_the_gate(site):
    site.environment["TEST_COMMAND"] = ""

    assert triggers(site.gate(site.submit(one_item()))) == ["commit", "untested"]


def test_dependencies_install_once_before_the_first_model_call_and_stay_out_of_commits(site):
    remove_python(site.repository)
    site.environment["SETUP_COMMAND"] = "mkdir vendor && echo installed > vendor/lib"
    site.environment["TEST_COMMAND"] = "grep installed vendor/lib"
    task = site.work(site.submit(Team([item("Use it", run("cp vendor/lib copy"))])), until="plan")
    assert "$ mkdir vendor" in site.timeline(task)
    assert site.requests() == []

    approval = site.gate(task)
    assert (approval.files, triggers(approval)) == (["copy"], ["commit"])
    assert "$ mkdir vendor" not in site.timeline(site.start())


def test_a_person_can_correct_a_verify_command_that_no_change_could_satisfy(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    task = site.start(Team([item("Write a. It is empty.", write("a", ""), verify="false")]))

    correct_verify_command(site.admin, task.pk, 0, "test -e a")
    resume_task(site.admin, task.pk)

    assert site.gate(task).title == "Write a"
    assert "Changed the verify command of item 1 to: test -e a" in site.timeline(task)


def test_a_new_failure_is_found_in_the_middle_of_a_long_output(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    site.environment["TEST_COMMAND"] = (
        "echo FAIL: old; seq 9000; test -e subtract.py && echo FAIL: new; seq 9000; exit 1"
    )

    assert site.start(one_item()).phase == "waiting_for_input"


def test_a_test_command_that_was_set_while_the_task_was_stopped_runs_before_the_gate(site):
    site.environment["TEST_COMMAND"] = ""
    task = site.decide(site.submit(one_item()), approved=False)
    site.environment["TEST_COMMAND"] = "test -e subtract.py"
    resume_task(site.admin, task.pk)

    assert site.gate(task).checks.get(kind="test").command == "test -e subtract.py"


def test_an_agents_own_files_beside_those_of_the_setup_are_committed(site):
    remove_python(site.repository)
    site.environment["SETUP_COMMAND"] = "mkdir data; touch data/made version.py"
    attempt = calls(run("true"), write("data/table.csv", "a\n"), write("version.py", "v = 2\n"))

    assert site.gate(site.submit(Team([item("Add", attempt)]))).files == [
        "data/table.csv",
        "version.py",
    ]


def test_writing_an_ignored_file_warns_the_coder_and_the_person(site):
    task = site.start(Team([item("Add", calls(write("a.py", ""), write("sample.log", "x")))]))

    first, second = site.requests("coder")[-1].messages[-2:]
    assert ("git ignores" in first["content"], "git ignores" in second["content"]) == (False, True)
    assert "sample.log is ignored by git" in site.timeline(task)


def test_reviewers_see_how_a_long_failure_ended(site):
    verify = "test -e mended || { seq 5000; echo Cause: $((6 * 7)); false; }"
    site.gate(site.submit(Team([item("Mend", write("a", ""), write("mended", ""), verify=verify)])))

    assert "Cause: 42" in site.requests("peer_reviewer")[-1].text
