"""People's commits, which nobody approved here, change no rule without a set-up approval."""

from dataclasses import replace

from agents.adapters.context.conventions import is_guide
from agents.adapters.context.manifests import is_manifest
from agents.adapters.workspace.ancestry import LoggedCommit, commits_between, fork_point
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries
from agents.flow.evidence.hook_runs import judges_changes
from agents.flow.steps.branches import target_of
from agents.harness.approvals import NeedsApproval, approval_of
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Approval
from agents.text.cleaning import headline, listing

_NAMED_COMMITS = 20


def is_base_allowed(
    step: StepContext, env: TaskEnvironment, tip: str, name: str, *known: str
) -> bool:
    """As `is_allowed`, for a base. The default branch's own rules need no consent."""
    target = target_of(step)
    if not step.task.base or name.removeprefix("origin/") == target.head_branch():
        return True
    return is_allowed(step, env, tip, name, env.clone.take_head(target), *known)


def is_allowed(
    step: StepContext,
    env: TaskEnvironment,
    tip: str,
    name: str,
    *known: str,
    manifests: bool = False,
) -> bool:
    """Ask about the rules that `tip` changed since it left `known[0]`, and no known commit has.

    False if a person has declined them.
    """
    fork = fork_point(env.clone, known[0], tip) or known[0]
    differing = [{e.path for e in changed_entries(env.clone, each, tip)} for each in known]
    entries = [
        entry
        for entry in changed_entries(env.clone, fork, tip)
        if all(entry.path in paths for paths in differing)
        and _needs_consent(step, env, entry, tip, manifests=manifests)
    ]
    state = consent_to(step, env.clone.tree_of(tip))
    if not entries or state == Approval.State.APPROVED:
        return True
    if state == Approval.State.CHANGES_REQUESTED:
        return False
    step.cursor = replace(step.cursor, approved_commit=fork)  # For the diff. It is not stored.
    if_declined = "Otherwise none of them is used."
    raise consent_request(step, env, tip, entries, branch=name, if_declined=if_declined)


def _needs_consent(
    step: StepContext, env: TaskEnvironment, entry: ChangedEntry, tip: str, *, manifests: bool
) -> bool:
    if tip == step.task.reviewed_commit:
        return True  # A fork's commit. Its set-up may run any of its files, with the network.
    if step.task.reviewed_ref and (is_manifest(entry.path) or is_guide(entry.path)):
        return True
    return judges_changes(env.clone, entry) or (manifests and is_manifest(entry.path))


def named_commits(commits: list[LoggedCommit]) -> str:
    last = commits[-_NAMED_COMMITS:]
    lines = [f"- {each.id[:12]} by {each.author}: {headline(each.subject)}" for each in last]
    earlier = [f"- {len(commits) - len(last)} earlier commits"] if last != commits else []
    return "\n".join(earlier + lines)


def consent_to(step: StepContext, tree: str) -> str | None:
    """The state of the latest request to take rules from people's commits that have this tree."""
    asked = step.task.approvals.filter(type=Approval.Type.SETUP, tree=tree).exclude(branch="")
    return asked.values_list("state", flat=True).first()


def consent_request(
    step: StepContext,
    env: TaskEnvironment,
    tip: str,
    entries: list[ChangedEntry],
    *,
    branch: str,
    if_declined: str,
) -> NeedsApproval:
    """Ask whether people's commits, from the last approved one to `tip`, may change these files."""
    named = step.clean(named_commits(commits_between(env.clone, step.cursor.approved_commit, tip)))
    paths = step.clean(listing(sorted({entry.path for entry in entries})))
    approval = approval_of(step, env, Approval.Type.SETUP, env.clone.tree_of(tip), only=entries)
    approval.branch = branch
    approval.title = "Build on commits that change the set-up"
    why = f"on {branch} change {paths}, which decide what is installed or how changes are checked"
    if tip == step.task.reviewed_commit:
        approval.title = "Build on a fork's commits"
        why = "come from a fork, and the set-up may run any of their files with the network"
    approval.summary = f"These commits {why}:\n\n{named}\n\nApprove to build on them. {if_declined}"
    approval.triggers = [each for each in approval.triggers if each["type"] != "commit"]
    return NeedsApproval(approval)
