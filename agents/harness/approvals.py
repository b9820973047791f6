"""Putting a tree before a person."""

from dataclasses import asdict

from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.journal.lifecycle import set_phase
from agents.models import Approval, Event
from agents.rules.flow import Phase
from agents.rules.triggers import find_triggers
from agents.workspace.diffs import diff_between


class NeedsApproval(Exception):
    """Ends the step. Once a person has decided, the step runs on from where it was."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval.title)
        self.approval = approval


def approval_of(
    run: Run, workbench: Workbench, kind: Approval.Type, tree: str, *, untested: str = ""
) -> Approval:
    """Unsaved, with the tree's diff from the parent commit and what is risky in it."""
    diff = diff_between(workbench.clone, run.cursor.parent, tree)
    return Approval(
        task=run.task,
        type=kind,
        changes=[asdict(file) for file in diff.files],
        diff=run.clean(diff.text),
        triggers=find_triggers(diff.files, diff.text, untested=untested, secrets=run.secrets),
        parent=run.cursor.parent,
        tree=tree,
    )


def wait_for(run: Run, approval: Approval) -> None:
    """The task then holds no worker until a person decides."""
    with run.lease.finish() as task:
        approval.save()
        run.log(Event.Kind.APPROVAL, f"Approval needed: {approval.title}\n{approval.destination}")
        set_phase(task, Phase.WAITING_FOR_APPROVAL)
