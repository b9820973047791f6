"""The only code that makes commits. No agent runs here, and it can be run twice."""

from collections.abc import Iterator
from contextlib import contextmanager

from agents.evidence.commit_message import recheck_edited_message
from agents.harness.objections import objections_to
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.journal.events import record_event
from agents.journal.locks import locked_task
from agents.models import Approval, Event
from agents.rules.flow import StepName
from agents.rules.text import headline
from agents.steps.branches import acceptable_tips, target_of
from agents.steps.items import item_name
from agents.workspace.clone import Person
from agents.workspace.overlays import changed_entries
from agents.workspace.target import BranchMoved


def commit(run: Run, workbench: Workbench) -> None:
    cursor = run.cursor
    approval = decided_approval(run)
    if not approval or not _covers_the_change(approval, run):
        run.advance(cursor.at(StepName.GATE))
        return
    made = _make_commit(workbench, approval)
    # A secret may have become known since the gate.
    objections = objections_to(run, workbench, approval.tree, approval.message)
    if objections and not target_of(run).has_landed(made, approval.branch):
        with run.lease.write():
            run.warn(f"The approved change was not committed.\n{objections}")
            run.advance(cursor.at(StepName.GATE))
        return
    checks = recheck_edited_message(run, workbench)
    if checks and not target_of(run).has_landed(made, approval.branch):
        run.advance(cursor.with_change(checks=checks).at(StepName.GATE))
        return
    run.lease.require_held()
    try:
        target_of(run).land(
            workbench.clone.changes, made, approval.branch, previous=acceptable_tips(run)
        )
    except BranchMoved:
        # The approval names its branch, so another branch needs another approval.
        run.advance(cursor.at(StepName.GATE))
        return

    _record_commit(approval, made)
    label = f"After commit {made[:12]} of {item_name(cursor)}"
    with _with_files_for(made, approval, workbench):
        run.advance(cursor.at(StepName.PUSH, parent=made), checkpoint=label)


@contextmanager
def _with_files_for(made: str, approval: Approval, workbench: Workbench) -> Iterator[None]:
    """If the commit changes the attributes, the workspace follows them from now on."""
    clone = workbench.clone
    is_changing = any(
        e.is_attributes for e in changed_entries(clone, approval.parent, approval.tree)
    )
    if not is_changing:
        yield
        return
    with workbench.changing_files():
        workbench.workspace.convert_for(made)
        with workbench.saving_files():
            yield


def record_stray_commits(run: Run, workbench: Workbench) -> None:
    """Those that landed just before a crash, in a step that a person then rewound."""
    approved = run.task.approvals.filter(type=Approval.Type.COMMIT, state=Approval.State.APPROVED)
    for approval in approved.filter(commit="").defer("diff"):
        made = _make_commit(workbench, approval)
        if target_of(run).has_landed(made, approval.branch):
            run.lease.require_held()
            _record_commit(approval, made)


def _make_commit(workbench: Workbench, approval: Approval) -> str:
    assert approval.decided_at
    message = approval.signed_message
    author = Person(approval.author_name, approval.author_email)
    clone = workbench.clone
    return clone.commit(approval.tree, approval.parent, message, author, approval.decided_at)


def _record_commit(approval: Approval, made: str) -> None:
    # Not under the lease: the commit exists, even if a person has just stopped the task.
    with locked_task(approval.gated_task.pk) as task:
        if Approval.objects.filter(pk=approval.pk, commit="").update(commit=made):
            told = f"Committed {made[:12]} to {approval.branch}: {headline(approval.message)}"
            record_event(task, Event.Kind.COMMIT, told)


def decided_approval(run: Run) -> Approval | None:
    """None in a fork, to which its source's approvals do not pass."""
    return run.task.approvals.filter(pk=run.cursor.change.approval or 0).defer("diff").first()


def _covers_the_change(approval: Approval, run: Run) -> bool:
    cursor = run.cursor
    return (
        approval.state == Approval.State.APPROVED
        and approval.digest == approval.expected_digest()
        and (approval.branch, approval.parent, approval.tree)
        == (cursor.branch, cursor.parent, cursor.change.tree)
    )
