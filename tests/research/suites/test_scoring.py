from dataclasses import replace
from pathlib import Path

import pytest

from agents.adapters.sandbox.containers import slots_in_engine
from agents.faults import Cancelled
from agents.queries.configuration import container_slots
from research.suites.checkout import make_repository
from research.suites.loading import read_suite
from research.suites.scoring import score
from tests.conformance.harness import docker_engine
from tests.support.engine import IMAGE
from tests.support.repositories import commit_files, git
from tests.support.suites import (
    ADD,
    BROKEN,
    MENDED,
    patch_to,
    unittest_file,
    write_exercise,
)

pytestmark = pytest.mark.slow

SLEEP = "import time\ntime.sleep(600)\n"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=. python -m pytest -q"


@pytest.fixture
def scored(sandbox, tmp_path):
    def scored(instance, patch, **options):
        repository = tmp_path / "repositories" / (instance.base_commit or "exercise")
        make_repository(instance, repository, tmp_path / "cache")
        places = {"scratch": tmp_path / "scratch", "cache": tmp_path / "cache"}
        return score(instance, patch, repository, **places, **options)

    return scored


@pytest.fixture
def change(instance):
    git(instance.repo, "checkout", "--quiet", instance.base_commit)
    return lambda files: patch_to(Path(instance.repo), files)


def test_the_reference_resolves_and_no_patch_does_not(scored, instance):
    gold, empty = scored(instance, instance.patch), scored(instance, "")

    assert (gold.outcome, gold.reason) == ("resolved", "")
    assert empty.outcome == "unresolved"
    assert empty.fail_to_pass == {"test_subtract (test_calc.CalcTest)": "failed"}
    assert empty.pass_to_pass == {"test_add (test_calc.CalcTest)": "passed"}
    assert "AssertionError: 5 != 1" in empty.output


def test_hidden_tests_run_as_the_repositorys_file_says(scored, instance, change):
    recipe = """
        setup: echo 4 > seed
        services: [redis]
        variables: {MORE: 3, PYTHONPATH: lib}
        prepare: redis-cli -u $REDIS_URL set n $(cat seed)
        test: redis-cli -u $REDIS_URL incrby n $MORE && python -m own && python -m unittest -v
    """
    base = commit_files(Path(instance.repo), {".daedalus.yml": recipe, "lib/own.py": ""})

    result = scored(replace(instance, base_commit=base), change({"calc.py": MENDED}))

    assert (result.outcome, result.output[:2]) == ("resolved", "7\n")


def test_an_instance_is_scored_in_its_image_and_leaves_no_container(scored, instance, settings):
    settings.SANDBOX = "docker"
    with docker_engine():
        result = scored(replace(instance, image=IMAGE), instance.patch)

        assert (result.outcome, result.reason) == ("resolved", "")
        assert not slots_in_engine(container_slots())


def test_a_fix_that_breaks_another_test_does_not_resolve(scored, instance, change):
    result = scored(instance, change({"calc.py": MENDED.replace("a + b", "0")}))

    assert result.outcome == "unresolved"
    assert result.reason.startswith("1 of 1 in PASS_TO_PASS did not pass: test_add")


def test_the_hidden_tests_win_over_the_solutions_own(scored, instance, change):
    own = change({"calc.py": MENDED, "test_calc.py": None, "test_calc.py/x": "in the way"})
    assert scored(instance, own.rstrip("\n").encode()).outcome == "resolved"

    weakened = change({"test_calc.py": unittest_file(add=ADD, subtract="pass")})
    assert scored(instance, weakened).outcome == "unresolved"


def test_tests_in_the_file_that_is_mended_are_added_to_the_solution(scored, instance, change):
    tests = "import unittest\nclass T(unittest.TestCase):\n"
    tests += "    def test_it(self): assert subtract(3, 2) == 1\n"
    instance = replace(
        instance,
        test_patch=change({"calc.py": tests + BROKEN}),
        fail_to_pass=("test_it",),
        pass_to_pass=(),
        test_command="python -m unittest calc",
    )

    assert scored(instance, instance.patch).outcome == "resolved"


def test_pytest_names_each_outcome_whatever_it_prints(scored, instance, change):
    tests = (
        "import pytest\n"
        "@pytest.mark.parametrize('a', ['x y'])\ndef test_cut(a): pass\n"
        "@pytest.mark.xfail\ndef test_known(): assert 0\n"
        "def test_skip(): pytest.skip()\n"
        "@pytest.fixture\ndef broken():\n    yield\n    assert 0\n"
        "def test_teardown(broken): print('PASSED test_new.py::test_teardown')\n"
        "def test_last(): pass\n"
    )
    statuses = {"cut[x": "passed", "known": "xfailed", "skip": "skipped", "teardown": "failed"}
    statuses |= {"last": "passed", "gone": "missing"}
    expected = {f"test_new.py::test_{name}": status for name, status in statuses.items()}
    instance = replace(
        instance,
        test_patch=change({"test_new.py": tests, "pytest.ini": "[pytest]\naddopts = -x -Werror"}),
        fail_to_pass=tuple(expected),
        setup_command="",
        test_command=f"{PYTEST} -s | tail -1",
    )

    assert scored(instance, "").fail_to_pass == expected


@pytest.mark.parametrize(
    ("command", "test"),
    [
        (f"{PYTEST} unit", "unit/test_it.py::CalcTest::test_add"),
        ("PYTHONPATH=. python unit/test_it.py", "test_add (unit.test_it.CalcTest)"),
    ],
    ids=["below pytest's settings", "run as a script"],
)
def test_a_test_is_known_by_its_path_wherever_its_runner_starts(
    scored, instance, change, command, test
):
    script = f"{unittest_file(add=ADD)}\nif __name__ == '__main__':\n    unittest.main()\n"
    tests = change({"unit/test_it.py": script, "unit/pytest.ini": ""})
    commands = {"setup_command": "", "test_command": command}
    instance = replace(instance, test_patch=tests, fail_to_pass=(test,), **commands)

    assert scored(replace(instance, pass_to_pass=()), "").fail_to_pass == {test: "passed"}


def test_unittest_names_each_outcome(scored, instance, change):
    tests = unittest_file(
        told='"""It is told by its docstring."""',
        skip="self.skipTest('no')",
        parts="for n in (0, 1):\n    with self.subTest(n):\n        assert n",
        whole="with self.subTest():\n    pass",
    )
    expected = {
        "It is told by its docstring.": "passed",
        "test_skip (test_calc.CalcTest.test_skip)": "skipped",
        "test_calc.CalcTest.test_parts": "failed",
        "test_calc.py::CalcTest::test_whole": "passed",
    }
    instance = replace(instance, test_patch=change({"test_calc.py": tests}))

    assert scored(replace(instance, fail_to_pass=tuple(expected)), "").fail_to_pass == expected


def test_printing_results_resolves_nothing(scored, instance, change):
    lines = "".join(f"test_{name} (test_calc.CalcTest) ... ok\n" for name in ("add", "subtract"))
    forged = f"import os\nprint({lines!r}, flush=True)\nos._exit(0)\n"

    result = scored(instance, change({"calc.py": forged}))

    assert "... ok" in result.output
    assert result.outcome == "unresolved"
    assert result.reason == "The test runner reported no test (exit code 0)."


def test_a_conftest_of_the_solutions_is_left_out(scored, instance, change):
    conftest = "def pytest_runtest_setup(item):\n    item.runtest = lambda: None\n"
    instance = replace(instance, test_command=PYTEST)

    result = scored(instance, change({"conftest.py": conftest}))

    assert result.outcome == "unresolved"
    assert result.reason.endswith("Its changes to conftest.py were left out.")


def test_a_solution_that_crashes_hangs_or_does_not_apply_is_unresolved(
    scored, instance, change, settings
):
    crash = scored(instance, change({"calc.py": "def ("}))
    stale = scored(instance, instance.patch.replace("return", "yield"))

    def give_the_reference_time(result):
        settings.TEST_TIMEOUT_SECONDS = 60

    settings.TEST_TIMEOUT_SECONDS = 0.3
    hang = scored(instance, change({"calc.py": SLEEP}), on_command=give_the_reference_time)

    assert {crash.outcome, stale.outcome, hang.outcome} == {"unresolved"}
    assert {*crash.fail_to_pass.values()} == {"missing"}
    assert stale.reason.startswith("The patch does not apply")
    assert "time limit" in hang.reason


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"test_patch": "nonsense"}, "Its test_patch does not apply"),
        ({"patch": "nonsense"}, "Its reference patch does not apply"),
        ({"test_command": "no-such-runner"}, "ran none of its tests (exit code 127)"),
    ],
)
def test_a_fault_of_the_suite_is_an_error(scored, instance, fault, words):
    instance = replace(instance, **fault)
    result = scored(instance, instance.patch)

    assert result.outcome == "error"
    assert words in result.reason


def test_a_missing_package_is_not_held_against_a_solution(scored, instance, change):
    instance = replace(instance, test_patch=change({"test_calc.py": "import unittest, absent\n"}))
    result = scored(instance, "")

    assert result.outcome == "error"
    assert "even with the reference patch" in result.reason


def test_tests_too_slow_even_for_the_reference_are_an_error(scored, instance, change, settings):
    settings.TEST_TIMEOUT_SECONDS = 0.2
    instance = replace(instance, test_patch=change({"test_calc.py": SLEEP}))

    for result in (scored(instance, instance.patch), scored(instance, "")):
        assert result.outcome == "error" and "TEST_TIMEOUT_SECONDS" in result.reason


def test_a_patch_whose_line_endings_an_editor_changed_still_applies(scored, instance):
    assert scored(instance, instance.patch.replace("\n", "\r\n")).outcome == "resolved"


@pytest.fixture
def shell_instance(instance):
    """With no Python file, so that set-up makes no virtual environment."""
    git(instance.repo, "rm", "--quiet", "calc.py", "test_calc.py")
    base = commit_files(Path(instance.repo), {"answer": "ok"})
    return replace(
        instance,
        base_commit=base,
        patch="",
        test_patch="",
        fail_to_pass=("it",),
        pass_to_pass=(),
        test_command='echo "$(cat built answer 2>/dev/null | head -c 2) 1 - it"',
    )


@pytest.mark.parametrize(("setup", "is_shared"), [("true", True), ("cat a* > built", False)])
def test_set_up_is_shared_unless_it_builds_from_source(scored, shell_instance, setup, is_shared):
    first = replace(shell_instance, setup_command=setup)
    second = replace(first, base_commit=commit_files(Path(first.repo), {"answer": "no"}))
    assert scored(first, "").outcome == "resolved"
    commands = []

    result = scored(second, "", on_command=lambda result: commands.append(result.command))

    assert result.outcome == "unresolved"
    assert (setup not in commands) is is_shared


def test_a_failed_set_up_is_an_error_with_its_output(scored, shell_instance):
    result = scored(replace(shell_instance, setup_command="echo no index; exit 3"), "")

    assert (result.outcome, result.output) == ("error", "no index\n")
    assert "set-up command failed (exit code 3)" in result.reason


def test_scoring_can_be_cancelled_and_leaves_no_files(scored, instance, tmp_path):
    with pytest.raises(Cancelled):
        scored(instance, "", cancelled=lambda: True)
    assert not (tmp_path / "scratch/exam").exists()


def test_an_exercise_needs_every_test_that_its_example_passes(scored, instance, change, tmp_path):
    (exercise,) = read_suite(write_exercise(tmp_path / "exercise"))
    exercise = replace(exercise, setup_command="", test_command="python -m unittest calc_test")
    skipping = BROKEN + "def subtract(a, b):\n    raise __import__('unittest').SkipTest\n"

    patches = (exercise.patch, change({"calc.py": MENDED}), "", change({"calc.py": skipping}))
    outcomes = [scored(exercise, patch).outcome for patch in patches]

    assert outcomes == ["resolved", "resolved", "unresolved", "unresolved"]
