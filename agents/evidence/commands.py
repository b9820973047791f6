"""Lint, build and tests, each beside its baseline; and the item's own verify command."""

from dataclasses import asdict, replace
from typing import Any

from agents.evidence.runs import Trial, results_of
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Check, CommandRun
from agents.rules import evidence
from agents.rules.cursor import Setup


def trial_of_change(run: Run, workbench: Workbench, kind: Check.Kind, command: str) -> Trial:
    cursor, is_test = run.cursor, kind == Check.Kind.TEST
    return Trial(run, workbench, command, cursor.change.tree, cursor.setup, kind.label, is_test)


def before_item(trial: Trial) -> Trial:
    cursor = trial.run.cursor
    return _earlier(trial, cursor.parent, cursor.parent_setup, "before this change")


def check_command(run: Run, workbench: Workbench, kind: Check.Kind, command: str) -> Check:
    trial = trial_of_change(run, workbench, kind, command)
    first = last = trial.decide()
    # A verify command is meant to fail before the change, so that excuses nothing.
    if kind == Check.Kind.VERIFY:
        return record_check(run, kind, command, last)

    excuses = bool(first.exit_code)
    before_task = _earlier(trial, run.task.base_commit, Setup(), "before the task")
    base = results_of(before_task.baseline(excuses=excuses))
    parent = results_of(before_item(trial).baseline(excuses=excuses))
    if trial.runs_tests and evidence.is_worse(results_of(first), parent) and not first.timed_out:
        last = replace(trial, actor=f"{trial.actor}, once more").decide(again=True)

    now = results_of(last)
    if evidence.is_worse(now, parent):
        outcome = Check.Outcome.FAILED
    elif last != first:
        outcome = Check.Outcome.FLAKY
    else:
        outcome = Check.Outcome.FAILED_BEFORE if now.exit_code else Check.Outcome.PASSED
    comparison = evidence.compare(now, parent=parent, base=base, first=results_of(first))
    doubts = {}
    if trial.runs_tests:
        doubts = {
            "untested": evidence.why_untested(now, command),
            "test_weakened": evidence.why_fewer(now, parent),
            "flaky_test": evidence.why_flaky(comparison) if outcome == Check.Outcome.FLAKY else "",
        }
    elif outcome == Check.Outcome.FAILED_BEFORE:
        doubts = {"unchecked": f"The {kind} command fails, as it did before this change."}
    return record_check(
        run,
        kind,
        command,
        last,
        outcome=outcome,
        finding=evidence.describe(now, base, comparison),
        comparison={name: tests for name, tests in asdict(comparison).items() if tests},
        doubts={trigger: reason for trigger, reason in doubts.items() if reason},
    )


def record_check(
    run: Run, kind: Check.Kind, command: str, ran: CommandRun | None, **fields: Any
) -> Check:
    if ran:
        outcome = Check.Outcome.FAILED if ran.exit_code else Check.Outcome.PASSED
        fields = {"exit_code": ran.exit_code, "output": ran.output, "outcome": outcome} | fields
    with run.lease.write() as task:
        check = task.checks.create(
            tree=run.cursor.change.tree, kind=kind, command=command, **fields
        )
        if check.outcome != Check.Outcome.FAILED:
            for reason in check.doubts.values():
                run.warn(reason)
    return check


def _earlier(trial: Trial, commit: str, setup: Setup, when: str) -> Trial:
    tree = trial.workbench.clone.tree_of(commit)
    return replace(trial, tree=tree, setup=setup, actor=f"{trial.actor}, {when}")
