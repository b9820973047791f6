"""Runs the repository's own commands on exactly the tree that was handed in."""

import threading
from collections.abc import Callable
from functools import partial

from agents.flow.evidence.commands import check_command
from agents.flow.evidence.hooks import check_hooks
from agents.flow.evidence.proof import begin_proof, check_proof
from agents.flow.evidence.surroundings import needed_build
from agents.flow.outcomes import Done, Outcome
from agents.flow.steps.branches import push_url
from agents.flow.steps.items import current_item, rework
from agents.harness.at_once import at_once
from agents.harness.environment import TaskEnvironment
from agents.harness.manifest_changes import notice_first_tests, settle_manifests
from agents.harness.prompts import render
from agents.harness.recipe import mistake_in
from agents.harness.step_context import StepContext
from agents.models import Check

COMMAND_KINDS = (Check.Kind.LINT, Check.Kind.BUILD, Check.Kind.VERIFY, Check.Kind.TEST)


def required_commands(step: StepContext, env: TaskEnvironment) -> dict[Check.Kind, str]:
    item = current_item(step)
    verify = item.verify if item else ""
    commands = {
        kind: verify if kind == Check.Kind.VERIFY else env.command(kind) for kind in COMMAND_KINDS
    }
    required = {kind: command for kind, command in commands.items() if command}
    if Check.Kind.BUILD in required:  # It stays even if empty, to record what was left out.
        required[Check.Kind.BUILD] = needed_build(step, env)[0]
    return required


def quick_checks(step: StepContext, env: TaskEnvironment) -> Outcome:
    """Run all commands but the tests. They precede the reviews, so no model reads broken code."""
    mistake = mistake_in(step, step.cursor.change.tree)
    if mistake not in ("", mistake_in(step, step.cursor.parent)):
        return rework(step, step.clean(mistake))
    settled = settle_manifests(step, env, step.cursor.change.tree, handed_in=True)
    if not settled.installed:
        return rework(step, settled.notice)
    notice_first_tests(step, env)
    commands = required_commands(step, env)
    commands.pop(Check.Kind.TEST, None)
    checks = [check_command(step, env, kind, command) for kind, command in commands.items()]
    checks += check_hooks(step, env, pushes=lambda: bool(push_url(step)))
    if failed := [check for check in checks if check.outcome == Check.Outcome.FAILED]:
        return rework(step, render("failed_checks", checks=failed))
    step.cursor = step.cursor.with_checks(*(check.pk for check in checks))
    return Done()


def run_tests(step: StepContext, env: TaskEnvironment) -> list[Check]:
    """The test run and, if it holds, the proof, whose run begins beside it."""
    command, needs_no_proof = env.command("test"), threading.Event()
    if step.cursor.documenting or step.cursor.is_merge:
        return [check_command(step, env, Check.Kind.TEST, command)]

    def decide() -> Check:
        has_run = False
        try:
            check = check_command(step, env, Check.Kind.TEST, command)
            has_run = check.outcome not in (Check.Outcome.FAILED, Check.Outcome.INCONCLUSIVE)
            return check
        finally:
            if not has_run:
                needs_no_proof.set()

    prove = partial(begin_proof, step, env, command, needs_no_proof.is_set)
    jobs: list[Callable[[], Check | None]] = [decide, prove]
    check, _ = at_once(jobs)
    assert check
    return [check] if needs_no_proof.is_set() else [check, check_proof(step, env, command)]
