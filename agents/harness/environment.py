"""The workspace, sandbox and private clone that a step works with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.utils.functional import cached_property

from agents.adapters.context.installs import updating_lock_files
from agents.adapters.sandbox import CommandResult, Dependencies, load_dependencies
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.workspace import Workspace, exclusive_directory
from agents.disk import is_file
from agents.flow.cursor import Setup
from agents.flow.stack import workspace_parent
from agents.harness.command_log import log_command
from agents.harness.installer import Installer
from agents.harness.live_output import LiveOutput
from agents.harness.recipe import has_other_setup, own_commands
from agents.harness.sandboxes import Sandboxes
from agents.harness.setup_files import SetupFiles
from agents.harness.step_context import StepContext
from agents.harness.turns import AgentTurn, lasting_sandbox
from agents.models import CommandRun
from checkpoints.store import Snapshot


class TaskEnvironment:
    """Each part is made when it is first needed, so a step pays only for what it uses."""

    def __init__(self, step: StepContext) -> None:
        self._step = step
        self._snapshot, self._snapshot_tree = step.task.snapshot, step.task.snapshot_tree
        self.clone = PrivateClone(step.task.repository.store_directory)
        self.sandboxes = Sandboxes(step, self.clone.history / "objects")
        self.installer = Installer(step, self.sandboxes)
        self._examined: str | None = None
        self.turn: AgentTurn | None = None

    @cached_property
    def workspace(self) -> Workspace:
        workspace = self.workspace_in(self._step.task.workspace_directory)
        self._restore(workspace)
        return workspace

    def for_another_agent(self) -> Self:
        """The same files and sandboxes, for an agent whose turn runs beside those of others."""
        self.workspace  # noqa: B018  Shared, so made first.
        return copy(self)

    def workspace_in(self, folder: Path) -> Workspace:
        """A workspace that can export trees, but whose own files are not restored yet."""
        step = self._step
        return Workspace(
            step.resources.enter_context(exclusive_directory(folder)),
            self.clone,
            base=step.task.base_commit,
            parent=workspace_parent(step.cursor),
            approved=step.cursor.approved_commit,
            # The snapshots of a task that release 0.1.0 began hold its files unconverted.
            converts=not self._snapshot or "follows_attributes" in step.task.context,
            submodules=step.task.context.get("submodules", ()),
        )

    def _restore(self, workspace: Workspace) -> None:
        if untouched := workspace.bring_to(self._snapshot):
            listing = "\n".join(untouched[:50])
            self._step.warn(
                f"Not restored, since checkpoints leave out large and regenerable files:\n{listing}"
            )

    def command(self, purpose: str, setup: Setup | None = None) -> str:
        """The repository's command for one of PURPOSES. Empty if it has none."""
        step, setup = self._step, setup or self._step.cursor.setup
        detected = step.task.context[f"{purpose}_command"] or ""
        # A change can bring a project its first tests, but cannot choose another way to be tested.
        if purpose == "setup" or not detected:
            detected = setup.commands.get(purpose, detected)
        command = own_commands(step).get(purpose, detected)
        return updating_lock_files(command) if purpose == "setup" and setup.source else command

    @property
    def dependencies(self) -> Dependencies | None:
        return self.install(self._step.cursor.setup)

    def install(self, setup: Setup) -> Dependencies | None:
        """Install dependencies, or reuse them. A person must have committed or allowed `setup`."""
        if not self.command("setup", setup):
            return None
        setup, base = self._in_force(setup), self._step.task.base_commit

        def export(files: Path) -> None:
            head = self._step.cursor.approved_commit if setup.source else base
            self.workspace.write_export(setup.source or base, files, head=head)

        return self.installer.install(*self._recipe(setup), export)

    def earlier_failure(self, setup: Setup) -> CommandRun | None:
        return self.installer.earlier_failure(*self._recipe(self._in_force(setup)))

    def has_unexamined_files(self) -> bool:
        """Whether the files have changed since this was last asked. True at first."""
        examined, self._examined = self._examined, self._snapshot_tree
        return examined != self._snapshot_tree

    @contextmanager
    def agents_turn(self, *, lost_processes: bool = False) -> Iterator[AgentTurn]:
        """Services and background commands last for this block, and are dead after it."""
        self.turn = turn = AgentTurn(self._step, self.sandboxes, lost_processes=lost_processes)
        try:
            with turn:
                yield turn
        finally:
            self.turn = None
            if turn.wrote_in_background:
                self.workspace.unsettle()
        if turn.wrote_in_background:  # A process may write as it dies, after the last checkpoint.
            self.workspace.bring_to(self._snapshot)

    def run_command(
        self,
        command: str | Sequence[str],
        timeout: float,
        *,
        actor: str,
        directory: Path | None,
        on_output: Callable[[str], None] | None = None,
        setup: Setup | None = None,
        read_only: Sequence[Path] = (),
        shown_as: str = "",
        decides_on: str = "",
        background: bool = False,
    ) -> CommandResult:
        """Run and log a command in the sandbox. People see `shown_as`, if given, in its place.

        A command that `decides_on` a tree, of which `directory` is a fresh export, gets services
        of its own. For one in the `background`, `timeout` is how long to wait for its start.
        """
        dependencies = self.install(setup or self._step.cursor.setup)
        sandbox = self.sandboxes.open(directory or self.workspace.files, dependencies, read_only)
        with LiveOutput(self._step, shown_as or command, actor, on_output) as on_output:
            options: dict[str, Any] = {"timeout": timeout, "on_output": on_output}
            options["checkout_bytes"] = None if directory else self.workspace.checkout_bytes
            if decides_on:
                with lasting_sandbox(
                    self._step, self.sandboxes, sandbox, decides_on, is_pristine=True
                ) as lasting:
                    result = lasting.run_once(command, **options)
            elif self.turn:
                result = self.turn.run(
                    sandbox, command, is_export=bool(directory), background=background, **options
                )
            else:
                result = sandbox.run(command, cancelled=self._step.cancelled, **options)
        if result.wrote_too_much and not directory:
            self._restore(self.workspace)  # The sandbox has only removed what the command wrote.
            self.workspace.unsettle()
        log_command(self._step, replace(result, command=shown_as or result.command), actor)
        return result

    @property
    def longest_command_seconds(self) -> int:
        return max(settings.SHELL_TIMEOUT_SECONDS, settings.TEST_TIMEOUT_SECONDS)

    @contextmanager
    def changing_files(self) -> Iterator[None]:
        """Changes to the files in this block are undone, unless `saving_files` keeps them."""
        self.workspace.unsettle()
        yield
        self.workspace.settle(self._snapshot)

    @contextmanager
    def lending_files(self) -> Iterator[None]:
        """For a process that changes the files when it likes. What is not saved is undone."""
        self.workspace.unsettle()
        yield
        self.workspace.bring_to(self._snapshot)

    def saving_files(self, always: Sequence[str] = ()) -> AbstractContextManager[bool]:
        """Snapshot the files, in one transaction with the caller's writes. True if they changed."""
        return self.keeping(self.workspace.snapshot(always))

    @property
    def snapshot(self) -> str:
        """The id of the last one that was kept."""
        return self._snapshot

    @contextmanager
    def keeping(self, snapshot: Snapshot) -> Iterator[bool]:
        with self._step.lease.write() as task:
            changed = task.snapshot_tree != snapshot.tree
            task.snapshot, task.snapshot_tree = snapshot.id, snapshot.tree
            yield changed
        self._snapshot, self._snapshot_tree = snapshot.id, snapshot.tree

    def write_tree(self, *, strict: bool = False) -> str:
        """Write the workspace as a git tree, without the files that set-up commands created."""
        cache, files = self._step.task.repository.dependencies_directory, self.workspace.files
        former = (load_dependencies(cache, key) for key in self._step.cursor.setup.former)
        setups = [each for each in (self.dependencies, *former) if each]
        earlier = SetupFiles(self.clone.directory)

        def is_from_setup(path: str) -> bool:
            return any(
                each.provided(path, files)
                or (is_file(each.tree / path) and earlier.has(files, path))
                for each in setups
            )

        return self.workspace.write_tree(is_from_setup, strict=strict)

    def _in_force(self, setup: Setup) -> Setup:
        """A set-up command that was approved during the task may need files that came with it."""
        step = self._step
        if not has_other_setup(step, setup.source or step.task.base_commit):
            return setup
        return replace(setup, source=self.clone.tree_of(step.cursor.approved_commit))

    def _recipe(self, setup: Setup) -> tuple[str, str]:
        task = self._step.task
        inputs = setup.source or task.context["manifest_digest"]
        if "setup" in own_commands(self._step) and not setup.source:
            inputs += task.base_commit  # A person's own command may depend on any file.
        return self.command("setup", setup), inputs


class ExportsOnly(TaskEnvironment):
    """Exports trees in a folder beside the task's workspace, which stays with the agents."""

    def __init__(self, step: StepContext, folder: str) -> None:
        super().__init__(step)
        self._folder = step.task.workspace_directory / folder

    @cached_property
    def workspace(self) -> Workspace:
        return self.workspace_in(self._folder)
