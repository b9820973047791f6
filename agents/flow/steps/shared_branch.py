"""Building on the commits that people put on a task's branch, at origin or in the checkout."""

from contextlib import suppress
from dataclasses import replace

from agents.adapters.workspace.ancestry import LoggedCommit, Tips, commits_between, holds
from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.overlays import changed_entries
from agents.engine.history.lifecycle import blocking_approvals, void_approvals
from agents.flow.cursor import Cursor
from agents.flow.evidence.hook_runs import judges_changes
from agents.flow.outcomes import Restack
from agents.flow.steps.branches import push_url, target_of
from agents.flow.steps.restack import shelve_later_work
from agents.harness.approvals import NeedsApproval, approval_of
from agents.harness.environment import TaskEnvironment
from agents.harness.linked_parts import fetch_parts
from agents.harness.manifest_changes import changed_manifests, trusted_setup
from agents.harness.step_context import StepContext
from agents.models import Approval, Event
from agents.queries.shared_branches import commits_of_others
from agents.text.cleaning import headline, listing

_NAMED_COMMITS = 20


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
    is_declined = _consent(step, tips.clone.tree_of(found)) == Approval.State.CHANGES_REQUESTED
    is_theirs = commits_of_others(step.task.repository, commits) == commits
    return found if is_theirs and not is_declined else ""


def take_in_commits(step: StepContext, env: TaskEnvironment) -> Restack | None:
    """Make people's new commits the parent of all uncommitted work. For the lowest change only."""
    tips = branch_tips(step, env)
    if not (tip := tip_of_others(step, tips, step.cursor)):
        return None
    ours, branch = step.cursor.approved_commit, step.cursor.branch
    named = step.clean(_named(commits_between(env.clone, ours, tip)))
    _require_consent(step, env, tip, named)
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
    step.final_transaction().context = step.task.context | parts
    step.log(Event.Kind.COMMIT, f"Building on what people have committed to {branch}:\n{named}")
    return Restack(tip)


def _named(commits: list[LoggedCommit]) -> str:
    last = commits[-_NAMED_COMMITS:]
    lines = [f"- {each.id[:12]} by {each.author}: {headline(each.subject)}" for each in last]
    earlier = [f"- {len(commits) - len(last)} earlier commits"] if last != commits else []
    return "\n".join(earlier + lines)


def _consent(step: StepContext, tree: str) -> str | None:
    asked = step.task.approvals.filter(type=Approval.Type.SETUP, tree=tree).exclude(branch="")
    return asked.values_list("state", flat=True).first()


def _require_consent(step: StepContext, env: TaskEnvironment, tip: str, named: str) -> None:
    """Nobody approved these commits here, so by themselves they decide no check and no install."""
    ours, tree = step.cursor.approved_commit, env.clone.tree_of(tip)
    entries = [e for e in changed_entries(env.clone, ours, tip) if judges_changes(env.clone, e)]
    if step.task.repository.approve_setup:
        entries += changed_manifests(step, env, step.cursor.parent_setup, ours, tip)
    if not entries or _consent(step, tree) == Approval.State.APPROVED:
        return
    paths = sorted({entry.path for entry in entries})
    approval = approval_of(step, env, Approval.Type.SETUP, tree, only=entries)
    approval.branch = step.cursor.branch
    approval.title = "Build on commits that change the set-up"
    approval.summary = (
        f"These commits on {approval.branch} change {step.clean(listing(paths))}, which decide "
        f"what is installed or how changes are checked:\n\n{named}\n\n"
        "Approve to build on them. Request changes to go on without them, in a new branch."
    )
    approval.triggers = [each for each in approval.triggers if each["type"] != "commit"]
    with step.lease.write() as task:
        void_approvals(blocking_approvals(task))  # The work above asks again if it still has to.
    raise NeedsApproval(approval)
