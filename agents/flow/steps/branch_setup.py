"""Installs what a reviewed branch needs. Nothing of it gets the network until a person agrees."""

from dataclasses import replace

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.overlays import changed_entries, overlay
from agents.flow.cursor import Setup
from agents.flow.evidence.commands import record_check
from agents.harness.approvals import NeedsApproval, approval_of
from agents.harness.environment import TaskEnvironment
from agents.harness.installer import SetupFailed
from agents.harness.manifest_changes import changed_manifests, detected_setup, is_current
from agents.harness.prompts import render
from agents.harness.recipe import own_commands
from agents.harness.step_context import StepContext
from agents.models import Approval, Check

_WITH_THE_OLD = "so the checks ran with the dependencies of the base."


def set_up_branch(step: StepContext, env: TaskEnvironment) -> list[Check]:
    """Put the branch's set-up on the cursor. If the base's must do, a check says why."""
    tree, setup = step.cursor.change.tree, _wanted_setup(step, env)
    if not (setup.source and env.command("setup", setup)):
        step.cursor = replace(step.cursor, setup=replace(setup, source=""))
        return []
    failure = None
    # The manifests alone come first. The install may need new files too, as a new package does.
    for source in dict.fromkeys([setup.source, tree]):
        attempt = replace(setup, source=source)
        if not _is_allowed(step, env, attempt):
            break
        if failure := env.earlier_failure(attempt):
            continue
        try:
            env.install(attempt)
        except SetupFailed as failed:
            failure = failed.attempt
        else:
            step.cursor = replace(step.cursor, setup=attempt)
            return []
    why = "could not be installed" if failure else "were declined by a person"
    told = f"The branch's dependencies {why}, {_WITH_THE_OLD}"
    command = env.command("setup", setup) if failure else ""
    outcome = Check.Outcome.FAILED if failure else Check.Outcome.INCONCLUSIVE
    fields = {"outcome": outcome, "finding": told, "doubts": {"untested": told}}
    return [record_check(step, Check.Kind.BUILD, command, failure, **fields)]


def _wanted_setup(step: StepContext, env: TaskEnvironment) -> Setup:
    """It has no source if the base's dependencies serve."""
    base, tree, setup = step.cursor.approved_commit, step.cursor.change.tree, Setup()
    if not is_current(step, env, setup, tree):
        changed = changed_manifests(step, env, setup, base, tree)
        setup = detected_setup(env, overlay(env.clone, base, changed))
    has_tests = any(is_test_file(entry.path) for entry in changed_entries(env.clone, base, tree))
    if env.command("test", setup) or "test" in own_commands(step) or not has_tests:
        return setup
    # The branch brings the repository's first tests, whose runner may have to be installed.
    with_tests = replace(setup, commands=detected_setup(env, tree).commands)
    if env.command("setup", with_tests) == env.command("setup", setup):
        return with_tests
    return replace(with_tests, source=setup.source or env.clone.tree_of(base))


def _is_allowed(step: StepContext, env: TaskEnvironment, setup: Setup) -> bool:
    """Raises NeedsApproval, whatever the repository allows its own agents."""
    summary = step.clean(render("branch_setup_request", command=env.command("setup", setup)))
    alike = Approval.objects.filter(type=Approval.Type.SETUP, tree=setup.source, summary=summary)
    own = alike.filter(task=step.task).values_list("state", flat=True).first()
    if own == Approval.State.CHANGES_REQUESTED:
        return False
    # A later push that leaves the manifests alone is not asked about again.
    if alike.filter(task__repository=step.task.repository, state=Approval.State.APPROVED).exists():
        return True
    approval = approval_of(step, env, Approval.Type.SETUP, setup.source)
    approval.title, approval.summary = "Install the branch's dependencies", summary
    approval.triggers = [each for each in approval.triggers if each["type"] != "commit"]
    raise NeedsApproval(approval)
