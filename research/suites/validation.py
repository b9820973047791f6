"""Finds, by running them, which of a commit's tests fail before it and pass after it."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agents.adapters.sandbox import SandboxFault
from agents.faults import Fault
from agents.harness.tools.commands import ending
from agents.text.cleaning import headline
from research.suites.candidates import Dropped
from research.suites.checkout import make_repository
from research.suites.grading import MISSING, look_up
from research.suites.hidden_tests import HiddenTests, open_hidden_tests
from research.suites.instances import Instance
from research.suites.reports import Report
from research.suites.sandboxes import SetupFailed, Surroundings
from research.suites.sources import places_of

_NAMES_ERROR = re.compile(r"(?i)(?:error|exception|caused by|cause): ")


def validated(
    instance: Instance, scratch: Path, cache: Path, cancelled: Callable[[], bool]
) -> Instance:
    """The instance with its test lists and commands. Raises Dropped, or SandboxFault."""
    try:
        make_repository(instance, scratch / "repository", cache)
        surroundings = Surroundings(
            scratch / "exam", cache, cancelled, None, places_of(instance.repo)
        )
        with open_hidden_tests(instance, scratch / "repository", surroundings) as hidden_tests:
            fail_to_pass, pass_to_pass = _test_lists(hidden_tests)
            return replace(
                instance,
                fail_to_pass=fail_to_pass,
                pass_to_pass=pass_to_pass,
                setup_command=hidden_tests.sandbox.setup_command,
                test_command=hidden_tests.command,
            )
    except SandboxFault:
        raise  # The next commit would fare no better.
    except SetupFailed as failure:
        raise Dropped("its set-up fails", cause_in(failure.output)) from failure
    except Fault as fault:
        raise Dropped("cannot be tried", str(fault)) from fault


def _test_lists(hidden_tests: HiddenTests) -> tuple[tuple[str, ...], tuple[str, ...]]:
    unchanged = hidden_tests.solution("")
    passing = sorted(
        _report(hidden_tests, hidden_tests.reference, needs_a_pass=True).having("passed")
    )
    before = look_up(passing, _report(hidden_tests, unchanged))
    # A test is missing before when its file cannot even be imported or compiled.
    fixed = [test for test in passing if before[test] in ("failed", MISSING)]
    if not fixed:
        raise Dropped("no test fails before it and passes after")

    after_again = look_up(passing, _report(hidden_tests, hidden_tests.reference))
    before_again = look_up(passing, _report(hidden_tests, unchanged))
    flaky = {
        test
        for test in passing
        if after_again[test] != "passed" or before_again[test] != before[test]
    }
    # A name that differs from run to run only costs its own test.
    if unsteady := [test for test in fixed if test in flaky and after_again[test] != MISSING]:
        raise Dropped("its tests are flaky", unsteady[0])
    if not (fail_to_pass := tuple(test for test in fixed if test not in flaky)):
        raise Dropped("its tests are flaky", fixed[0])
    return fail_to_pass, tuple(
        test for test in passing if before[test] == "passed" and test not in flaky
    )


def _report(hidden_tests: HiddenTests, solution: str, *, needs_a_pass: bool = False) -> Report:
    test_run = hidden_tests.run(solution)
    if test_run.result.timed_out:
        raise Dropped("its tests do not end", ending(test_run.result))
    if needs_a_pass and not test_run.report.having("passed"):
        raise Dropped("no test is seen to pass after it", cause_in(test_run.result.output))
    return test_run.report


def cause_in(output: str) -> str:
    """The last line that names an error, since tools often end with a hint or a count."""
    lines = output.strip().splitlines() or [""]
    cause = next(filter(_NAMES_ERROR.search, reversed(lines)), lines[-1])
    return headline(cause.removeprefix("E ").strip("= "), 160)
