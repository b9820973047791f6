"""What falls short goes back to the coder, or is named at the gate."""

import os
import sys
from pathlib import Path

import pytest

from tests.agents.flow.evidence.test_evidence_at_the_gate import case, triggers
from tests.support.model_server import call, calls
from tests.support.repositories import CALC, commit_files, remove_python
from tests.support.team import Team, item, one_item, run, write

pytestmark = pytest.mark.slow

RUFF = "ruff check --no-cache --isolated --select F ."


@pytest.fixture
def one_try(site, settings, monkeypatch):
    """With Ruff and pytest at hand."""
    settings.MAX_ITERATIONS_PER_ITEM = 1
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_a_verify_or_test_command_whose_first_line_fails_is_red(site, one_try):
    verified = Team([item("Add", write("a", ""), verify="test -e b\ntrue")])
    assert "[Exit code 1 from: test -e b]" in site.start(verified).question

    site.environment["TEST_COMMAND"] = "test ! -e subtract.py\ntrue"
    assert "The test command" in site.start(one_item()).question


def test_a_line_that_was_red_before_does_not_hide_the_next(site, one_try):
    site.environment["TEST_COMMAND"] = "echo FAIL: old && false\ntest ! -e subtract.py\ntrue"

    assert "[Exit code 1 from: test ! -e subtract.py]" in site.start(one_item()).question


def test_a_setup_command_whose_first_line_fails_has_failed(site):
    remove_python(site.repository)
    site.environment["SETUP_COMMAND"] = "false\ntrue"

    assert "The set-up command failed" in site.start(one_item()).question


def test_an_old_lint_error_excuses_itself_wherever_it_moves_and_no_other(site, one_try):
    site.environment["LINT_COMMAND"] = RUFF
    source = f"import os\n{CALC['calc.py'] * 3}".replace("add", "f", 1).replace("add", "g", 1)
    commit_files(site.repository, {"old.py": source})
    swapped = write("old.py", source.replace("import os", "nowhere"))
    assert "New since your change: F821" in site.start(Team([item("Swap", swapped)])).question

    moved = calls(call("delete_file", path="old.py"), write("new.py", f"A = 1\n{source}"))
    approval = site.gate(site.submit(Team([item("Move", moved)])))
    assert triggers(approval)["unchecked"] == "The lint command fails, as it did before."


def test_a_red_test_that_now_fails_with_another_error_goes_back(site, one_try):
    commit_files(site.repository, {"half.py": "def half(a): return a\n"})
    commit_files(site.repository, {"test_half.py": case("half", "__import__('half').half(4) == 2")})
    task = site.start(Team([item("Break", write("half.py", "def half(a): return b\n"))]))

    assert "Newly red, for you to mend: test_half" in task.question


@pytest.mark.parametrize(
    ("command", "first_line", "cause"),
    [
        ("python -m unittest", "import absent", "No module named 'absent'"),
        ("python -m pytest --continue-on-collection-errors", "import absent", "named 'absent'"),
        ("python -m unittest", "import unittest\nraise unittest.SkipTest('no GPU')", "no GPU"),
    ],
)
def test_a_test_that_cannot_be_loaded_is_named_with_the_cause(
    site, one_try, command, first_line, cause
):
    site.environment["TEST_COMMAND"] = command
    commit_files(site.repository, {"test_subtract.py": f"{first_line}\n{case('x', '1')}"})
    untested = triggers(site.gate(site.submit(one_item())))["untested"]

    assert "test_subtract" in untested
    assert cause in untested


def test_a_change_in_a_project_whose_tests_need_a_browser_is_untested(site):
    package = '{"scripts": {"test": "playwright test"}}'
    commit_files(site.repository, {"web/package.json": package})
    approval = site.gate(site.submit(Team([item("Style", write("web/a.css", "a {}\n"))])))

    assert "test scripts of web/ did not run" in triggers(approval)["untested"]


def test_failures_that_the_test_command_hushes_up_are_named(site):
    site.environment["TEST_COMMAND"] = "python -m unittest || true"
    approval = site.gate(site.submit(Team([item("Break", write("test_b.py", case("b", "0")))])))

    assert "exits with 0, but its output counts failures: 1" in triggers(approval)["unchecked"]


def test_a_line_that_is_redrawn_reaches_the_model_once(site):
    redraw = run(r"for n in $(seq 3000); do printf '\rDone: %s' $n; done")
    site.work(site.submit(Team([item("Wait", redraw)])), until="quick_checks")
    told = site.requests("coder")[-1].messages[-1]["content"]

    assert ("Done: 3000" in told, told.count("Done: ")) == (True, 1)
