"""Putting a tree before a person."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from django.utils import timezone

from agents.adapters.workspace.diffs import diff_between
from agents.adapters.workspace.overlays import ChangedEntry, overlay
from agents.engine.history.lifecycle import advance, proceed, set_phase
from agents.flow.outcomes import Approved, PlanApproved
from agents.flow.stack import can_take_merge
from agents.flow.table import Phase
from agents.flow.triggers.detection import find_triggers
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval, Check, Event, Task

AUTOMATIC = "(automatic)"  # No user can have this name.


@dataclass(frozen=True)
class AwaitsDecision:
    """What a gate returns: the unsaved approval to put before a person, and its evidence."""

    approval: Approval
    checks: Sequence[Check] = ()


class NeedsApproval(Exception):
    """Ends the step. Once a person has decided, the step runs on from where it was."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval.title)
        self.approval = approval


def approval_of(
    step: StepContext,
    env: TaskEnvironment,
    kind: Approval.Type,
    tree: str,
    *,
    untested: str = "",
    only: Sequence[ChangedEntry] = (),
) -> Approval:
    """An unsaved approval, with the tree's diff from the parent commit and what is risky in it.

    A merge's diff is from git's own result. With `only`, the diff shows just those entries.
    """
    cursor = step.cursor
    # A set-up's tree is made from the last approved commit, whatever waits in between.
    is_stacked = kind == Approval.Type.COMMIT and cursor.below
    parent = cursor.parent if is_stacked else cursor.approved_commit
    merged = cursor.merged if kind == Approval.Type.COMMIT else ""
    shown = overlay(env.clone, parent, only) if only else tree
    diff = diff_between(env.clone, cursor.parent if merged else parent, shown)
    return Approval(
        task=step.task,
        type=kind,
        changes=[asdict(file) for file in diff.files],
        diff=step.clean(diff.text),
        triggers=find_triggers(diff.files, diff.text, untested=untested, secrets=step.secrets),
        parent=parent,
        merged=merged,
        tree=tree,
    )


def wait_for(step: StepContext, approval: Approval) -> None:
    """End the step with a pending approval. The task holds no worker until a person decides."""
    with step.lease.finish() as task:
        if task.repository.policy.approves_automatically and not approval.push_url:
            _approve_automatically(step, task, approval)
            return
        approval.save()
        step.log(Event.Kind.APPROVAL, f"Approval needed: {approval.title}\n{approval.destination}")
        if task.cursor.has_stack or (task.wants_update and can_take_merge(task.cursor)):
            proceed(task)  # A decision on the stack, or a wish to update, may have come meanwhile.
        else:
            set_phase(task, Phase.WAITING_FOR_APPROVAL)


def _approve_automatically(step: StepContext, task: Task, approval: Approval) -> None:
    """Writes no audit entry, since `daedalus verify` takes one for a person's decision."""
    approval.state, approval.decided_at = Approval.State.APPROVED, timezone.now()
    approval.decider_name = AUTOMATIC
    approval.save()
    told = f"Approved automatically: {approval.title}\nThis is an evaluation's throw-away clone."
    step.log(Event.Kind.INFO, told)
    if approval.type == Approval.Type.COMMIT:
        advance(task, Approved(approval.pk, approval.message))
    elif approval.type == Approval.Type.PLAN:
        advance(task, PlanApproved())
    else:
        proceed(task)
