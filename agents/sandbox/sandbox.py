"""One task's sandbox: puts together what a command may reach, and runs it on a backend."""

import contextlib
import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agents.faults import Cancelled
from agents.sandbox import ecosystems
from agents.sandbox.availability import SandboxFault
from agents.sandbox.backend import Access, Backend
from agents.sandbox.bubblewrap import Bubblewrap
from agents.sandbox.dependencies import Dependencies
from agents.sandbox.environment import GIT_CONFIG, OFFLINE, base_environment, python_variables
from agents.sandbox.local import Local
from agents.sandbox.placement import place_dependencies
from agents.sandbox.process import CANNOT_EXECUTE, Outcome, run_process
from agents.sandbox.scratch import remove_abandoned_scratch, scratch_directory
from agents.sandbox.toolchain import Toolchain, fallback_python, find_toolchain, user_packages
from agents.sandbox.virtualenv import is_virtualenv, relocate

_BACKENDS: dict[str, Callable[[], Backend]] = {"bubblewrap": Bubblewrap, "local": Local}


@dataclass(frozen=True)
class CommandResult:
    command: str
    directory: str
    exit_code: int
    output: str
    timed_out: bool
    seconds: float


@dataclass(frozen=True)
class SetupGrant:
    """What the set-up run has and no other: the network, and a prefix to install into."""

    prefix: Path
    search_path: Sequence[Path]
    variables: Mapping[str, str]
    files: Sequence[Path]


def never() -> bool:
    return False


@dataclass(frozen=True)
class Sandbox:
    backend: Backend
    workspace: Path
    hidden: Sequence[Path]
    read_only: Sequence[Path] = ()
    dependencies: Dependencies | None = None
    setup: SetupGrant | None = None
    toolchain: Toolchain = field(default_factory=find_toolchain)

    def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float,
        directory: Path | None = None,
        variables: Mapping[str, str] | None = None,
        cancelled: Callable[[], bool] = never,
        on_output: Callable[[str], None] | None = None,
    ) -> CommandResult:
        """Runs a shell line or an argv in the workspace, or in `directory` in its place."""
        if cancelled():
            raise Cancelled
        started = time.monotonic()
        tree = (directory or self.workspace).resolve()
        if not tree.is_dir():
            raise SandboxFault(f"The workspace {tree} is gone: resume the task to restore it.")
        argv = [self._shell(), "-c", command] if isinstance(command, str) else list(command)

        if objection := _objection(argv):
            outcome = Outcome(CANNOT_EXECUTE, objection, timed_out=False)
        else:
            outcome = self._launch(argv, tree, variables or {}, timeout, cancelled, on_output)
        return CommandResult(
            command=command if isinstance(command, str) else shlex.join(command),
            directory=str(self.backend.tree_seen_as(tree)),
            exit_code=outcome.exit_code,
            output=outcome.output,
            timed_out=outcome.timed_out,
            seconds=time.monotonic() - started,
        )

    def _launch(
        self,
        argv: list[str],
        tree: Path,
        variables: Mapping[str, str],
        timeout: float,
        cancelled: Callable[[], bool],
        on_output: Callable[[str], None] | None,
    ) -> Outcome:
        with contextlib.ExitStack() as cleanup:
            try:
                scratch = cleanup.enter_context(scratch_directory())
                self._furnish(scratch)
                launcher = self.backend.launcher(self._access(tree, scratch))
                environment = {**self._environment(tree, scratch), **variables}
            except OSError as error:
                raise SandboxFault(
                    f"The sandbox could not be prepared ({error}): "
                    "check the free space and the permissions there."
                ) from error
            return run_process(
                [*launcher, *argv],
                directory=tree,
                environment=environment,
                stop=self.backend.stop,
                timeout=timeout,
                cancelled=cancelled,
                on_output=on_output,
            )

    def _shell(self) -> str:
        return self._which("bash") or "/bin/sh"

    def _which(self, name: str) -> str | None:
        """The first program of that name which a command can see."""
        for directory in self.toolchain.search_path:
            is_hidden = any(Path(directory).is_relative_to(path) for path in self.hidden)
            if not is_hidden and (found := shutil.which(name, path=directory)):
                return found
        return None

    def _furnish(self, scratch: Path) -> None:
        for name in ("home", "tmp", "bin"):
            (scratch / name).mkdir()
        (scratch / "home" / ".gitconfig").write_text(GIT_CONFIG)
        if not self._which("python"):
            # Not a symlink: a virtual environment made through one would point into scratch.
            python = shlex.quote(self._which("python3") or str(fallback_python()))
            (scratch / "bin" / "python").write_text(f'#!/bin/sh\nexec {python} "$@"\n')
            (scratch / "bin" / "python").chmod(0o755)

    def _access(self, tree: Path, scratch: Path) -> Access:
        packages = {}
        if self.dependencies:
            packages = place_dependencies(
                self.dependencies,
                tree,
                self.backend.tree_seen_as(tree),
                can_mount=self.backend.mounts_packages,
            )
        return Access(
            tree=tree,
            scratch=scratch,
            hidden=self.hidden,
            tools=[*self.toolchain.files, *(self.setup.files if self.setup else ())],
            read_only=[*self.read_only, *([self.dependencies.root] if self.dependencies else [])],
            writable=[self.setup.prefix] if self.setup else [],
            packages=packages,
            network=self.setup is not None,
        )

    def _environment(self, tree: Path, scratch: Path) -> dict[str, str]:
        private = self.backend.scratch_seen_as(scratch)
        variables = self.toolchain.variables | ({} if self.setup else OFFLINE)
        first: list[Path] = []
        if self.setup:
            first += self.setup.search_path
            variables |= self.setup.variables
        elif virtualenv := self._virtualenv(tree, scratch):
            first.append(virtualenv / "bin")
            variables |= python_variables(virtualenv)
        else:
            variables |= user_packages()
        if self.dependencies:
            variables |= ecosystems.run_variables(self.dependencies.tools, scratch, private)
            first.append(self.dependencies.tools / "bin")
            if "node_modules" in self.dependencies.paths:
                first.append(self.backend.tree_seen_as(tree) / "node_modules" / ".bin")
        search_path: list[str | Path] = [*first, *self.toolchain.search_path, private / "bin"]
        return base_environment(private, search_path) | variables

    def _virtualenv(self, tree: Path, scratch: Path) -> Path | None:
        """The environment that set-up filled, made to import the project from `tree`."""
        if not (dependencies := self.dependencies):
            return None
        seen_as = self.backend.tree_seen_as(tree)
        for name in dependencies.paths:
            if "/" not in name and is_virtualenv(dependencies.tree / name):
                return seen_as / name  # The set-up command made one of its own.
        if not is_virtualenv(dependencies.virtualenv):
            return None
        if str(seen_as) == dependencies.tree_seen_as:
            return dependencies.virtualenv
        copy = self.backend.scratch_seen_as(scratch) / "python"
        moves = {dependencies.tree_seen_as: str(seen_as), str(dependencies.virtualenv): str(copy)}
        relocate(dependencies.virtualenv, scratch / "python", moves)
        return copy


def open_sandbox(
    backend: str,
    *,
    workspace: Path,
    hidden: Sequence[Path],
    read_only: Sequence[Path] = (),
    dependencies: Dependencies | None = None,
) -> Sandbox:
    """A sandbox holds nothing between commands, so it needs no closing."""
    if backend not in _BACKENDS:
        raise SandboxFault(f"There is no sandbox named {backend!r}: use bubblewrap or local.")
    remove_abandoned_scratch()
    return Sandbox(_BACKENDS[backend](), workspace, tuple(hidden), tuple(read_only), dependencies)


def _objection(argv: list[str]) -> str | None:
    """Why no process can be given these arguments. Models write them, so it is no fault."""
    if not argv or not argv[0]:
        return "The command is empty: name a program to run."
    try:
        if any(b"\0" in os.fsencode(argument) for argument in argv):
            return "The command holds a NUL character: write it as an escape instead."
    except UnicodeEncodeError:
        return "The command is not valid Unicode: write such bytes as escapes instead."
    return None
