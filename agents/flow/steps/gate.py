"""Asks a person to approve a change or a plan. Waiting for them takes no worker."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

from django.contrib.auth.models import User

from agents.engine.history.entries import set_cursor
from agents.flow.evidence.hunks.asking import ask_for_marks
from agents.flow.outcomes import (
    WROTE_MEANWHILE,
    NothingToDo,
    Outcome,
    Outdated,
    PlanReturned,
    Redirected,
    Stacked,
)
from agents.flow.steps.branches import push_url, unpushed_commits
from agents.flow.steps.checks import COMMAND_KINDS, required_commands
from agents.flow.steps.commit import record_stray_commits
from agents.flow.steps.ended_pull_requests import branch_to_propose
from agents.flow.steps.items import current_item, evidence, plan_items, rework
from agents.flow.steps.quick_route import roles_left_out
from agents.flow.steps.shared_branch import take_in_commits
from agents.flow.steps.stacking import provisional_commit, put_in_stack
from agents.harness.approvals import AwaitsDecision, approval_of
from agents.harness.environment import TaskEnvironment
from agents.harness.linked_parts import missing_parts
from agents.harness.objections import objections_to
from agents.harness.step_context import StepContext
from agents.models import Approval, Check, Event
from agents.text.cleaning import listing

NO_TEST_COMMAND = "No test suite ran on this change: the repository has no test command."


def gate(step: StepContext, env: TaskEnvironment) -> Outcome | AwaitsDecision:
    cursor, change = step.cursor, step.cursor.change
    checks = evidence(step)
    sure_review = Check.Kind.PEER_REVIEW if cursor.is_quick else Check.Kind.PLANNER_REVIEW
    is_lacking = not checks and sure_review not in step.config.switched_off
    if is_lacking or any(c.tree != change.tree or c.outcome == c.Outcome.FAILED for c in checks):
        raise RuntimeError("the evidence does not vouch for the tree that was handed in")
    record_stray_commits(step, env)
    if not cursor.below and (moved := take_in_commits(step, env)):
        return moved
    ran = {check.kind: check.command for check in checks if check.kind in COMMAND_KINDS}
    if ran != required_commands(step, env):
        step.warn("The commands have changed since this was checked, so it is checked anew.")
        return Outdated()
    if (
        not (cursor.below or cursor.is_merge)
        and len({*map(env.clone.tree_of, (cursor.parent, cursor.approved_commit))}) > 1
    ):
        raise RuntimeError("the change was not checked on the files of the last approved commit")
    if objections := objections_to(step, env, change.tree, change.message):
        step.final_transaction()
        step.warn(objections)
        return rework(step, objections)
    is_tested = any(check.kind == Check.Kind.TEST for check in checks)
    untested = "" if is_tested else NO_TEST_COMMAND
    approval = approval_of(step, env, Approval.Type.COMMIT, change.tree, untested=untested)
    branch, why_new = branch_to_propose(step, env, change.tree)
    approval.triggers += [{"type": "unchecked", "reason": why_new}] if why_new else []
    approval.triggers += _published_along(step, url := push_url(step)) + missing_parts(step)
    approval.triggers = all_triggers(approval, checks)
    item = current_item(step)
    approval.item = cursor.item
    approval.title = item.title if item else "Update the docs"
    approval.acceptance = item.acceptance if item else ""
    approval.summary, approval.message = change.summary, change.message
    if cursor.conflicts:  # One without markers may leave no trace in the diff.
        approval.summary += f"\n\nGit could not merge {listing(cursor.conflicts)} by itself."
    approval.effort, approval.proof_images = _effort(step), change.proof_images
    approval.author_name, approval.author_email = _identity(step.task.submitter)
    approval.branch, approval.push_url = branch, url
    approval.left_out = roles_left_out(step, checks)
    approval.digest = approval.expected_digest()
    approval.marking = ask_for_marks(step, env, approval)
    makes_commit = bool(approval.changes) or cursor.is_merge
    joins_stack = makes_commit and (cursor.has_stack or _works_ahead(step))
    provisional = joins_stack and (change.provisional_commit or provisional_commit(step, env))

    task = step.final_transaction()
    # A message is for the work at the top, and not for a change that only passes here again.
    is_passing_again = cursor.above and (cursor.shelved_tree or change.approval or cursor.is_merge)
    if step.has_waiting_notes() and not is_passing_again:
        return Redirected(WROTE_MEANWHILE)
    if not makes_commit:
        message = f"No commit for {cursor.item_name}: the reviews agree that it needs no change."
        step.log(Event.Kind.INFO, message)
        return NothingToDo()
    if cursor.branch not in ("", approval.branch):
        step.warn(why_new or f"{cursor.branch} has other commits now: going on in {branch}.")
    step.cursor = replace(cursor, branch=approval.branch)
    if not provisional:
        set_cursor(task, step.cursor)
        return AwaitsDecision(approval, checks)
    stored = put_in_stack(step, task, approval, checks)
    step.cursor = step.cursor.with_change(approval=stored, provisional_commit=provisional)
    return Stacked(checkpoint="" if cursor.shelved_tree else f"After finishing {cursor.item_name}")


def _works_ahead(step: StepContext) -> bool:
    repository = step.task.repository
    return repository.work_ahead and not repository.policy.approves_automatically


def plan_gate(step: StepContext, env: TaskEnvironment) -> Outcome | AwaitsDecision:
    items = plan_items(step)[step.cursor.item :]
    summary = "\n".join(item.as_markdown for item in items)
    step.final_transaction()
    if step.has_waiting_notes():
        return PlanReturned(WROTE_MEANWHILE)
    return AwaitsDecision(
        Approval(task=step.task, type=Approval.Type.PLAN, title="The plan", summary=summary)
    )


def all_triggers(approval: Approval, checks: list[Check]) -> list[dict[str, str]]:
    """The triggers of the diff and of the evidence, with one entry for each type."""
    doubts = [(each["type"], each["reason"]) for each in approval.triggers]
    doubts += [doubt for check in checks for doubt in check.doubts.items()]
    reasons: dict[str, str] = {}
    for kind, reason in doubts:
        reasons[kind] = f"{reasons.get(kind, '')} {reason}".strip()
    return [{"type": kind, "reason": reason} for kind, reason in reasons.items()]


def _published_along(step: StepContext, url: str) -> list[dict[str, str]]:
    """A trigger if the push would also publish other commits, which the approver must know."""
    count = unpushed_commits(step) + step.cursor.unpublished if url else 0
    reason = f"The push also publishes the checkout's own unpushed commits ({count}), unreviewed."
    return [{"type": "unchecked", "reason": reason}] if count else []


def _effort(step: StepContext) -> dict[str, Any]:
    """What was spent since any change last came here, added to this item's earlier rounds."""
    task, cursor = step.task, step.cursor
    rounds = task.approvals.filter(type=Approval.Type.COMMIT)
    own = rounds.filter(item=cursor.item, commit="").values_list("effort", flat=True).first()
    if own and cursor.shelved_tree:
        return own  # Nobody has worked on it since.
    nothing = {"tokens": 0, "cost_usd": 0.0, "task_tokens": 0, "task_cost_usd": 0.0}
    own = own or nothing
    last = max([nothing, *rounds.values_list("effort", flat=True)], key=itemgetter("task_tokens"))
    cost = None
    if task.cost_usd is not None:
        cost = round(own["cost_usd"] + task.priced_usd - last["task_cost_usd"], 6)
    return {
        "model": cursor.change.model,
        **({"program": cursor.change.program} if cursor.change.program else {}),
        "attempts": cursor.attempts,
        "tokens": own["tokens"] + task.total_tokens - last["task_tokens"],
        "cost_usd": cost,
        "task_tokens": task.total_tokens,
        "task_cost_usd": task.cost_usd,
    }


def _identity(user: User) -> tuple[str, str]:
    return user.get_full_name() or user.username, user.email or f"{user.username}@daedalus.invalid"
