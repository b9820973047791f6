"""The commit that a task starts from: its base, or the tip of the branch that it follows up."""

from contextlib import suppress

from django.db.models import QuerySet

from agents.adapters.context.manifests import is_manifest
from agents.adapters.workspace.ancestry import fork_point, holds, is_known
from agents.adapters.workspace.bases import commit_at, find_base, take_base, take_revision
from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.overlays import changed_entries
from agents.faults import Fault
from agents.flow.evidence.hook_runs import judges_changes
from agents.flow.questions import ChoiceId, choice
from agents.flow.steps.branches import push_url, target_of, unpushed_commits
from agents.flow.steps.consent import is_allowed, is_base_allowed
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import Approval, Event
from agents.queries.threads import ended_pull_request


def take_start(step: StepContext, env: TaskEnvironment) -> str:
    """Copy that commit into the private clone, and return its id.

    A follow-up whose branch is merged or gone starts from the base, and `continues_branch` is
    then cleared on `step.task`.
    """
    task = step.task
    if not (branch := task.continues_branch):
        name = task.base or (task.base_branch if task.follow_up_of_id else "")
        return trusted_base(step, env, take_named(step, env, name), name)
    if not task.follow_up_of_id:
        return env.clone.take_head(target_of(step), branch, at_origin=bool(push_url(step)))
    tip, base = _take_branch(step, env, branch), take_base_branch(step, env)
    name = task.base_branch or "the base"
    ours = Approval.objects.filter(task__repository=task.repository_id, branch=branch)
    last = tip or ours.exclude(commit="").values_list("commit", flat=True).first() or ""
    ended = ended_pull_request(task, branch, on_fault=step.warn)
    if ended and ended.is_merged:
        why = ended.sentence
    elif last and _holds_the_work(env, base, last):
        why = f"{branch} has been merged."
    elif tip:
        return _trusted_tip(step, env, ours, tip, base)
    else:
        why = f"{branch} is gone."
        _require_consent(step, f"{branch} is gone, and {name} lacks its work.", last, name)
    base = trusted_base(step, env, base, name)
    step.log(Event.Kind.INFO, f"{why} This follow-up starts from {name}, on a new branch.")
    task.continues_branch = ""
    return base


def take_base_branch(step: StepContext, env: TaskEnvironment) -> str:
    """The present tip of the branch that the task's work is meant for."""
    branch = step.task.base_branch
    return (branch and _take_branch(step, env, branch)) or take_named(step, env, "")


def starts_at_origin(step: StepContext) -> bool:
    """Whether origin has the task's first commit, though the checkout may not have fetched it."""
    task, target = step.task, target_of(step)
    if (task.base or task.follow_up_of_id) and unpushed_commits(step):
        with suppress(GitFailed):
            return task.base_commit in target.origin.branches(target.path).values()
    return False


def take_named(step: StepContext, env: TaskEnvironment, name: str) -> str:
    target = target_of(step)
    if not name:
        return env.clone.take_head(target)
    if name == step.task.reviewed_commit and is_known(env.clone, name):
        return name  # It may be a fork's, which no branch holds.
    base = find_base(target, name, ask_origin=bool(push_url(step)))
    return take_base(env.clone, target, base)


def _take_branch(step: StepContext, env: TaskEnvironment, branch: str) -> str:
    """The branch's tip at origin, or else in our copy. Empty if neither has the branch."""
    target, repository = target_of(step), step.task.repository
    if repository.url or push_url(step):
        try:
            tips = target.origin.branches(target.path)
        except GitFailed:
            tips = {branch: ""}  # Taking it then says what is wrong with origin.
        if branch in tips and (push_url(step) or not target.branch_tip(branch)):
            return env.clone.take_head(target, branch, at_origin=True)
    tip = target.branch_tip(branch) or commit_at(target.path, f"refs/remotes/origin/{branch}")
    return tip and take_revision(env.clone, target, target.path, tip)


def trusted_base(step: StepContext, env: TaskEnvironment, start: str, name: str) -> str:
    if not is_base_allowed(step, env, start, name):
        raise _declined(name)
    return start


def _trusted_tip(
    step: StepContext, env: TaskEnvironment, ours: QuerySet[Approval], tip: str, base: str
) -> str:
    """The tip, or our last commit on it if people have changed the set-up since.

    The gate then asks for a set-up approval before the work is built on their commits. A branch
    that was rewritten holds no commit of ours, so that is asked here.
    """
    made = list(ours.exclude(commit="").values_list("commit", flat=True))
    if last := next((commit for commit in made if holds(env.clone, tip, commit)), ""):
        entries = changed_entries(env.clone, last, tip)
        is_plain = not any(is_manifest(e.path) or judges_changes(env.clone, e) for e in entries)
        return tip if is_plain else last
    known = [base, *(commit for commit in made[:1] if is_known(env.clone, commit))]
    branch, manifests = step.task.continues_branch, step.task.repository.approve_setup
    if not is_allowed(step, env, tip, branch, *known, manifests=manifests):
        raise _declined(branch)
    return tip


def _declined(name: str) -> Fault:
    return Fault(
        f"A person has declined the set-up on {name}: change it there and resume the task, "
        "or submit a new task from another base."
    )


def _holds_the_work(env: TaskEnvironment, base: str, commit: str) -> bool:
    """Whether the base has the commit or, as after a squash, all that it has changed."""
    fork = fork_point(env.clone, commit, base)
    if not fork or fork == commit:
        return bool(fork)
    merged = env.clone.text("merge-tree", "--write-tree", base, commit, accept=(0, 1))
    has_work = env.clone.tree_of(commit) != env.clone.tree_of(fork)
    return has_work and merged == env.clone.tree_of(base)


def _require_consent(step: StepContext, loss: str, last: str, base: str) -> None:
    question = f"{loss} Its last commit was {last[:12]}. Shall the task go on without that work?"
    if not step.answers_to(question).exists():
        choices = [
            choice(ChoiceId.GO_ON, f"Start from {base}, without it"),
            choice(ChoiceId.CHECK_AGAIN, "I have restored the branch"),
        ]
        raise NeedsPerson(question, choices)
