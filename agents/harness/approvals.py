"""Putting a tree before a person."""

from dataclasses import asdict

from django.utils import timezone

from agents.adapters.workspace.diffs import diff_between
from agents.engine.history.entries import append_transition
from agents.engine.history.lifecycle import proceed, set_phase
from agents.flow.table import Phase, StepName
from agents.flow.triggers.detection import find_triggers
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval, Event, Task

AUTOMATIC = "(automatic)"  # No user can have this name.


class NeedsApproval(Exception):
    """Ends the step. Once a person has decided, the step runs on from where it was."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval.title)
        self.approval = approval


def approval_of(
    step: StepContext, env: TaskEnvironment, kind: Approval.Type, tree: str, *, untested: str = ""
) -> Approval:
    """Unsaved, with the tree's diff from the parent commit and what is risky in it."""
    diff = diff_between(env.clone, step.cursor.parent, tree)
    return Approval(
        task=step.task,
        type=kind,
        changes=[asdict(file) for file in diff.files],
        diff=step.clean(diff.text),
        triggers=find_triggers(diff.files, diff.text, untested=untested, secrets=step.secrets),
        parent=step.cursor.parent,
        tree=tree,
    )


def wait_for(step: StepContext, approval: Approval) -> None:
    """The task then holds no worker until a person decides."""
    with step.lease.finish() as task:
        if task.repository.is_throwaway and not approval.push_url:
            _approve_automatically(step, task, approval)
            return
        approval.save()
        step.log(Event.Kind.APPROVAL, f"Approval needed: {approval.title}\n{approval.destination}")
        set_phase(task, Phase.WAITING_FOR_APPROVAL)


def _approve_automatically(step: StepContext, task: Task, approval: Approval) -> None:
    """It stays out of the audit trail, by which `daedalus verify` knows a person's decision."""
    approval.state, approval.decided_at = Approval.State.APPROVED, timezone.now()
    approval.decider_name = AUTOMATIC
    approval.save()
    told = f"Approved automatically: {approval.title}\nThis is an evaluation's throw-away clone."
    step.log(Event.Kind.INFO, told)
    if approval.type == Approval.Type.COMMIT:
        append_transition(task, task.cursor.with_change(approval=approval.pk).at(StepName.COMMIT))
    elif approval.type == Approval.Type.PLAN:
        append_transition(task, task.cursor.begin_item())
    proceed(task)
