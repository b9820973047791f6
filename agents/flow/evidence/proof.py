"""Fail before, pass after: the change's tests, run on the code from before it."""

from collections.abc import Callable
from dataclasses import replace

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries, overlay
from agents.flow.evidence.commands import (
    NOT_FOUND,
    before_item,
    command_on_change,
    misses_new_tests,
    record_check,
)
from agents.flow.evidence.runs import CommandOnTree, results_of
from agents.flow.evidence.side_runs import may_run_aside, run_aside
from agents.flow.evidence.verdicts import judge_proof
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Check


def check_proof(step: StepContext, env: TaskEnvironment, command: str) -> Check:
    """Check that the new tests fail on the old code. This never blocks: a refactoring's do not."""
    kind = Check.Kind.PROOF
    entries, tests = _changed(step, env)
    on_tree = command_on_change(step, env, Check.Kind.TEST, command)
    tested = on_tree.baseline(excuses=True)  # The run that has just decided.
    parent = before_item(on_tree).baseline(excuses=False)
    has_new_tests = any(not entry.is_deleted for entry in tests)

    if has_new_tests and len(tests) == len(entries):
        return _no_proof(step, "Only tests changed, so there is no old code to try them on.")
    old_code = _on_old_code(on_tree, tests).baseline(excuses=True) if tests else parent
    before, now = results_of(parent), results_of(tested)
    proof = judge_proof(results_of(old_code), parent=before, now=now, new=has_new_tests)
    if not proof.holds and misses_new_tests(on_tree, now, before):
        return _no_proof(step, f"There are new tests, but {NOT_FOUND}.")
    return record_check(
        step,
        kind,
        command if has_new_tests else "",
        old_code if has_new_tests else None,
        outcome=Check.Outcome.PASSED if proof.holds else Check.Outcome.INCONCLUSIVE,
        finding=proof.finding,
        comparison={"red_without_the_change": proof.tests} if proof.tests else {},
    )


def begin_proof(
    step: StepContext, env: TaskEnvironment, command: str, is_unwanted: Callable[[], bool]
) -> None:
    """Make the run that `check_proof` will need, while the change's own is under way."""
    entries, tests = _changed(step, env)
    if 0 < len(tests) < len(entries) and may_run_aside(env):
        on_tree = command_on_change(step, env, Check.Kind.TEST, command)
        run_aside(_on_old_code(on_tree, tests), is_unwanted)


def _changed(
    step: StepContext, env: TaskEnvironment
) -> tuple[list[ChangedEntry], list[ChangedEntry]]:
    """All changed files, and those that are tests."""
    entries = changed_entries(env.clone, step.cursor.parent, step.cursor.change.tree)
    return entries, [entry for entry in entries if is_test_file(entry.path)]


def _on_old_code(on_tree: CommandOnTree, tests: list[ChangedEntry]) -> CommandOnTree:
    """The old code gets the new dependencies, or a missing test library would count as proof."""
    mixed = overlay(on_tree.env.clone, on_tree.step.cursor.parent, tests)
    return replace(on_tree, tree=mixed, actor=Check.Kind.PROOF.label)


def _no_proof(step: StepContext, finding: str) -> Check:
    outcome = Check.Outcome.INCONCLUSIVE
    return record_check(step, Check.Kind.PROOF, "", None, outcome=outcome, finding=finding)
