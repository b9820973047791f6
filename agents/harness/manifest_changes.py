"""Installs what an agent adds to a manifest, but only once a person has allowed that change."""

import re
from dataclasses import dataclass, replace

from agents.context import inspect_repository
from agents.files import FileProblem, Files
from agents.harness.approvals import NeedsApproval, approval_of
from agents.harness.installer import SetupFailed
from agents.harness.prompts import render
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.journal.entries import set_cursor
from agents.models import Approval, Event
from agents.rules.config import PURPOSES
from agents.rules.cursor import Setup
from agents.rules.installs import affects_installation
from agents.rules.manifests import is_manifest
from agents.rules.test_files import is_test_file
from agents.sandbox import Dependencies
from agents.workspace.diffs import DiffTooLarge
from agents.workspace.overlays import ChangedEntry, changed_entries, overlay, read_blob

_WORD = re.compile(r"[\w./-]+")


@dataclass(frozen=True)
class Settled:
    installed: bool  # Whether the dependencies are now those that the manifests name.
    notice: str = ""  # For the agent.


def before_command(run: Run, workbench: Workbench) -> str:
    """What the agent should know first, if anything. May end the step with NeedsApproval."""
    if not workbench.has_unexamined_files():
        return ""
    notice = settle_manifests(run, workbench, workbench.write_tree(), handed_in=False).notice
    return notice and f"[{notice}]\n"


def settle_manifests(run: Run, workbench: Workbench, tree: str, *, handed_in: bool) -> Settled:
    """Bring the dependencies in line with the tree's manifests."""
    cursor = run.cursor
    for known in (cursor.setup, cursor.parent_setup):
        if _serves(run, workbench, known, tree):
            _put_in_force(run, known)
            return Settled(installed=True)

    # Only the manifests: a build runs the project's own code, which nobody has reviewed yet.
    changed = _manifests(run, workbench, cursor.setup, cursor.parent, tree)
    setup = _detect(workbench, overlay(workbench.clone, cursor.parent, changed))
    if not workbench.command("setup", setup):
        _put_in_force(run, replace(setup, source=""))
        return Settled(installed=True)
    failure = workbench.earlier_failure(setup)
    if failure and not handed_in:
        return Settled(False, render("setup_failed", failure=failure, whole=False))
    settled = _install(run, workbench, setup, tree, handed_in=handed_in)
    if settled.installed or not failure or setup.source == tree:
        return settled
    # It has failed twice, so it may need new files, as a new package does.
    return _install(run, workbench, _detect(workbench, tree), tree, handed_in=handed_in)


def notice_first_tests(run: Run, workbench: Workbench) -> None:
    """Gives a repository with no test command the one that the change's own tests call for."""
    cursor, tree = run.cursor, run.cursor.change.tree
    if workbench.command("test") or "test" in run.config.commands:
        return
    if not any(is_test_file(e.path) for e in changed_entries(workbench.clone, cursor.parent, tree)):
        return
    setup = replace(cursor.setup, commands=_detect(workbench, tree).commands)
    if workbench.command("setup", setup) != workbench.command("setup"):
        # It adds a test runner. The files that get the network are still the allowed ones.
        source = setup.source or workbench.clone.tree_of(cursor.parent)
        setup = replace(setup, source=source, former=_former(run, workbench))
        try:
            workbench.install(setup)
        except SetupFailed:
            run.warn("The runner for the change's tests could not be installed.")
            return
    _put_in_force(run, setup)


def _install(
    run: Run, workbench: Workbench, setup: Setup, tree: str, *, handed_in: bool
) -> Settled:
    if refusal := _obtain_consent(run, workbench, setup, handed_in=handed_in):
        return Settled(False, refusal)
    try:
        dependencies = workbench.install(setup)
    except SetupFailed as failed:
        whole = setup.source == tree
        return Settled(False, render("setup_failed", failure=failed.attempt, whole=whole))
    assert dependencies
    locks = _adopt(run, workbench, setup, dependencies)
    updated = f" That updated {', '.join(locks)}." if locks else ""
    run.log(Event.Kind.INFO, f"Installed the changed dependencies.{updated}")
    return Settled(True, f"Your changed dependencies are installed.{updated}")


def _manifests(
    run: Run, workbench: Workbench, setup: Setup, old: str, new: str
) -> list[ChangedEntry]:
    inputs = {*run.task.context["setup_inputs"], *setup.inputs}
    # A person's own command may read a file under any name.
    named = {
        word.removeprefix("./") for word in _WORD.findall(run.config.commands.get("setup", ""))
    }
    return [
        entry
        for entry in changed_entries(workbench.clone, old, new)
        if is_manifest(entry.path)
        or entry.path in inputs
        or (entry.path in named and not entry.is_new)
    ]


def _serves(run: Run, workbench: Workbench, setup: Setup, tree: str) -> bool:
    if setup.manifests and not setup.source and workbench.command("setup", setup):
        return False  # A person has set a command since, and nobody has allowed these manifests.
    for entry in _manifests(run, workbench, setup, setup.manifests or run.task.base_commit, tree):
        old, new = (read_blob(workbench.clone, blob) for blob in (entry.old_blob, entry.new_blob))
        if old is None or new is None or affects_installation(entry.path, old, new):
            return False
    return True


def _detect(workbench: Workbench, tree: str) -> Setup:
    with workbench.workspace.export(tree) as export:
        context = inspect_repository(export)
    commands = {purpose: getattr(context, f"{purpose}_command") or "" for purpose in PURPOSES}
    return Setup(source=tree, manifests=tree, commands=commands, inputs=context.setup_inputs)


def _obtain_consent(run: Run, workbench: Workbench, setup: Setup, *, handed_in: bool) -> str:
    """Empty if it may be installed, else what to tell the agent."""
    is_committed = setup.source == workbench.clone.tree_of(run.cursor.parent)
    if is_committed or not run.task.repository.approve_setup:
        return ""
    asked = run.task.approvals.filter(type=Approval.Type.SETUP, tree=setup.source)
    state = asked.values_list("state", flat=True).first()
    if state == Approval.State.APPROVED:
        return ""
    # An agent that has heard the objection, and hands the same in, may put its case once more.
    if state == Approval.State.CHANGES_REQUESTED and (not handed_in or run.has_waiting_notes()):
        return "A person has declined your change to the manifests, so it is not installed."
    try:
        approval = approval_of(run, workbench, Approval.Type.SETUP, setup.source)
    except DiffTooLarge:
        return "Your change to the manifests is too large to review, so it is not installed."
    approval.title = "Install changed dependencies"
    approval.summary = render("setup_request", command=workbench.command("setup", setup))
    approval.triggers = [each for each in approval.triggers if each["type"] != "commit"]
    raise NeedsApproval(approval)


def _adopt(run: Run, workbench: Workbench, setup: Setup, dependencies: Dependencies) -> list[str]:
    """Returns the lock files that the installer rewrote, which belong to the change."""
    setup = replace(setup, former=_former(run, workbench))
    written = []
    with workbench.changing_files():
        for path, content in dependencies.rewritten_lock_files().items():
            try:
                Files(workbench.workspace.files).write(path, content)
                written.append(path)
            except FileProblem as problem:
                run.warn(f"The installer's {path} was not taken over: {problem}")
        run.cursor = replace(run.cursor, setup=setup)
        tree = workbench.write_tree()
        if run.cursor.change.tree:
            run.cursor = run.cursor.with_change(tree=tree)
        run.cursor = replace(run.cursor, setup=replace(setup, manifests=tree))
        with workbench.saving_files(written), run.lease.write() as task:
            set_cursor(task, run.cursor)
    return written


def _former(run: Run, workbench: Workbench) -> list[str]:
    present = workbench.dependencies
    return [*run.cursor.setup.former, *([present.root.name] if present else [])]


def _put_in_force(run: Run, setup: Setup) -> None:
    if setup != run.cursor.setup:
        run.cursor = replace(run.cursor, setup=setup)
        with run.lease.write() as task:
            set_cursor(task, run.cursor)
