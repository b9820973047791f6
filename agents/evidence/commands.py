"""Lint, build and tests, each beside its baseline; and the item's own verify command."""

from dataclasses import asdict, replace
from typing import Any

from agents.context.passed_over import PassedOver
from agents.evidence.runs import Trial, results_of
from agents.evidence.skips import skipping_test_files
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Check, CommandRun
from agents.rules import evidence
from agents.rules.cursor import Setup
from agents.rules.evidence import Comparison
from agents.rules.patches import FilePatch, parse_patch
from agents.rules.results import Results
from agents.rules.stale_builds import why_stale
from agents.rules.text import headline
from agents.rules.triggers import listing
from agents.rules.weakened_tests import adds_tests, renames_tests, weakened_tests
from agents.workspace.diffs import DiffTooLarge, diff_between
from agents.workspace.overlays import changed_entries

NOT_FOUND = "the test command ran no more than before: it skips them, or does not find them"


def trial_of_change(run: Run, workbench: Workbench, kind: Check.Kind, command: str) -> Trial:
    cursor, is_test = run.cursor, kind == Check.Kind.TEST
    return Trial(run, workbench, command, cursor.change.tree, cursor.setup, kind.label, is_test)


def before_item(trial: Trial) -> Trial:
    cursor = trial.run.cursor
    return _earlier(trial, cursor.parent, cursor.parent_setup, "before this change")


def check_command(run: Run, workbench: Workbench, kind: Check.Kind, command: str) -> Check:
    trial = trial_of_change(run, workbench, kind, command)
    ran = trial.decide()
    # A verify command is meant to fail before the change, so that excuses nothing.
    if kind == Check.Kind.VERIFY:
        return record_check(run, kind, command, ran)

    excuses = bool(ran.exit_code)
    before_task = _earlier(trial, run.task.base_commit, Setup(), "before the task")
    base = _as_renamed(trial, before_task.baseline(excuses=excuses), run.task.base_commit)
    parent = _as_renamed(trial, before_item(trial).baseline(excuses=excuses), run.cursor.parent)
    if trial.runs_tests:
        return _check_tests(trial, ran, base, parent)
    now = results_of(ran)
    outcome = _outcome(now, parent)
    excused = outcome == Check.Outcome.FAILED_BEFORE
    new = evidence.new_complaints(now, parent) if parent.exit_code else []
    return record_check(
        run,
        kind,
        command,
        ran,
        outcome=outcome,
        finding=evidence.describe(now, base, Comparison()),
        comparison={"new_complaints": new} if new else {},
        doubts={"unchecked": f"The {kind} command fails, as it did before."} if excused else {},
    )


def _check_tests(trial: Trial, ran: CommandRun, base: Results, parent: Results) -> Check:
    run = trial.run
    if not ran.timed_out:
        if _outcome(results_of(ran), parent) == Check.Outcome.FAILED_BEFORE:
            twice = before_item(trial).twice()
            parent = evidence.steadily(*(_as_renamed(trial, r, run.cursor.parent) for r in twice))
        if evidence.is_worse(results_of(ran), parent):
            ran = replace(trial, actor=f"{trial.actor}, once more").decide(again=True)

    now = results_of(ran)
    tries = [results_of(each) for each in trial.runs() if not each.timed_out]
    first = next((each for each in tries if evidence.is_worse(each, parent)), now)
    outcome = _outcome(now, parent)
    if outcome != Check.Outcome.FAILED and first != now:
        outcome = Check.Outcome.FLAKY
    comparison = evidence.compare(now, parent=parent, base=base, first=first)
    patches = _patches(trial, run.task.base_commit) if comparison.fixed else []
    if weakened_tests(patches) or renames_tests(patches):
        comparison = evidence.doubting_fixes(comparison)

    untested = evidence.why_untested(now, trial.command)
    if not untested and misses_new_tests(trial, now, parent):
        untested = f"The change adds tests, but {NOT_FOUND}."
    not_run = [evidence.why_unrun(now), _why_skipped(trial, now), _why_passed_over(trial)]
    doubts = {
        "untested": " ".join(filter(None, [untested, *not_run])),
        "unchecked": " ".join(
            filter(
                None,
                [
                    evidence.why_not_the_same(now, parent),
                    evidence.why_not_green(now),
                    _why_stale(trial, now),
                ],
            )
        ),
        "test_weakened": evidence.why_fewer(now, parent),
        "flaky_test": evidence.why_flaky(comparison) if outcome == Check.Outcome.FLAKY else "",
    }
    return record_check(
        run,
        Check.Kind.TEST,
        trial.command,
        ran,
        outcome=outcome,
        finding=evidence.describe(now, base, comparison),
        comparison={name: tests for name, tests in asdict(comparison).items() if tests},
        doubts={trigger: reason for trigger, reason in doubts.items() if reason},
    )


def _why_skipped(trial: Trial, now: Results) -> str:
    if not now.skipped_count:
        return ""
    files = skipping_test_files(trial.workbench.clone, trial.run.cursor.parent, trial.tree)
    named = [trial.run.clean(f"{path} ({headline(line)})") for path, line in files.items()]
    return f"Tests were skipped, probably those in {listing(named)}." if named else ""


def _why_passed_over(trial: Trial) -> str:
    """What a person's own test command covers is not known."""
    run = trial.run
    projects = [PassedOver(**each) for each in run.task.context.get("passed_over", ())]
    if not projects or "test" in run.config.commands:
        return ""
    changed = changed_entries(trial.workbench.clone, run.cursor.parent, trial.tree)
    concerned = [each for each in projects if any(each.concerns(entry.path) for entry in changed)]
    return run.clean(" ".join(each.reason for each in concerned))


def _why_stale(trial: Trial, now: Results) -> str:
    if not now.not_rebuilt:
        return ""
    built_from = trial.setup.source or trial.run.task.base_commit
    changed = changed_entries(trial.workbench.clone, built_from, trial.tree)
    return why_stale(now.not_rebuilt, [trial.run.clean(entry.path) for entry in changed])


def _as_renamed(trial: Trial, earlier: CommandRun, commit: str) -> Results:
    """The results of a run on `commit`, in the names that the files have in the trial's tree."""
    patches = _patches(trial, commit) if earlier.exit_code else []
    renames = {file.old_path: file.path for file in patches if file.old_path}
    return evidence.after_renames(results_of(earlier), renames)


def misses_new_tests(trial: Trial, now: Results, parent: Results) -> bool:
    cursor = trial.run.cursor
    return evidence.ran_no_more(now, parent) and adds_tests(_patches(trial, cursor.parent))


def _outcome(now: Results, parent: Results) -> Check.Outcome:
    if evidence.is_worse(now, parent):
        return Check.Outcome.FAILED
    return Check.Outcome.FAILED_BEFORE if now.exit_code else Check.Outcome.PASSED


def _patches(trial: Trial, since: str) -> list[FilePatch]:
    try:
        return parse_patch(diff_between(trial.workbench.clone, since, trial.tree).text)
    except DiffTooLarge:
        return []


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
