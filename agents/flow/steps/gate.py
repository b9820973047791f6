"""Asks a person. The task then holds no worker until they decide."""

from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User

from agents.engine.history.entries import set_cursor
from agents.flow.cursor import WROTE_MEANWHILE
from agents.flow.steps.branches import push_url, unpushed_commits, usable_branch
from agents.flow.steps.checks import COMMAND_KINDS, required_commands
from agents.flow.steps.commit import record_stray_commits
from agents.flow.steps.items import current_item, evidence, item_name, plan_items, send_back
from agents.flow.table import StepName
from agents.harness.approvals import approval_of, wait_for
from agents.harness.environment import TaskEnvironment
from agents.harness.objections import objections_to
from agents.harness.step_context import StepContext
from agents.models import Approval, Check, Event

_NO_TEST_COMMAND = "No test suite ran on this change: the repository has no test command."


def gate(step: StepContext, env: TaskEnvironment) -> None:
    cursor, change = step.cursor, step.cursor.change
    checks = evidence(step)
    is_lacking = not checks and Check.Kind.PLANNER_REVIEW not in step.config.switched_off
    if is_lacking or any(c.tree != change.tree or c.outcome == c.Outcome.FAILED for c in checks):
        raise RuntimeError("the evidence does not vouch for the tree that was handed in")
    ran = {check.kind: check.command for check in checks if check.kind in COMMAND_KINDS}
    if ran != required_commands(step, env):
        step.warn("The commands have changed since this was checked, so it is checked anew.")
        step.advance(
            cursor.with_change(checks=[]).at(StepName.QUICK_CHECKS, round=cursor.round + 1)
        )
        return
    record_stray_commits(step, env)
    if objections := objections_to(step, env, change.tree, change.message):
        with step.lease.write():
            step.warn(objections)
            send_back(step, objections)
        return
    is_tested = any(check.kind == Check.Kind.TEST for check in checks)
    untested = "" if is_tested else _NO_TEST_COMMAND
    approval = approval_of(step, env, Approval.Type.COMMIT, change.tree, untested=untested)
    approval.triggers += _published_along(step)
    approval.triggers = _triggers(approval, checks)
    item = current_item(step)
    approval.title = item.title if item else "Update the docs"
    approval.acceptance = item.acceptance if item else ""
    approval.summary, approval.message = change.summary, change.message
    approval.effort = _effort(step)
    approval.author_name, approval.author_email = _identity(step.task.submitter)
    approval.branch, approval.push_url = usable_branch(step), push_url(step)
    approval.digest = approval.expected_digest()

    with step.lease.write() as task:
        if step.has_waiting_notes():
            step.advance(cursor.sent_back(WROTE_MEANWHILE, iterations=0))
        elif not approval.changes:
            message = (
                f"No commit for {item_name(cursor)}: the reviews agree that it needs no change."
            )
            step.log(Event.Kind.INFO, message)
            step.advance(cursor.finish_item(""))
        else:
            if cursor.branch not in ("", approval.branch):
                step.warn(f"{cursor.branch} has other commits now: going on in {approval.branch}.")
            set_cursor(task, replace(cursor, branch=approval.branch))
            wait_for(step, approval)
            approval.checks.set(checks)


def plan_gate(step: StepContext, env: TaskEnvironment) -> None:
    items = plan_items(step)[step.cursor.item :]
    summary = "\n".join(item.as_markdown for item in items)
    with step.lease.write():
        if step.has_waiting_notes():
            step.advance(step.cursor.at(StepName.PLAN, feedback=WROTE_MEANWHILE))
        else:
            plan = Approval(task=step.task, type=Approval.Type.PLAN, title="The plan")
            plan.summary = summary
            wait_for(step, plan)


def _triggers(approval: Approval, checks: list[Check]) -> list[dict[str, str]]:
    """Those of the diff and those of the evidence, with one entry for each type."""
    doubts = [(each["type"], each["reason"]) for each in approval.triggers]
    doubts += [doubt for check in checks for doubt in check.doubts.items()]
    reasons: dict[str, str] = {}
    for kind, reason in doubts:
        reasons[kind] = f"{reasons.get(kind, '')} {reason}".strip()
    return [{"type": kind, "reason": reason} for kind, reason in reasons.items()]


def _published_along(step: StepContext) -> list[dict[str, str]]:
    """The approver consents to a push, so must know all that it publishes."""
    count = unpushed_commits(step)
    reason = f"The push also publishes the checkout's own unpushed commits ({count}), unreviewed."
    return [{"type": "unchecked", "reason": reason}] if count else []


def _effort(step: StepContext) -> dict[str, Any]:
    task = step.task
    committed = task.approvals.exclude(commit="").values_list("effort", flat=True).first()
    before = committed or {"task_tokens": 0, "task_cost_usd": 0.0}
    is_priced = task.cost_usd is not None
    return {
        "model": step.cursor.change.model,
        "attempts": step.cursor.attempts,
        "tokens": task.total_tokens - before["task_tokens"],
        "cost_usd": round(task.priced_usd - before["task_cost_usd"], 6) if is_priced else None,
        "task_tokens": task.total_tokens,
        "task_cost_usd": task.cost_usd,
    }


def _identity(user: User) -> tuple[str, str]:
    return user.get_full_name() or user.username, user.email or f"{user.username}@daedalus.invalid"
