"""Decides whether a patch resolves an instance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from agents.adapters.sandbox import CommandResult
from agents.adapters.sandbox.sandbox import never
from agents.faults import Fault
from agents.harness.tools.commands import ending
from agents.text.cleaning import storable
from research.suites.grading import MISSING, look_up, objection
from research.suites.hidden_tests import HiddenTestRun, HiddenTests, open_hidden_tests
from research.suites.instances import Instance
from research.suites.reports import Report
from research.suites.sandboxes import SetupFailed, Surroundings
from research.suites.trees import DoesNotApply

_NO_SUCH_COMMAND = 127


@dataclass(frozen=True)
class Score:
    outcome: Literal["resolved", "unresolved", "error"]
    reason: str = ""  # Empty if it is resolved.
    output: str = ""
    # Each test's status: passed, xfailed, skipped, failed or missing.
    fail_to_pass: dict[str, str] = field(default_factory=dict)
    pass_to_pass: dict[str, str] = field(default_factory=dict)


def score(
    instance: Instance,
    patch: bytes | str,
    repository: Path,
    *,
    scratch: Path,
    cache: Path,
    hidden: Sequence[str] = (),
    doubts_the_suite: bool = False,
    cancelled: Callable[[], bool] = never,
    on_command: Callable[[CommandResult], None] | None = None,
    before_control: Callable[[], None] | None = None,
) -> Score:
    """Score a patch on a repository from `make_repository`. A fault gives the outcome "error".

    With `doubts_the_suite`, a patch is unresolved only where the reference patch is resolved.
    """
    places = (scratch.resolve() / "exam", cache.resolve())
    surroundings = Surroundings(*places, cancelled, on_command, hidden, before_control)
    try:
        with open_hidden_tests(instance, repository, surroundings) as hidden_tests:
            scored = _judge(instance, hidden_tests, hidden_tests.solution(patch))
            if doubts_the_suite and scored.outcome == "unresolved":
                return _unresolvable(instance, hidden_tests) or scored
            return scored
    except DoesNotApply as refusal:
        return Score("unresolved", storable(f"The patch does not apply ({refusal})."))
    except SetupFailed as failure:
        return Score("error", str(failure), failure.output)
    except Fault as fault:
        return Score("error", storable(str(fault)))
    except OSError as error:
        reason = f"Its files cannot be written ({error}): check the free space and permissions."
        return Score("error", storable(reason))


def _judge(instance: Instance, hidden_tests: HiddenTests, solution: str) -> Score:
    test_run = hidden_tests.run(solution)
    if not (test_run.result.timed_out or _needs_control(instance, test_run)):
        return _graded(instance, test_run)

    control = test_run if hidden_tests.is_reference(solution) else hidden_tests.control
    if control and control.result.timed_out:
        return _too_slow(control)
    if test_run.result.timed_out:
        return _graded(instance, test_run, f"The tests were {ending(test_run.result)}.")
    if control and _names_none(instance, control) and not _exit_code_decides(instance, control):
        who = "" if control is test_run else ", even with the reference patch"
        reason = (
            f"`{hidden_tests.command}` ran none of its tests{who} ({ending(control.result)}): "
            "check its setup_command, test_command, image and test names."
        )
        return Score("error", reason, control.result.output)
    if control and control.is_recorded and not test_run.is_recorded:
        reason = f"The test runner reported no test ({ending(test_run.result)})."
        return _graded(instance, replace(test_run, report=Report()), reason, control)
    if not control and test_run.result.exit_code == _NO_SUCH_COMMAND:
        reason = (
            f"`{hidden_tests.command}` was not found: check its setup_command and test_command."
        )
        return Score("error", reason, test_run.result.output)
    return _graded(instance, test_run, control=control)


def _needs_control(instance: Instance, test_run: HiddenTestRun) -> bool:
    """Whether only a run of the reference patch can say what this run means."""
    return (
        _names_none(instance, test_run)  # The solution may be broken, or the sandbox.
        or (test_run.ran_python and not test_run.is_recorded)  # The solution may have printed it.
        or (not instance.fail_to_pass and test_run.result.exit_code == 0)  # Which tests count?
    )


def _unresolvable(instance: Instance, hidden_tests: HiddenTests) -> Score | None:
    """A score if even the reference patch fails here, as when a test needs the network."""
    if not (control := hidden_tests.control):
        return None
    if control.result.timed_out:
        return _too_slow(control)
    if not (finding := _graded(instance, control).reason):
        return None
    reason = f"Even its reference patch fails here: mend the row or its set-up. {finding}"
    return Score("error", reason, control.result.output)


def _too_slow(control: HiddenTestRun) -> Score:
    reason = (
        f"With the reference patch, its tests were {ending(control.result)}: "
        "raise TEST_TIMEOUT_SECONDS, or give a test_command that runs fewer."
    )
    return Score("error", reason, control.result.output)


def _names_none(instance: Instance, test_run: HiddenTestRun) -> bool:
    listed = [*instance.fail_to_pass, *instance.pass_to_pass] or test_run.report.statuses
    return {*look_up(listed, test_run.report).values()} <= {MISSING}


def _exit_code_decides(instance: Instance, control: HiddenTestRun) -> bool:
    """Whether the exit code is the verdict, as for an exercise whose runner names no test."""
    return not instance.fail_to_pass and control.result.exit_code == 0


def _graded(
    instance: Instance,
    test_run: HiddenTestRun,
    reason: str = "",
    control: HiddenTestRun | None = None,
) -> Score:
    report, whole = test_run.report, (control or test_run).report
    required = instance.fail_to_pass or sorted(whole.statuses.keys() - whole.having("skipped"))
    fail_to_pass, pass_to_pass = look_up(required, report), look_up(instance.pass_to_pass, report)
    reason = reason or objection(fail_to_pass, pass_to_pass)
    if not reason and not instance.fail_to_pass and test_run.result.exit_code:
        reason = f"The tests failed ({ending(test_run.result)})."
    if reason and test_run.set_aside:
        reason += f" Its changes to {', '.join(test_run.set_aside[:5])} were left out."
    details = (storable(reason), test_run.result.output, fail_to_pass, pass_to_pass)
    return Score("unresolved" if reason else "resolved", *details)
