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
from research.suites.exams import Exam, Sitting, open_exam
from research.suites.grading import MISSING, look_up, objection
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
    """`repository` is what `make_repository` made. Raises Cancelled; any fault is an error.

    With `doubts_the_suite`, a patch is unresolved only where the reference patch is resolved.
    """
    places = (scratch.resolve() / "exam", cache.resolve())
    surroundings = Surroundings(*places, cancelled, on_command, hidden, before_control)
    try:
        with open_exam(instance, repository, surroundings) as exam:
            scored = _judge(instance, exam, exam.solution(patch))
            if doubts_the_suite and scored.outcome == "unresolved":
                return _unresolvable(instance, exam) or scored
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


def _judge(instance: Instance, exam: Exam, solution: str) -> Score:
    sitting = exam.sit(solution)
    if not (sitting.result.timed_out or _needs_control(instance, sitting)):
        return _graded(instance, sitting)

    control = sitting if exam.is_reference(solution) else exam.control
    if control and control.result.timed_out:
        return _too_slow(control)
    if sitting.result.timed_out:
        return _graded(instance, sitting, f"The tests were {ending(sitting.result)}.")
    if control and _names_none(instance, control) and not _exit_code_decides(instance, control):
        who = "" if control is sitting else ", even with the reference patch"
        reason = (
            f"`{exam.command}` ran none of its tests{who} ({ending(control.result)}): "
            "check its setup_command, test_command, image and test names."
        )
        return Score("error", reason, control.result.output)
    if control and control.is_recorded and not sitting.is_recorded:
        reason = f"The test runner reported no test ({ending(sitting.result)})."
        return _graded(instance, replace(sitting, report=Report()), reason, control)
    if not control and sitting.result.exit_code == _NO_SUCH_COMMAND:
        reason = f"`{exam.command}` was not found: check its setup_command and test_command."
        return Score("error", reason, sitting.result.output)
    return _graded(instance, sitting, control=control)


def _needs_control(instance: Instance, sitting: Sitting) -> bool:
    """Whether only a run of the reference patch can say what this run means."""
    return (
        _names_none(instance, sitting)  # The solution may be broken, or the sandbox.
        or (sitting.ran_python and not sitting.is_recorded)  # The solution may have printed it.
        or (not instance.fail_to_pass and sitting.result.exit_code == 0)  # Which tests count?
    )


def _unresolvable(instance: Instance, exam: Exam) -> Score | None:
    """As when a test needs the network, or a package that set-up does not install."""
    if not (control := exam.control):
        return None
    if control.result.timed_out:
        return _too_slow(control)
    if not (finding := _graded(instance, control).reason):
        return None
    reason = f"Even its reference patch fails here: mend the row or its set-up. {finding}"
    return Score("error", reason, control.result.output)


def _too_slow(control: Sitting) -> Score:
    reason = (
        f"With the reference patch, its tests were {ending(control.result)}: "
        "raise TEST_TIMEOUT_SECONDS, or give a test_command that runs fewer."
    )
    return Score("error", reason, control.result.output)


def _names_none(instance: Instance, sitting: Sitting) -> bool:
    listed = [*instance.fail_to_pass, *instance.pass_to_pass] or sitting.report.statuses
    return {*look_up(listed, sitting.report).values()} <= {MISSING}


def _exit_code_decides(instance: Instance, control: Sitting) -> bool:
    """For an exercise whose runner names no test."""
    return not instance.fail_to_pass and control.result.exit_code == 0


def _graded(
    instance: Instance, sitting: Sitting, reason: str = "", control: Sitting | None = None
) -> Score:
    report, whole = sitting.report, (control or sitting).report
    required = instance.fail_to_pass or sorted(whole.statuses.keys() - whole.having("skipped"))
    fail_to_pass, pass_to_pass = look_up(required, report), look_up(instance.pass_to_pass, report)
    reason = reason or objection(fail_to_pass, pass_to_pass)
    if not reason and not instance.fail_to_pass and sitting.result.exit_code:
        reason = f"The tests failed ({ending(sitting.result)})."
    if reason and sitting.set_aside:
        reason += f" Its changes to {', '.join(sitting.set_aside[:5])} were left out."
    details = (storable(reason), sitting.result.output, fail_to_pass, pass_to_pass)
    return Score("unresolved" if reason else "resolved", *details)
