"""Gives a task the sandbox that the installation and its repository ask for."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from django.conf import settings

from agents.harness.run import Run
from agents.models import Repository
from agents.queries.configuration import sandbox_backend
from agents.sandbox import CommandResult, Dependencies, Sandbox, install_dependencies, open_sandbox

_WHERE_COMMANDS_RUN = {
    "bubblewrap": "Commands run in a bubblewrap sandbox, with no network and no secrets.",
    "local": "Commands run as plain processes, with no sandbox.",
}


class Sandboxes:
    def __init__(self, run: Run, git_objects: Path) -> None:
        self._run = run
        self._git_objects = git_objects

    @cached_property
    def backend(self) -> str:
        return sandbox_backend()

    @property
    def description(self) -> str:
        return _WHERE_COMMANDS_RUN[self.backend]

    @property
    def fingerprint(self) -> str:
        """Differs wherever an installation or a test run could come out differently."""
        return self.backend

    def open(
        self, workspace: Path, dependencies: Dependencies | None, read_only: Sequence[Path] = ()
    ) -> Sandbox:
        return open_sandbox(
            self.backend,
            workspace=workspace,
            hidden=self._hidden,
            read_only=[self._git_objects, *read_only],
            dependencies=dependencies,
        )

    def install(
        self, command: str, key: str, export: Callable[[Path], None]
    ) -> tuple[Dependencies | None, CommandResult | None]:
        return install_dependencies(
            self.backend,
            command=command,
            cache=self._run.task.repository.dependencies_directory,
            key=key,
            export=export,
            hidden=self._hidden,
            read_only=[self._git_objects],
            timeout=settings.SETUP_TIMEOUT_SECONDS,
            cancelled=self._run.cancelled,
        )

    @cached_property
    def _hidden(self) -> list[Path]:
        checkouts = map(Path, Repository.objects.values_list("path", flat=True))
        own = (settings.DAEDALUS_HOME, settings.DAEDALUS_WORKSPACE_DIR, Path(".env").resolve())
        return [*own, *checkouts]
