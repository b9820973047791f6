"""The only code that makes commits. No agent runs here, and it can be run twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.conf import settings

from agents.adapters.workspace.clone import Person
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.signing import Signer, load_signer, signing_key
from agents.adapters.workspace.target import BranchMoved
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.flow.evidence.commit_message import recheck_edited_message
from agents.flow.evidence.hook_runs import judges_changes
from agents.flow.outcomes import Done, Outcome, Outdated
from agents.flow.stack import with_outdated_above
from agents.flow.steps.branches import acceptable_tips, target_of
from agents.flow.steps.restack import shelve_later_work
from agents.flow.steps.shared_branch import branch_tips, tip_of_others
from agents.harness.environment import TaskEnvironment
from agents.harness.objections import objections_to
from agents.harness.step_context import StepContext
from agents.models import Approval, Event
from agents.text.cleaning import headline


def commit(step: StepContext, env: TaskEnvironment) -> Outcome:
    cursor = step.cursor
    approval = decided_approval(step)
    if not approval or not _covers_the_change(approval, step):
        return Outdated()
    has_new_parent = tip_of_others(step, branch_tips(step, env), cursor)
    if has_new_parent and not _landed_commit(step, env, approval):
        return Outdated()  # The gate takes in people's commits.
    # A secret may have become known since the gate.
    objections = objections_to(step, env, approval.tree, approval.message)
    if objections and not _landed_commit(step, env, approval):
        step.final_transaction()
        step.warn(f"The approved change was not committed.\n{objections}")
        return Outdated()
    checks = recheck_edited_message(step, env)
    if checks and not _landed_commit(step, env, approval):
        step.cursor = cursor.with_change(checks=checks)
        return Outdated()
    made = _commit_to_land(step, env, approval)
    step.lease.require_held()
    try:
        target_of(step).land(
            env.clone.changes, made, approval.branch, previous=acceptable_tips(step)
        )
    except BranchMoved:
        # The approval names its branch, so another branch needs another approval.
        return Outdated()

    _record_commit(approval, made)
    entries = changed_entries(env.clone, approval.parent, approval.tree)
    if cursor.above and any(judges_changes(env.clone, entry) for entry in entries):
        shelve_later_work(step, env)  # While its files are still read by the former attributes.
        step.cursor = with_outdated_above(step.cursor)
    elif any(entry.is_attributes for entry in entries):
        step.final_transaction(_with_files_for(made, env))
    step.cursor = replace(step.cursor, approved_commit=made)
    return Done(checkpoint=f"After commit {made[:12]} of {cursor.item_name}")


@contextmanager
def _with_files_for(made: str, env: TaskEnvironment) -> Iterator[None]:
    """The workspace follows the commit's attributes from now on."""
    with env.changing_files():
        env.workspace.convert_for(made)
        with env.saving_files():
            yield


def record_stray_commits(step: StepContext, env: TaskEnvironment) -> None:
    """Record commits that landed just before a crash, if their step was then rewound."""
    approved = step.task.approvals.filter(type=Approval.Type.COMMIT, state=Approval.State.APPROVED)
    for approval in approved.filter(commit="").defer("diff"):
        if made := _landed_commit(step, env, approval):
            step.lease.require_held()
            _record_commit(approval, made)


def _commit_to_land(step: StepContext, env: TaskEnvironment, approval: Approval) -> str:
    """The approval's commit, which is signed if there is a key. A retry gives the same one."""
    environment = settings.READ_ENVIRONMENT()
    # A signature vouches for a person's approval, and an evaluation has none.
    signs = signing_key(environment) and not step.task.repository.policy.approves_automatically
    if not (signs or approval.signed_commit):
        return _make_commit(env, approval)
    if earlier := _landed_commit(step, env, approval) or approval.signed_commit:
        return earlier
    signed = _make_commit(env, approval, load_signer(environment))
    with step.lease.write() as task:
        task.approvals.filter(pk=approval.pk).update(signed_commit=signed)
    return signed


def _landed_commit(step: StepContext, env: TaskEnvironment, approval: Approval) -> str:
    """The commit that an earlier try put on the branch, with or without a key. Empty if none."""
    candidates = filter(None, [approval.signed_commit, _make_commit(env, approval)])
    return next((c for c in candidates if target_of(step).has_landed(c, approval.branch)), "")


def _make_commit(env: TaskEnvironment, approval: Approval, signer: Signer | None = None) -> str:
    assert approval.decided_at
    message = approval.signed_message
    author = Person(approval.author_name, approval.author_email)
    return env.clone.commit(
        approval.tree,
        approval.parent,
        message,
        author,
        approval.decided_at,
        merged=approval.merged,
        signer=signer,
    )


def _record_commit(approval: Approval, made: str) -> None:
    # Not under the lease: the commit exists, even if a person has just stopped the task.
    with locked_task(approval.gated_task.pk) as task:
        if Approval.objects.filter(pk=approval.pk, commit="").update(commit=made):
            told = f"Committed {made[:12]} to {approval.branch}: {headline(approval.message)}"
            record_event(task, Event.Kind.COMMIT, told)
            if approval.merged:
                task.base_state = {}


def decided_approval(step: StepContext) -> Approval | None:
    """The approval that the cursor names. None in a fork, which inherits no approvals."""
    return step.task.approvals.filter(pk=step.cursor.change.approval or 0).defer("diff").first()


def _covers_the_change(approval: Approval, step: StepContext) -> bool:
    cursor = step.cursor
    return (
        approval.state == Approval.State.APPROVED
        and approval.digest == approval.expected_digest()
        and (approval.branch, approval.parent, approval.merged, approval.tree)
        == (cursor.branch, cursor.approved_commit, cursor.merged, cursor.change.tree)
    )
