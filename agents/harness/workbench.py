"""A step's hands: the task's files, and the sandbox in which commands run on them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from django.conf import settings

from agents.faults import Fault
from agents.harness.run import Run
from agents.harness.sandboxes import Sandboxes
from agents.models import Event
from agents.sandbox import CommandResult, Dependencies
from agents.tools.commands import ending
from agents.workspace.clone import PrivateClone
from agents.workspace.workspace import Workspace, exclusive_directory


class Workbench:
    """Each part is made when it is first needed, so a step pays only for what it uses."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._snapshot = run.task.snapshot
        self.clone = PrivateClone(run.task.repository.store_directory)
        self.sandboxes = Sandboxes(run, self.clone.history / "objects")

    @cached_property
    def workspace(self) -> Workspace:
        run = self._run
        directory = run.resources.enter_context(exclusive_directory(run.task.workspace_directory))
        workspace = Workspace(
            directory, self.clone, base=run.task.base_commit, parent=run.cursor.parent
        )
        if untouched := workspace.bring_to(self._snapshot):
            listing = "\n".join(untouched[:50])
            run.warn(
                f"Not restored, since checkpoints leave out large and regenerable files:\n{listing}"
            )
        return workspace

    def command(self, purpose: str) -> str:
        """The repository's setup, test or lint command. Empty if it has none."""
        detected = self._run.task.context[f"{purpose}_command"] or ""
        return self._run.config.commands.get(purpose, detected)

    @cached_property
    def dependencies(self) -> Dependencies | None:
        """Installed from the commit that the task began on: unreviewed code gets no network."""
        run, command = self._run, self.command("setup")
        if not command:
            return None
        base = run.task.base_commit
        recipe = f"{self.sandboxes.fingerprint}\n{command}\n{run.task.context['manifest_digest']}"
        if "setup" in run.config.commands:
            recipe += base  # A person's own command may depend on any file.

        def export(files: Path) -> None:
            run.log(Event.Kind.INFO, f"Installing dependencies\n{command}")
            self.workspace.write_export(base, files, head=base)

        key = hashlib.sha256(recipe.encode()).hexdigest()[:24]
        dependencies, result = self.sandboxes.install(command, key, export)
        if result:
            self._log(result, "Set-up")
            if dependencies is None:
                raise Fault(
                    f"The set-up command failed ({ending(result)}; its output is in the timeline): "
                    "mend the cause, or set another command or 'none' on the repository's admin "
                    "page, then resume the task."
                )
        return dependencies

    def prepare_for_command(self) -> str:
        """Call before an agent's command. Returns what the agent should know first, if anything."""
        return ""

    def run_command(
        self,
        command: str | Sequence[str],
        timeout: float,
        *,
        actor: str,
        directory: Path | None,
        on_output: Callable[[str], None] | None = None,
    ) -> CommandResult:
        result = self.sandboxes.open(self.workspace.files, self.dependencies).run(
            command,
            timeout=timeout,
            directory=directory,
            cancelled=self._run.cancelled,
            on_output=on_output,
        )
        self.workspace.require_room()
        self._log(result, actor)
        return result

    @property
    def longest_command_seconds(self) -> int:
        return max(settings.SHELL_TIMEOUT_SECONDS, settings.TEST_TIMEOUT_SECONDS)

    @contextmanager
    def changing_files(self) -> Iterator[None]:
        """Whatever happens to the files in here is undone, unless `saving_files` keeps it."""
        self.workspace.unsettle()
        yield
        self.workspace.settle(self._snapshot)

    @contextmanager
    def saving_files(self, always: Sequence[str] = ()) -> Iterator[bool]:
        """Snapshot the files, in one transaction with the caller's writes. True if they changed."""
        snapshot = self.workspace.snapshot(always)
        with self._run.lease.write() as task:
            changed = task.snapshot_tree != snapshot.tree
            task.snapshot, task.snapshot_tree = snapshot.id, snapshot.tree
            yield changed
        self._snapshot = snapshot.id

    def write_tree(self) -> str:
        if self.dependencies is None:
            return self.workspace.write_tree()
        return self.workspace.write_tree(
            partial(self.dependencies.provided, files=self.workspace.files)
        )

    def _log(self, result: CommandResult, actor: str) -> None:
        first, *rest = result.command.splitlines() or [""]
        lines = [
            f"$ {first} ({ending(result)})",
            *rest,
            f"[in {result.directory}, {result.seconds:.1f} s]",
            result.output,
        ]
        level = Event.Level.WARNING if result.exit_code else Event.Level.INFO
        self._run.log(Event.Kind.COMMAND, "\n".join(lines), actor=actor, level=level)
