"""Building on the commits that people put on a task's branch, at origin or in the checkout."""

from contextlib import suppress
from dataclasses import replace

from agents.adapters.workspace.ancestry import Tips, commits_between, holds
from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.overlays import changed_entries
from agents.engine.history.lifecycle import blocking_approvals, void_approvals
from agents.flow.cursor import Cursor
from agents.flow.evidence.hook_runs import judges_changes
from agents.flow.outcomes import Restack
from agents.flow.steps.branches import push_url, target_of
from agents.flow.steps.consent import consent_request, consent_to, named_commits
from agents.flow.steps.restack import shelve_later_work
from agents.harness.environment import TaskEnvironment
from agents.harness.linked_parts import fetch_parts
from agents.harness.manifest_changes import changed_manifests, trusted_setup
from agents.harness.step_context import StepContext
from agents.models import Approval, Event
from agents.queries.shared_branches import commits_of_others


def branch_tips(step: StepContext, env: TaskEnvironment) -> Tips:
    target, listed = target_of(step), {}
    if push_url(step):
        with suppress(GitFailed):  # If origin cannot be reached now, the push will say so.
            listed = target.origin.branches(target.path)
    return Tips(env.clone, target, listed)


def tip_of_others(step: StepContext, tips: Tips, cursor: Cursor) -> str:
    """The tip of the commits that people have put on the last approved one. Empty if none.

    A rewritten branch has none. Nor has one that holds later commits of ours, as after a rewind.
    """
    found = ours = cursor.approved_commit
    if not cursor.branch:
        return ""
    for tip in (tips.in_checkout(cursor.branch), tips.at_origin(cursor.branch)):
        if tip not in ("", found, *cursor.outdated_tips) and holds(tips.clone, tip, found):
            found = tip
    if found == ours:
        return ""
    commits = commits_between(tips.clone, ours, found)
    is_declined = consent_to(step, tips.clone.tree_of(found)) == Approval.State.CHANGES_REQUESTED
    is_theirs = commits_of_others(step.task.repository, commits) == commits
    return found if is_theirs and not is_declined else ""


def take_in_commits(step: StepContext, env: TaskEnvironment) -> Restack | None:
    """Make people's new commits the parent of all uncommitted work. For the lowest change only."""
    tips = branch_tips(step, env)
    if not (tip := tip_of_others(step, tips, step.cursor)):
        return None
    ours, branch = step.cursor.approved_commit, step.cursor.branch
    named = step.clean(named_commits(commits_between(env.clone, ours, tip)))
    _require_consent(step, env, tip)
    shelve_later_work(step, env)  # While its files are still read by the former attributes.
    cursor, parts = step.cursor, fetch_parts(step, env.clone, tip)
    setup = trusted_setup(step, env, tip)
    step.cursor = replace(
        cursor,
        shelved_tree=cursor.shelved_tree or cursor.change.tree,
        setup=setup if cursor.setup == cursor.parent_setup else cursor.setup,
        parent_setup=setup,
        outdated_tips=[*cursor.outdated_tips, ours],
        unpublished=cursor.unpublished + tips.unpublished(branch, tip, ours),
    )
    task = step.final_transaction()
    task.context = step.task.context | parts
    void_approvals(task.approvals.all())  # Also if the trees stay: nobody has seen these commits.
    step.log(Event.Kind.COMMIT, f"Building on what people have committed to {branch}:\n{named}")
    return Restack(tip)


def _require_consent(step: StepContext, env: TaskEnvironment, tip: str) -> None:
    """Nobody approved these commits here, so by themselves they decide no check and no install."""
    ours, branch = step.cursor.approved_commit, step.cursor.branch
    entries = [e for e in changed_entries(env.clone, ours, tip) if judges_changes(env.clone, e)]
    if step.task.repository.approve_setup:
        entries += changed_manifests(step, env, step.cursor.parent_setup, ours, tip)
    if not entries or consent_to(step, env.clone.tree_of(tip)) == Approval.State.APPROVED:
        return
    if_declined = "Request changes to go on without them, in a new branch."
    request = consent_request(step, env, tip, entries, branch=branch, if_declined=if_declined)
    with step.lease.write() as task:
        void_approvals(blocking_approvals(task))  # The work above asks again if it still has to.
    raise request
