"""Takes the commit that a task reviews, and finds the one that it is compared with."""

from contextlib import suppress

from agents.adapters.workspace.ancestry import count_beyond, is_known
from agents.adapters.workspace.bases import UnknownBase, Unrelated, take_from_origin
from agents.adapters.workspace.diffs import LARGEST_DIFF_BYTES, DiffTooLarge, diff_between
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.pull_refs import is_pull_ref
from agents.faults import Fault
from agents.flow.evidence.hook_runs import judges_changes
from agents.flow.steps.branches import target_of
from agents.flow.steps.start import take_named, trusted_base
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Event
from agents.queries.branch_reviews import review_columns
from agents.refusals import Refusal
from agents.text.cleaning import listing


def take_merge_base(step: StepContext, env: TaskEnvironment) -> str:
    """Return the merge base, and make the branch's tree the change on it.

    The task starts from the merge base, so all that judges a change or instructs an agent is read
    from there, and nothing of the kind from the branch.
    """
    task = step.task
    if not task.reviewed_ref:
        _look_up(step)
    head, tips = _take_reviewed(step, env), _take_base_tips(step, env)
    name, base = task.reviewed_name, task.base or target_of(step).head_branch() or "HEAD"
    fork = env.clone.text("merge-base", head, *tips, accept=(0, 1))
    if not fork:
        raise Unrelated(name, base)
    if env.clone.tree_of(fork) == env.clone.tree_of(head):
        raise Fault(f"There is nothing to review, since {name} has no change that {base} lacks.")
    try:
        diff_between(env.clone, fork, env.clone.tree_of(head))
    except DiffTooLarge:
        limit = LARGEST_DIFF_BYTES // 10**6
        raise Fault(f"The diff of {name} is over {limit} MB: review it in parts.") from None
    trusted_base(step, env, fork, base)

    task.reviewed_commit = head
    task.context["outdated_rules"] = _outdated_rules(step, env, fork, tips[-1], base)
    step.cursor = step.cursor.with_change(tree=env.clone.tree_of(head))
    count = count_beyond(env.clone, head, *tips)
    commits = "1 commit" if count == 1 else f"{count:,} commits"
    step.log(Event.Kind.INFO, f"Reviewing {name} at {head[:12]}: {commits} beyond {base}.")
    return fork


def _look_up(step: StepContext) -> None:
    try:
        columns = review_columns(step.task.repository, step.task.context["to_review"])
    except Refusal as refusal:
        raise Fault(str(refusal)) from None
    with step.lease.write() as task:
        for name, value in columns.items():
            setattr(task, name, value)
            setattr(step.task, name, value)


def _take_reviewed(step: StepContext, env: TaskEnvironment) -> str:
    ref, commit = step.task.reviewed_ref, step.task.reviewed_commit
    if commit and is_known(env.clone, commit):
        return commit
    if is_pull_ref(ref):
        return take_from_origin(env.clone, target_of(step), ref, commit)
    return take_named(step, env, ref)


def _take_base_tips(step: StepContext, env: TaskEnvironment) -> list[str]:
    """A checkout's own copy of the base may lag behind origin's, from which the branch began."""
    task, target = step.task, target_of(step)
    branch = task.base_branch or ("" if task.base else target.head_branch())
    if is_pull_ref(task.reviewed_ref) and branch:
        return [env.clone.take_head(target, branch, at_origin=True)]
    tips = [take_named(step, env, task.base)]
    if branch and not task.repository.url and target.origin_url():
        with suppress(UnknownBase):
            tips.append(take_named(step, env, f"origin/{branch}"))
    return tips


def _outdated_rules(step: StepContext, env: TaskEnvironment, fork: str, tip: str, base: str) -> str:
    """A warning if the base has changed its rules since. An old start could dodge a new check."""
    paths = [e.path for e in changed_entries(env.clone, fork, tip) if judges_changes(env.clone, e)]
    if not paths:
        return ""
    return step.clean(
        f"{base} has changed {listing(paths)} since the branch left it, so the checks followed "
        f"the older rules. Bring the branch up to date with {base}, and review it again."
    )
