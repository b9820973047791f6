"""Keeps commits away from a pull request that was closed or merged while its task worked."""

from agents.adapters.workspace.ancestry import holds
from agents.flow.questions import ChoiceId, choice
from agents.flow.steps.branches import free_branch, usable_branch
from agents.flow.steps.start import take_base_branch
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import NeedsPerson, StepContext
from agents.hooks import EndedPullRequest
from agents.models import Approval, Task
from agents.queries.threads import ended_pull_request
from agents.text.cleaning import clipped

_LONGEST_DIFF = 20_000
_NEW_BRANCH = choice(ChoiceId.NEW_BRANCH, "Propose it anew, from a new branch")
_REOPENED = choice(ChoiceId.CHECK_AGAIN, "I have reopened it")


def branch_to_propose(step: StepContext, env: TaskEnvironment, tree: str) -> tuple[str, str]:
    """The branch for an approval of this tree, and why that is a new one, or ""."""
    # People's commits are taken in below the lowest change, so only its gate may judge the branch.
    branch = (step.cursor.branch if step.cursor.below else "") or usable_branch(step)
    if ended := ended_pull_request(step.task, branch, on_fault=step.warn):
        _require_no_repeats(step, env, ended, tree)
        branch = free_branch(step)
        why = f"{ended.sentence} Nothing more goes to it: {branch} can be proposed anew."
        _remember(step, "left_pull_request", why)
    return branch, step.task.context.get("left_pull_request", "")


def must_leave_branch(step: StepContext, env: TaskEnvironment, approval: Approval) -> bool:
    """Ask the forge just before a push. True if a person has chosen a new branch instead."""
    if not (ended := ended_pull_request(step.task, approval.branch)):
        return False
    if ended.head == approval.commit:  # A worker pushed it, and died before it could say so.
        return False
    _require_no_repeats(step, env, ended, approval.tree)
    if step.cursor.may_leave_branch:
        return True
    raise NeedsPerson(
        f"{ended.sentence} So commit {approval.commit[:12]} is not pushed. "
        "Shall the work be proposed anew, from a new branch?",
        [_NEW_BRANCH] if ended.is_merged else [_NEW_BRANCH, _REOPENED],
    )


def _require_no_repeats(
    step: StepContext, env: TaskEnvironment, ended: EndedPullRequest, tree: str
) -> None:
    """After a squash or a rebase, any branch that went on from here would repeat merged commits.

    Daedalus never rebases, so a follow-up has to make the change on the base.
    """
    if not ended.is_merged:
        return
    pushed = step.task.approvals.exclude(pushed_to="").values_list("commit", flat=True).first()
    merged = pushed or step.task.base_commit
    if holds(env.clone, take_base_branch(step, env), merged):
        return
    diff = env.clone.run("diff-tree", "-p", merged, tree).decode(errors="replace")
    _remember(step, "unproposed", clipped(step.clean(diff), _LONGEST_DIFF))
    base = step.task.base_branch or "the base"
    raise NeedsPerson(
        f"{ended.sentence} This change is not in it, and is not pushed. {base} got the work as "
        "other commits, so a pull request from here would repeat them. "
        f"Shall a follow-up make this change on {base}, to be proposed anew?",
        [choice(ChoiceId.ANEW, f"Make it anew on {base}")],
    )


def _remember(step: StepContext, name: str, text: str) -> None:
    step.task.context[name] = text
    with step.lease.write():
        Task.objects.filter(pk=step.task.pk).update(context=step.task.context)
