"""Checks a change with its item's verify command, and with lint, build and tests."""

from dataclasses import asdict, replace
from typing import Any

from agents.adapters.context.passed_over import PassedOver
from agents.adapters.sandbox.stale_builds import why_stale
from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.patches import FilePatch, parse_patch
from agents.flow.cursor import Setup
from agents.flow.evidence import verdicts
from agents.flow.evidence.baseline import obstacle_in, require_trusted_baseline
from agents.flow.evidence.results import Results
from agents.flow.evidence.runs import CommandOnTree, results_of
from agents.flow.evidence.skips import skipping_test_files
from agents.flow.evidence.surroundings import needed_build, why_unlike_ci, why_untested
from agents.flow.evidence.verdicts import Comparison
from agents.flow.triggers.weakened_tests import adds_tests, renames_tests, weakened_tests
from agents.harness.environment import TaskEnvironment
from agents.harness.recipe import own_commands
from agents.harness.step_context import StepContext
from agents.models import Check, CommandRun
from agents.text.cleaning import headline, listing

NOT_FOUND = "the test command ran no more than before: it skips them, or does not find them"


def command_on_change(
    step: StepContext, env: TaskEnvironment, kind: Check.Kind, command: str
) -> CommandOnTree:
    cursor, is_test = step.cursor, kind == Check.Kind.TEST
    return CommandOnTree(step, env, command, cursor.change.tree, cursor.setup, kind.label, is_test)


def before_item(on_tree: CommandOnTree) -> CommandOnTree:
    cursor = on_tree.step.cursor
    if not cursor.is_merge:
        return _earlier(on_tree, cursor.parent, cursor.parent_setup, "before this change")
    # Git's own merge excuses nothing. A failure is old only if one of the two sides has it.
    ours = _earlier(on_tree, cursor.approved_commit, cursor.parent_setup, "before the update")
    theirs = _earlier(on_tree, cursor.merged, cursor.setup, "on the base")
    return theirs if theirs.baseline(excuses=False).exit_code else ours


def check_command(step: StepContext, env: TaskEnvironment, kind: Check.Kind, command: str) -> Check:
    left_out = needed_build(step, env)[1] if kind == Check.Kind.BUILD else ""
    if not command:
        outcome = Check.Outcome.INCONCLUSIVE
        return record_check(step, kind, "", None, outcome=outcome, finding=left_out)
    on_tree = command_on_change(step, env, kind, command)
    ran = on_tree.decide()
    if kind in (Check.Kind.VERIFY, Check.Kind.TEST) and _still_cannot_run(step, env, ran):
        return record_check(
            step,
            kind,
            command,
            ran,
            outcome=Check.Outcome.INCONCLUSIVE,
            finding="It cannot run here.",
            doubts={"untested": why_untested(step, tests_run=False)} if on_tree.runs_tests else {},
        )
    # A verify command is meant to fail before the change, so that excuses nothing.
    if kind == Check.Kind.VERIFY:
        return record_check(step, kind, command, ran)

    excuses = bool(ran.exit_code)
    if not (excuses or on_tree.runs_tests):  # A green lint or build has nothing to be compared.
        return record_check(step, kind, command, ran, finding=left_out)
    before_task = _earlier(on_tree, step.task.base_commit, Setup(), "before the task")
    base = _as_renamed(on_tree, before_task.baseline(excuses=excuses), step.task.base_commit)
    parent = _as_renamed(
        on_tree, before_item(on_tree).baseline(excuses=excuses), step.cursor.parent
    )
    if on_tree.runs_tests:
        return _check_tests(on_tree, ran, base, parent)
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
        finding=f"{verdicts.describe(now, base, Comparison())} {left_out}".strip(),
        comparison={"new_complaints": new} if new else {},
        doubts={"unchecked": f"The {kind} command fails, as it did before."} if excused else {},
    )


def _still_cannot_run(step: StepContext, env: TaskEnvironment, ran: CommandRun) -> bool:
    """Whether the run failed for want of what a person chose to go on without."""
    if not obstacle_in(step, ran):
        return False
    require_trusted_baseline(step, env)
    if not step.task.context.get("untested"):
        return False
    tests = command_on_change(step, env, Check.Kind.TEST, env.command("test"))
    return not tests.command or bool(obstacle_in(step, before_item(tests).baseline(excuses=False)))


def _check_tests(on_tree: CommandOnTree, ran: CommandRun, base: Results, parent: Results) -> Check:
    step = on_tree.step
    if not ran.timed_out:
        if _outcome(results_of(ran), parent) == Check.Outcome.FAILED_BEFORE:
            twice = before_item(on_tree).twice()
            parent = verdicts.common_failures(
                *(_as_renamed(on_tree, r, step.cursor.parent) for r in twice)
            )
        if verdicts.is_worse(results_of(ran), parent):
            ran = replace(on_tree, actor=f"{on_tree.actor}, once more").decide(again=True)

    now = results_of(ran)
    tries = [results_of(each) for each in on_tree.runs() if not each.timed_out]
    first = next((each for each in tries if verdicts.is_worse(each, parent)), now)
    outcome = _outcome(now, parent)
    if outcome != Check.Outcome.FAILED and first != now:
        outcome = Check.Outcome.FLAKY
    comparison = verdicts.compare(now, parent=parent, base=base, first=first)
    patches = _patches(on_tree, step.task.base_commit) if comparison.fixed else []
    if weakened_tests(patches) or renames_tests(patches):
        comparison = verdicts.doubting_fixes(comparison)

    untested = verdicts.why_untested(now, on_tree.command)
    if not untested and misses_new_tests(on_tree, now, parent):
        untested = f"The change adds tests, but {NOT_FOUND}."
    untested = f"{untested} {why_untested(step, tests_run=not now.exit_code)}".strip()
    not_run = [verdicts.why_unrun(now), _why_skipped(on_tree, now), _why_passed_over(on_tree)]
    doubts = {
        "untested": " ".join(filter(None, [untested, *not_run])),
        "unchecked": " ".join(
            filter(
                None,
                [
                    verdicts.why_not_the_same(now, parent),
                    verdicts.why_not_green(now),
                    _why_stale(on_tree, now),
                    why_unlike_ci(step, on_tree.env),
                ],
            )
        ),
        # The base may have removed tests of its own.
        "test_weakened": "" if step.cursor.is_merge else verdicts.why_fewer(now, parent),
        "flaky_test": verdicts.why_flaky(comparison) if outcome == Check.Outcome.FLAKY else "",
    }
    return record_check(
        step,
        Check.Kind.TEST,
        on_tree.command,
        ran,
        outcome=outcome,
        finding=verdicts.describe(now, base, comparison),
        comparison={name: tests for name, tests in asdict(comparison).items() if tests},
        doubts={trigger: reason for trigger, reason in doubts.items() if reason},
    )


def _why_skipped(on_tree: CommandOnTree, now: Results) -> str:
    if not now.skipped_count:
        return ""
    files = skipping_test_files(on_tree.env.clone, on_tree.step.cursor.parent, on_tree.tree)
    named = [on_tree.step.clean(f"{path} ({headline(line)})") for path, line in files.items()]
    return f"Tests were skipped, probably those in {listing(named)}." if named else ""


def _why_passed_over(on_tree: CommandOnTree) -> str:
    """Why the detected test command may miss changed files. A person's own is not judged."""
    step = on_tree.step
    projects = [PassedOver(**each) for each in step.task.context.get("passed_over", ())]
    if not projects or "test" in own_commands(step):
        return ""
    changed = changed_entries(on_tree.env.clone, step.cursor.parent, on_tree.tree)
    concerned = [each for each in projects if any(each.concerns(entry.path) for entry in changed)]
    return step.clean(" ".join(each.reason for each in concerned))


def _why_stale(on_tree: CommandOnTree, now: Results) -> str:
    if not now.not_rebuilt:
        return ""
    built_from = on_tree.setup.source or on_tree.step.task.base_commit
    changed = changed_entries(on_tree.env.clone, built_from, on_tree.tree)
    return why_stale(now.not_rebuilt, [on_tree.step.clean(entry.path) for entry in changed])


def _as_renamed(on_tree: CommandOnTree, earlier: CommandRun, commit: str) -> Results:
    """The results of a run on `commit`, with files named as they are in the checked tree."""
    patches = _patches(on_tree, commit) if earlier.exit_code else []
    renames = {file.old_path: file.path for file in patches if file.old_path}
    return verdicts.after_renames(results_of(earlier), renames)


def misses_new_tests(on_tree: CommandOnTree, now: Results, parent: Results) -> bool:
    cursor = on_tree.step.cursor
    return verdicts.ran_no_more(now, parent) and adds_tests(_patches(on_tree, cursor.parent))


def _outcome(now: Results, parent: Results) -> Check.Outcome:
    if verdicts.is_worse(now, parent):
        return Check.Outcome.FAILED
    return Check.Outcome.FAILED_BEFORE if now.exit_code else Check.Outcome.PASSED


def _patches(on_tree: CommandOnTree, since: str) -> list[FilePatch]:
    try:
        return parse_patch(diff_between(on_tree.env.clone, since, on_tree.tree).text)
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


def _earlier(on_tree: CommandOnTree, commit: str, setup: Setup, when: str) -> CommandOnTree:
    tree = on_tree.env.clone.tree_of(commit)
    return replace(on_tree, tree=tree, setup=setup, actor=f"{on_tree.actor}, {when}")
