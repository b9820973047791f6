"""The repository's own commands, on exactly the tree that was handed in."""

from agents.evidence.commands import check_command
from agents.evidence.hooks import check_hooks
from agents.evidence.proof import check_proof
from agents.harness.manifest_changes import notice_first_tests, settle_manifests
from agents.harness.prompts import render
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Check
from agents.rules.flow import StepName
from agents.steps.branches import push_url
from agents.steps.items import current_item, item_name, send_back

COMMAND_KINDS = (Check.Kind.LINT, Check.Kind.BUILD, Check.Kind.VERIFY, Check.Kind.TEST)


def required_commands(run: Run, workbench: Workbench) -> dict[Check.Kind, str]:
    item = current_item(run)
    verify = item.verify if item else ""
    commands = {
        kind: verify if kind == Check.Kind.VERIFY else workbench.command(kind)
        for kind in COMMAND_KINDS
    }
    return {kind: command for kind, command in commands.items() if command}


def quick_checks(run: Run, workbench: Workbench) -> None:
    """Before the reviews, so that no model is paid to review what does not run."""
    settled = settle_manifests(run, workbench, run.cursor.change.tree, handed_in=True)
    if not settled.installed:
        send_back(run, settled.notice)
        return
    notice_first_tests(run, workbench)
    commands = required_commands(run, workbench)
    commands.pop(Check.Kind.TEST, None)
    checks = [check_command(run, workbench, kind, command) for kind, command in commands.items()]
    checks += check_hooks(run, workbench, pushes=lambda: bool(push_url(run)))
    if failed := [check for check in checks if check.outcome == Check.Outcome.FAILED]:
        send_back(run, render("failed_checks", checks=failed))
        return
    review = StepName.PLANNER_REVIEW if run.cursor.documenting else StepName.PEER_REVIEW
    run.advance(run.cursor.with_checks(*(check.pk for check in checks)).at(review))


def run_tests(run: Run, workbench: Workbench) -> None:
    cursor = run.cursor
    checkpoint = f"After testing {item_name(cursor)}"
    if command := workbench.command("test"):
        check = check_command(run, workbench, Check.Kind.TEST, command)
        if check.outcome == Check.Outcome.FAILED:
            send_back(run, render("failed_checks", checks=[check]), checkpoint=checkpoint)
            return
        cursor = cursor.with_checks(check.pk)
        if not cursor.documenting:
            cursor = cursor.with_checks(check_proof(run, workbench, command).pk)
    else:
        run.warn("This repository has no test command, so no test was run.")
    next_step = StepName.GATE if cursor.documenting else StepName.TESTER_REVIEW
    run.advance(cursor.at(next_step), checkpoint=checkpoint)
