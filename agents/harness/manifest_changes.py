"""Installs what an agent adds to a manifest, but only once a person has allowed that change."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from agents.adapters.context.installs import affects_installation
from agents.adapters.context.loader import inspect_repository
from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.test_files import is_test_file
from agents.adapters.files.operations import Files
from agents.adapters.files.problem import FileProblem
from agents.adapters.sandbox import Dependencies
from agents.adapters.sandbox.placement import renew_dependencies
from agents.adapters.workspace.diffs import DiffTooLarge
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries, overlay, read_blob
from agents.engine.history.entries import set_cursor
from agents.engine.history.lifecycle import void_approvals
from agents.flow.config import PURPOSES
from agents.flow.cursor import Setup
from agents.harness.approvals import NeedsApproval, approval_of
from agents.harness.environment import TaskEnvironment
from agents.harness.installer import SetupFailed
from agents.harness.prompts import render
from agents.harness.recipe import own_commands
from agents.harness.step_context import StepContext
from agents.models import Approval, Event

_WORD = re.compile(r"[\w./-]+")


@dataclass(frozen=True)
class Settled:
    installed: bool  # Whether the dependencies are now those that the manifests name.
    notice: str = ""  # For the agent.


def before_command(step: StepContext, env: TaskEnvironment) -> str:
    """Install changed dependencies, and return a notice for the agent. May raise NeedsApproval."""
    if not env.has_unexamined_files():
        return ""
    notice = settle_manifests(step, env, env.write_tree(), handed_in=False).notice
    return notice and f"[{notice}]\n"


def settle_manifests(
    step: StepContext, env: TaskEnvironment, tree: str, *, handed_in: bool
) -> Settled:
    """Bring the dependencies in line with the tree's manifests."""
    cursor = step.cursor
    for known in (cursor.setup, cursor.parent_setup):
        if is_current(step, env, known, tree):
            _return_to(step, env, known)
            return Settled(installed=True)

    # Only the manifests: a build runs the project's own code, which nobody has reviewed yet.
    changed = changed_manifests(step, env, cursor.setup, cursor.approved_commit, tree)
    setup = detected_setup(env, overlay(env.clone, cursor.approved_commit, changed))
    if not env.command("setup", setup):
        _use_setup(step, replace(setup, source=""))
        return Settled(installed=True)
    failure = env.earlier_failure(setup)
    if failure and not handed_in:
        return Settled(False, render("setup_failed", failure=failure, whole=False))
    settled = _install(step, env, setup, tree, handed_in=handed_in)
    if settled.installed or not failure or setup.source == tree:
        return settled
    # The manifests alone failed twice. The install may need new files, as a new package does.
    return _install(step, env, detected_setup(env, tree), tree, handed_in=handed_in)


def trusted_setup(step: StepContext, env: TaskEnvironment, commit: str) -> Setup:
    """The set-up for a commit on the last approved one, whose manifests may have the network."""
    former, approved = step.cursor.parent_setup, step.cursor.approved_commit
    if is_current(step, env, former, commit):
        return former
    changed = changed_manifests(step, env, former, approved, commit)
    setup = replace(
        detected_setup(env, overlay(env.clone, approved, changed)), former=_former(step, env)
    )
    try:
        env.install(setup)
    except SetupFailed:
        step.warn(f"The dependencies of {commit[:12]} could not be installed.")
        return former
    return setup if env.command("setup", setup) else replace(setup, source="")


def notice_first_tests(step: StepContext, env: TaskEnvironment) -> None:
    """Gives a repository with no test command the one that the change's own tests call for."""
    cursor, tree = step.cursor, step.cursor.change.tree
    if env.command("test") or "test" in own_commands(step):
        return
    if not any(is_test_file(e.path) for e in changed_entries(env.clone, cursor.parent, tree)):
        return
    setup = replace(cursor.setup, commands=detected_setup(env, tree).commands)
    if env.command("setup", setup) != env.command("setup"):
        # The new set-up adds a test runner. Only files that were allowed still get the network.
        source = setup.source or env.clone.tree_of(cursor.approved_commit)
        setup = replace(setup, source=source, former=_former(step, env))
        try:
            env.install(setup)
        except SetupFailed:
            step.warn("The runner for the change's tests could not be installed.")
            return
    _use_setup(step, setup)


def _install(
    step: StepContext, env: TaskEnvironment, setup: Setup, tree: str, *, handed_in: bool
) -> Settled:
    if refusal := _obtain_consent(step, env, setup, handed_in=handed_in):
        return Settled(False, refusal)
    try:
        dependencies = env.install(setup)
    except SetupFailed as failed:
        whole = setup.source == tree
        return Settled(False, render("setup_failed", failure=failed.attempt, whole=whole))
    assert dependencies
    locks = _adopt(step, env, setup, dependencies)
    updated = f" That updated {', '.join(locks)}." if locks else ""
    step.log(Event.Kind.INFO, f"Installed the changed dependencies.{updated}")
    return Settled(True, f"Your changed dependencies are installed.{updated}")


def changed_manifests(
    step: StepContext, env: TaskEnvironment, setup: Setup, old: str, new: str
) -> list[ChangedEntry]:
    inputs, named = _inputs_and_named(step, setup)
    return [
        entry
        for entry in changed_entries(env.clone, old, new)
        if is_manifest(entry.path)
        or entry.path in inputs
        or (entry.path in named and not entry.is_new)
    ]


def may_change_setup(step: StepContext, paths: Iterable[str]) -> bool:
    """Whether `before_command` could find work to do after a change to these paths."""
    inputs, named = _inputs_and_named(step, step.cursor.setup)
    return any(is_manifest(path) or path in inputs or path in named for path in paths)


def _inputs_and_named(step: StepContext, setup: Setup) -> tuple[set[str], set[str]]:
    # A person's own command may read a file under any name.
    named = {word.removeprefix("./") for word in _WORD.findall(own_commands(step).get("setup", ""))}
    return {*step.task.context["setup_inputs"], *setup.inputs}, named


def is_current(step: StepContext, env: TaskEnvironment, setup: Setup, tree: str) -> bool:
    if setup.manifests and not setup.source and env.command("setup", setup):
        return False  # A person has set a command since, and nobody has allowed these manifests.
    for entry in changed_manifests(
        step, env, setup, setup.manifests or step.task.base_commit, tree
    ):
        old, new = (read_blob(env.clone, blob) for blob in (entry.old_blob, entry.new_blob))
        if old is None or new is None or affects_installation(entry.path, old, new):
            return False
    return True


def detected_setup(env: TaskEnvironment, tree: str) -> Setup:
    with env.workspace.export(tree) as export:
        context = inspect_repository(export)
    commands = {purpose: getattr(context, f"{purpose}_command") or "" for purpose in PURPOSES}
    return Setup(source=tree, manifests=tree, commands=commands, inputs=context.setup_inputs)


def _obtain_consent(
    step: StepContext, env: TaskEnvironment, setup: Setup, *, handed_in: bool
) -> str:
    """Why `setup` may not be installed, or "". Raises NeedsApproval if a person must decide."""
    is_committed = setup.source == env.clone.tree_of(step.cursor.approved_commit)
    if is_committed or not step.task.repository.approve_setup:
        return ""
    asked = step.task.approvals.filter(type=Approval.Type.SETUP, tree=setup.source)
    state = asked.values_list("state", flat=True).first()
    if state == Approval.State.APPROVED:
        return ""
    # An agent that has heard the objection, and hands the same in, may put its case once more.
    if state == Approval.State.CHANGES_REQUESTED and (not handed_in or step.has_waiting_notes()):
        return "A person has declined your change to the manifests, so it is not installed."
    try:
        approval = approval_of(step, env, Approval.Type.SETUP, setup.source)
    except DiffTooLarge:
        return "Your change to the manifests is too large to review, so it is not installed."
    approval.title = "Install changed dependencies"
    approval.summary = render("setup_request", command=env.command("setup", setup))
    approval.triggers = [each for each in approval.triggers if each["type"] != "commit"]
    raise NeedsApproval(approval)


def _adopt(
    step: StepContext, env: TaskEnvironment, setup: Setup, dependencies: Dependencies
) -> list[str]:
    """Switch to `setup`. Returns the lock files that it rewrote, which join the change."""
    setup = replace(setup, former=_former(step, env))
    written = []
    with env.changing_files():
        if present := env.dependencies:
            renew_dependencies(present, dependencies, env.workspace.files)
        for path, content in dependencies.rewritten_lock_files().items():
            try:
                Files(env.workspace.files).write(path, content)
                written.append(path)
            except FileProblem as problem:
                step.warn(f"The installer's {path} was not taken over: {problem}")
        step.cursor = replace(step.cursor, setup=setup)
        tree = env.write_tree()
        is_another_tree = step.cursor.change.tree not in ("", tree)
        if is_another_tree:  # A change that is checked again may bring reviews and an approval.
            step.cursor = step.cursor.with_change(
                tree=tree, checks=[], has_kept_reviews=False, provisional_commit=""
            )
        step.cursor = replace(step.cursor, setup=replace(setup, manifests=tree))
        with env.saving_files(written), step.lease.write() as task:
            set_cursor(task, step.cursor)
            if is_another_tree:
                void_approvals(task.approvals.filter(pk=step.cursor.change.approval or 0))
    return written


def _return_to(step: StepContext, env: TaskEnvironment, setup: Setup) -> None:
    """Switch to a set-up that was in use before, as when a change to a manifest is undone."""
    if setup == step.cursor.setup:
        return
    present, earlier = env.dependencies, env.install(setup)
    if not (present and earlier) or present == earlier:
        _use_setup(step, setup)
        return
    with env.changing_files():
        renew_dependencies(present, earlier, env.workspace.files)
        with env.saving_files():
            _use_setup(step, setup)


def _former(step: StepContext, env: TaskEnvironment) -> list[str]:
    present = env.dependencies
    return [*step.cursor.setup.former, *([present.root.name] if present else [])]


def _use_setup(step: StepContext, setup: Setup) -> None:
    if setup != step.cursor.setup:
        step.cursor = replace(step.cursor, setup=setup)
        with step.lease.write() as task:
            set_cursor(task, step.cursor)
