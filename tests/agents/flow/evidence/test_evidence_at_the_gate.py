"""What an approval shows beside its diff."""

import os
import sys
from pathlib import Path

import pytest

from tests.agents.web.pages import signed_in, words
from tests.support.model_server import call, calls
from tests.support.repositories import CALC, commit_files, git
from tests.support.team import SLOPPY, Team, item, one_item, write

pytestmark = pytest.mark.slow


def case(name, assertion):
    return (
        "import unittest\nimport calc\nclass T(unittest.TestCase):\n"
        f"    def test_{name}(self): assert {assertion}\n"
    )


def triggers(approval):
    return {trigger["type"]: trigger["reason"] for trigger in approval.triggers}


def test_the_page_shows_what_was_fixed_what_was_red_already_and_what_proves_the_change(site):
    tests = {"test_half.py": case("half", "calc.half(4) == 2"), "test_old.py": case("old", "0")}
    commit_files(site.repository, tests)
    site.environment["BUILD_COMMAND"] = "python -m py_compile calc.py"
    code = CALC["calc.py"] + "def half(a): return a / 2\ndef twice(a): return 2 * a\n"
    new_test = write("test_twice.py", case("twice", "calc.twice(2) == 4"))
    attempts = calls(write("calc.py", f"{SLOPPY}\n{code}"), new_test), write("calc.py", code)
    approval = site.gate(site.submit(Team([item("Add half and twice", *attempts)])))

    assert approval.checks.get(kind="test").comparison == {
        "fixed": ["test_half (test_half.T.test_half)"],
        "red_already": ["test_old (test_old.T.test_old)"],
    }
    assert list(triggers(approval)) == ["commit"]
    page = words(signed_in(site.admin).get(approval.task.get_absolute_url()))
    for shown in (
        "3 passed, 1 fixed, 1 red already. Before the task: exit 1.",
        "Build python -m py_compile calc.py exit 0",
        "proves the change 2 tests fail on the old code",
        "test_twice (test_twice.T.test_twice)",
        "2 iterations",
        f"Written by {approval.checks.get(kind='peer_review').model}",
    ):
        assert shown in page
    told = site.requests("tester")[-1].text.partition("2 tests fail on the old code")[2]
    assert "test_twice (test_twice.T.test_twice)" in told
    ahead = approval.task.total_tokens - approval.effort["tokens"]
    assert 0 < ahead < approval.effort["tokens"]  # The documenter has gone on meanwhile.


def test_a_new_test_that_passes_on_the_old_code_is_said_to_prove_nothing(site):
    attempt = calls(write("more.py", "x = 1\n"), write("test_x.py", case("x", "calc.add(1, 1)")))
    proof = site.gate(site.submit(Team([item("Add", attempt)]))).checks.get(kind="proof")

    assert (proof.outcome, proof.exit_code) == ("inconclusive", 0)
    assert "pass on the old code too" in site.requests("tester")[0].text


def test_new_tests_that_the_runner_does_not_find_leave_the_change_untested(site):
    attempt = calls(
        write("more.py", "x = 1\n"), write("test_x.py", "def test_x():\n    assert 0\n")
    )
    approval = site.gate(site.submit(Team([item("Add", attempt)])))

    assert "does not find them" in triggers(approval)["untested"]
    assert "does not find them" in approval.checks.get(kind="proof").finding


def test_swapping_a_red_test_for_an_easy_one_neither_fixes_nor_proves_anything(site):
    commit_files(site.repository, {"test_old.py": case("old", "0")})
    swap = call("delete_file", path="test_old.py"), write("test_new.py", case("new", "calc"))
    approval = site.gate(site.submit(Team([item("X", calls(*swap, write("more.py", "")))])))

    assert list(approval.checks.get(kind="test").comparison) == ["fixed_or_removed"]
    assert approval.checks.get(kind="proof").outcome == "inconclusive"


def test_a_repositorys_first_tests_are_run(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    git(site.repository, "rm", "--quiet", "test_calc.py")
    git(site.repository, "commit", "--quiet", "--message", "No tests")
    task = site.start(Team([item("Add a test", write("test_x.py", case("x", "0")))]))

    assert "Newly red, for you to mend: test_x" in task.question


def test_a_test_that_is_red_only_once_is_flagged_as_flaky_and_does_not_block(
    site, settings, tmp_path
):
    settings.SANDBOX = "local"  # Where one run can leave a mark for the next.
    mark = str(tmp_path / "mark")
    flaky = case("luck", f"__import__('os').path.exists({mark!r}) or open({mark!r}, 'w').close()")
    approval = site.gate(site.submit(Team([item("Add a test", write("test_luck.py", flaky))])))

    assert approval.checks.get(kind="test").outcome == "flaky"
    assert "test_luck" in triggers(approval)["flaky_test"]
    assert approval.effort["attempts"] == 1


def test_a_newly_red_test_is_run_exactly_once_more_and_named_to_the_coder(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    task = site.start(Team([item("Break it", write("calc.py", "def add(a, b):\n    return 0\n"))]))

    assert "Newly red, for you to mend: test_add" in task.question
    assert list(task.command_runs.values_list("exit_code", flat=True)) == [0, 1, 1]


def test_a_change_that_makes_the_suite_end_early_and_green_is_flagged(site):
    attempt = write("calc.py", "import os\nos._exit(0)\n")

    assert (
        "no longer says"
        in triggers(site.gate(site.submit(Team([item("X", attempt)]))))["test_weakened"]
    )


def test_a_failing_build_goes_back_and_old_lint_errors_do_not_excuse_new_ones(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    site.environment["LINT_COMMAND"] = "! grep -Hn return *.py"
    site.environment["BUILD_COMMAND"] = "test ! -e subtract.py"
    task = site.start(one_item())

    assert "The lint command" in task.question
    assert "The build command" in task.question
    assert not site.requests("peer_reviewer")


def test_a_runner_that_only_writes_junit_xml_gets_results_by_test(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    site.environment["TEST_COMMAND"] = (
        "for f in *.py; do echo \"<testsuite><testcase name='$f'><error/></testcase></testsuite>\""
        " > $f.xml; done; exit 1"
    )

    assert "Newly red, for you to mend: subtract.py\n" in site.start(one_item()).question


def test_a_green_baseline_serves_later_tasks(site, at_gate):
    assert site.gate(site.submit(one_item())).task.command_runs.count() == 1


def test_pre_commit_checks_run_by_the_committed_configuration(site, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    config = """
repos:
- repo: /no/such/hooks
  rev: v1
  hooks: [{id: far-away}]
- repo: local
  hooks:
  - {id: no-todo, name: No TODO, language: pygrep, entry: TODO}
  - {id: not-here, name: Not here, language: system, entry: no-such-program}
"""
    commit_files(site.repository, {".pre-commit-config.yaml": config})
    first = calls(write("a.py", "# TODO\n"), write(".pre-commit-config.yaml", "repos: []\n"))
    second = call("edit_file", path="a.py", old="TODO", new="Done")
    approval = site.gate(site.submit(Team([item("Add", first, second)])))

    assert "a.py:1:# TODO" in site.requests("coder")[2].text
    assert approval.checks.get(kind="pre_commit").outcome == "inconclusive"
    assert all(hook in triggers(approval)["unchecked"] for hook in ("far-away", "not-here"))
    assert "ci_change" in triggers(approval)
