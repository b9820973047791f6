"""Lint, build and tests, each beside its baseline; and the item's own verify command."""

from dataclasses import asdict, replace
from typing import Any

from agents.adapters.context.passed_over import PassedOver
from agents.adapters.sandbox.stale_builds import why_stale
from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.patches import FilePatch, parse_patch
from agents.flow.cursor import Setup
from agents.flow.evidence import verdicts
from agents.flow.evidence.results import Results
from agents.flow.evidence.runs import CommandOnTree, results_of
from agents.flow.evidence.skips import skipping_test_files
from agents.flow.evidence.verdicts import Comparison
from agents.flow.triggers.weakened_tests import adds_tests, renames_tests, weakened_tests
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Check, CommandRun
from agents.text.cleaning import headline, listing

NOT_FOUND = "the test command ran no more than before: it skips them, or does not find them"


def trial_of_change(
    step: StepContext, env: TaskEnvironment, kind: Check.Kind, command: str
) -> CommandOnTree:
    cursor, is_test = step.cursor, kind == Check.Kind.TEST
    return CommandOnTree(step, env, command, cursor.change.tree, cursor.setup, kind.label, is_test)


def before_item(trial: CommandOnTree) -> CommandOnTree:
    cursor = trial.step.cursor
    return _earlier(trial, cursor.parent, cursor.parent_setup, "before this change")


def check_command(step: StepContext, env: TaskEnvironment, kind: Check.Kind, command: str) -> Check:
    trial = trial_of_change(step, env, kind, command)
    ran = trial.decide()
    # A verify command is meant to fail before the change, so that excuses nothing.
    if kind == Check.Kind.VERIFY:
        return record_check(step, kind, command, ran)

    excuses = bool(ran.exit_code)
    before_task = _earlier(trial, step.task.base_commit, Setup(), "before the task")
    base = _as_renamed(trial, before_task.baseline(excuses=excuses), step.task.base_commit)
    parent = _as_renamed(trial, before_item(trial).baseline(excuses=excuses), step.cursor.parent)
    if trial.runs_tests:
        return _check_tests(trial, ran, base, parent)
    now = results_of(ran)
    outcome = _outcome(now, parent)
    excused = outcome == Check.Outcome.FAILED_BEFORE
    new = verdicts.new_complaints(now, parent) if parent.exit_code else []
    return record_check(
        step,
        kind,
        command,
        ran,
        outcome=outcome,
        finding=verdicts.describe(now, base, Comparison()),
        comparison={"new_complaints": new} if new else {},
        doubts={"unchecked": f"The {kind} command fails, as it did before."} if excused else {},
    )


def _check_tests(trial: CommandOnTree, ran: CommandRun, base: Results, parent: Results) -> Check:
    step = trial.step
    if not ran.timed_out:
        if _outcome(results_of(ran), parent) == Check.Outcome.FAILED_BEFORE:
            twice = before_item(trial).twice()
            parent = verdicts.steadily(*(_as_renamed(trial, r, step.cursor.parent) for r in twice))
        if verdicts.is_worse(results_of(ran), parent):
            ran = replace(trial, actor=f"{trial.actor}, once more").decide(again=True)

    now = results_of(ran)
    tries = [results_of(each) for each in trial.runs() if not each.timed_out]
    first = next((each for each in tries if verdicts.is_worse(each, parent)), now)
    outcome = _outcome(now, parent)
    if outcome != Check.Outcome.FAILED and first != now:
        outcome = Check.Outcome.FLAKY
    comparison = verdicts.compare(now, parent=parent, base=base, first=first)
    patches = _patches(trial, step.task.base_commit) if comparison.fixed else []
    if weakened_tests(patches) or renames_tests(patches):
        comparison = verdicts.doubting_fixes(comparison)

    untested = verdicts.why_untested(now, trial.command)
    if not untested and misses_new_tests(trial, now, parent):
        untested = f"The change adds tests, but {NOT_FOUND}."
    not_run = [verdicts.why_unrun(now), _why_skipped(trial, now), _why_passed_over(trial)]
    doubts = {
        "untested": " ".join(filter(None, [untested, *not_run])),
        "unchecked": " ".join(
            filter(
                None,
                [
                    verdicts.why_not_the_same(now, parent),
                    verdicts.why_not_green(now),
                    _why_stale(trial, now),
                ],
            )
        ),
        "test_weakened": verdicts.why_fewer(now, parent),
        "flaky_test": verdicts.why_flaky(comparison) if outcome == Check.Outcome.FLAKY else "",
    }
    return record_check(
        step,
        Check.Kind.TEST,
        trial.command,
        ran,
        outcome=outcome,
        finding=verdicts.describe(now, base, comparison),
        comparison={name: tests for name, tests in asdict(comparison).items() if tests},
        doubts={trigger: reason for trigger, reason in doubts.items() if reason},
    )


def _why_skipped(trial: CommandOnTree, now: Results) -> str:
    if not now.skipped_count:
        return ""
    files = skipping_test_files(trial.env.clone, trial.step.cursor.parent, trial.tree)
    named = [trial.step.clean(f"{path} ({headline(line)})") for path, line in files.items()]
    return f"Tests were skipped, probably those in {listing(named)}." if named else ""


def _why_passed_over(trial: CommandOnTree) -> str:
    """What a person's own test command covers is not known."""
    step = trial.step
    projects = [PassedOver(**each) for each in step.task.context.get("passed_over", ())]
    if not projects or "test" in step.config.commands:
        return ""
    changed = changed_entries(trial.env.clone, step.cursor.parent, trial.tree)
    concerned = [each for each in projects if any(each.concerns(entry.path) for entry in changed)]
    return step.clean(" ".join(each.reason for each in concerned))


def _why_stale(trial: CommandOnTree, now: Results) -> str:
    if not now.not_rebuilt:
        return ""
    built_from = trial.setup.source or trial.step.task.base_commit
    changed = changed_entries(trial.env.clone, built_from, trial.tree)
    return why_stale(now.not_rebuilt, [trial.step.clean(entry.path) for entry in changed])


def _as_renamed(trial: CommandOnTree, earlier: CommandRun, commit: str) -> Results:
    """The results of a run on `commit`, in the names that the files have in the trial's tree."""
    patches = _patches(trial, commit) if earlier.exit_code else []
    renames = {file.old_path: file.path for file in patches if file.old_path}
    return verdicts.after_renames(results_of(earlier), renames)


def misses_new_tests(trial: CommandOnTree, now: Results, parent: Results) -> bool:
    cursor = trial.step.cursor
    return verdicts.ran_no_more(now, parent) and adds_tests(_patches(trial, cursor.parent))


def _outcome(now: Results, parent: Results) -> Check.Outcome:
    if verdicts.is_worse(now, parent):
        return Check.Outcome.FAILED
    return Check.Outcome.FAILED_BEFORE if now.exit_code else Check.Outcome.PASSED


def _patches(trial: CommandOnTree, since: str) -> list[FilePatch]:
    try:
        return parse_patch(diff_between(trial.env.clone, since, trial.tree).text)
    except DiffTooLarge:
        return []


def record_check(
    step: StepContext, kind: Check.Kind, command: str, ran: CommandRun | None, **fields: Any
) -> Check:
    if ran:
        outcome = Check.Outcome.FAILED if ran.exit_code else Check.Outcome.PASSED
        fields = {"exit_code": ran.exit_code, "output": ran.output, "outcome": outcome} | fields
    with step.lease.write() as task:
        check = task.checks.create(
            tree=step.cursor.change.tree, kind=kind, command=command, **fields
        )
        if check.outcome != Check.Outcome.FAILED:
            for reason in check.doubts.values():
                step.warn(reason)
    return check


def _earlier(trial: CommandOnTree, commit: str, setup: Setup, when: str) -> CommandOnTree:
    tree = trial.env.clone.tree_of(commit)
    return replace(trial, tree=tree, setup=setup, actor=f"{trial.actor}, {when}")
