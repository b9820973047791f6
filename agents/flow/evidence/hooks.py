"""Runs the repository's git hooks on a change in the sandbox, and names those that cannot run."""

import re
from collections.abc import Callable

from agents.adapters.context.git_hooks import PRE_COMMIT, PRE_COMMIT_CONFIG, PRE_PUSH, STAGES, Hook
from agents.adapters.workspace.installed_hooks import installed_hooks
from agents.flow.evidence.commands import before_item, record_check
from agents.flow.evidence.commit_message import check_message
from agents.flow.evidence.hook_runs import CommittedHooks, what_it_lacks
from agents.flow.evidence.pre_commit import check_pre_commit
from agents.flow.evidence.runs import results_of
from agents.flow.evidence.verdicts import is_worse
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Check
from agents.text.cleaning import listing

_KIND = Check.Kind.PRE_COMMIT
_PUSH_STAGE = re.compile(rb"[-\[,] ?['\"]?push\b")


def check_hooks(
    step: StepContext, env: TaskEnvironment, *, pushes: Callable[[], bool], has_message: bool = True
) -> list[Check]:
    cursor = step.cursor
    if cursor.change.tree == env.clone.tree_of(cursor.parent) and not cursor.is_merge:
        return []  # There will be no commit.
    hooks = CommittedHooks(step, env)
    checks = [_check(step, hooks, hook) for hook in hooks.runnable(PRE_COMMIT)]
    checks += filter(None, [check_pre_commit(step, env, hooks)])
    checks += check_message(step, env, hooks) if has_message else []
    not_run = [
        hook.name
        for hook in (*hooks.all, *_only_in_the_checkout(step, hooks))
        if (pushes() if hook.stage == PRE_PUSH else hook not in hooks.runnable(hook.stage))
    ]
    if excluded := hooks.variables.get("LEFTHOOK_EXCLUDE"):
        not_run.append(f"Lefthook's {excluded}")
    if _PUSH_STAGE.search(hooks.read(PRE_COMMIT_CONFIG)) and pushes():
        not_run.append(f"those for {PRE_PUSH} in {PRE_COMMIT_CONFIG}")
    if not_run:
        told = f"These hooks were not run: {listing(not_run, 20)}."
        fields = {"outcome": Check.Outcome.INCONCLUSIVE, "finding": told}
        checks.append(record_check(step, _KIND, "", None, doubts={"unchecked": told}, **fields))
    return checks


def _check(step: StepContext, hooks: CommittedHooks, hook: Hook) -> Check:
    on_tree = hooks.command_for(hook, _KIND.label)
    ran = on_tree.decide()
    if not ran.exit_code:
        return record_check(step, _KIND, hook.name, ran)
    if lacking := what_it_lacks(ran.output):
        outcome, why = Check.Outcome.INCONCLUSIVE, f"could not run in full: {lacking}"
    elif not is_worse(results_of(ran), results_of(before_item(on_tree).baseline(excuses=True))):
        outcome, why = Check.Outcome.FAILED_BEFORE, "fails, as it does without the change"
    else:
        return record_check(step, _KIND, hook.name, ran)
    doubts = {"unchecked": f"The hook {hook.name} {why}."}
    return record_check(step, _KIND, hook.name, ran, outcome=outcome, doubts=doubts)


def _only_in_the_checkout(step: StepContext, hooks: CommittedHooks) -> list[Hook]:
    """Hook scripts that are not committed, and that no known hook manager installed."""
    repository = step.task.repository
    if repository.url or not (installed := installed_hooks(repository.checkout, STAGES)):
        return []
    signs = {"git lfs", *(hook.manager for hook in hooks.all if hook.manager)}
    signs |= {PRE_COMMIT_CONFIG} if hooks.read(PRE_COMMIT_CONFIG) else set()
    committed = {hooks.read(hook.name) for hook in hooks.all}
    return [
        Hook("/".join(path.parts[-3:]), path.name)
        for path, script in installed.items()
        if script not in committed
        and path.parent.parent.name != ".husky"
        and not any(sign.encode() in script for sign in signs)
    ]
