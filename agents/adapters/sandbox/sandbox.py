"""One task's sandbox: puts together what a command may reach, and runs it on a backend."""

import contextlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.sandbox import ecosystems
from agents.adapters.sandbox.availability import SandboxFault, no_such_backend
from agents.adapters.sandbox.backend import Access, Backend, Stage
from agents.adapters.sandbox.bubblewrap import Bubblewrap
from agents.adapters.sandbox.command import (
    CANNOT_EXECUTE,
    KILLED,
    TIMED_OUT,
    CommandResult,
    objection_to,
)
from agents.adapters.sandbox.dependencies import Dependencies
from agents.adapters.sandbox.disk_watch import DiskWatch, TooMuchWritten
from agents.adapters.sandbox.docker import Docker
from agents.adapters.sandbox.environment import (
    GIT_CONFIG,
    OFFLINE,
    base_environment,
    python_variables,
)
from agents.adapters.sandbox.local import Local
from agents.adapters.sandbox.placement import place_dependencies
from agents.adapters.sandbox.profile import Profile
from agents.adapters.sandbox.toolchain import (
    Toolchain,
    fallback_python,
    user_packages,
    with_programs,
)
from agents.adapters.sandbox.virtualenv import is_virtualenv, relocate
from agents.adapters.sandbox.watch import Watch
from agents.adapters.sandbox.written import remove_written
from agents.faults import Cancelled

_BEST_SHELL = 'command -v bash >/dev/null && exec bash -c "$@"; exec sh -c "$@"'

_BACKENDS: dict[str, Callable[[Profile], Backend]] = {
    "docker": Docker,
    "bubblewrap": lambda profile: Bubblewrap(profile.limits),
    "local": lambda profile: Local(),
}


@dataclass(frozen=True)
class SetupGrant:
    """What the set-up run has and no other: index settings, and a prefix to install into."""

    prefix: Path
    search_path: Sequence[Path]
    variables: Mapping[str, str]
    files: Sequence[Path]


@contextlib.contextmanager
def preparing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxFault(
            f"The sandbox could not be prepared ({error}): "
            "check the free space and the permissions there."
        ) from error


def never() -> bool:
    return False


@dataclass(frozen=True)
class Sandbox:
    backend: Backend
    profile: Profile
    workspace: Path
    hidden: Sequence[Path]
    read_only: Sequence[Path] = ()
    dependencies: Dependencies | None = None
    setup: SetupGrant | None = None
    joins: Sequence[str] = ()  # See `Backend.shared_network`.

    @property
    def toolchain(self) -> Toolchain:
        return with_programs(self.backend.toolchain(), self.profile.programs.values())

    def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float,
        directory: Path | None = None,
        variables: Mapping[str, str] | None = None,
        cancelled: Callable[[], bool] = never,
        on_output: Callable[[str], None] | None = None,
        checkout_bytes: Callable[[], int] | None = None,
        meanwhile: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> CommandResult:
        """Runs a shell line or an argv in the workspace, or in `directory` in its place.

        The disk limit is on what this command writes or, given `checkout_bytes`, on all that the
        tree holds beyond that size. Raises OSError if someone else fills the disk.
        `meanwhile` is entered only for as long as the host does nothing to the tree.
        """
        if cancelled():
            raise Cancelled
        started = time.monotonic()
        tree = (directory or self.workspace).resolve()
        if not tree.is_dir():
            raise SandboxFault(f"The workspace {tree} is gone: resume the task to restore it.")
        argv = self.argv(command)

        watch, wrote_too_much = Watch(timeout, cancelled, on_output), False
        if objection := objection_to(argv):
            watch.output.add(objection.encode())
            exit_code = CANNOT_EXECUTE
        else:
            try:
                staged = self.staged(self.access(tree), variables or {}, watch, checkout_bytes)
                with staged as (stage, environment):
                    with contextlib.ExitStack() as running:
                        watch.on_start = lambda: running.enter_context(meanwhile())
                        exit_code = stage.run(argv, environment, watch)
                    assert watch.disk
                    watch.disk.check_at_end()
            except TooMuchWritten as reason:
                assert watch.disk
                remove_written(tree, watch.disk.started)
                watch.remark(f"[The command was ended, and its writes taken back: {reason}.]")
                exit_code, wrote_too_much = KILLED, True
            watch.record(b"")
        return CommandResult(
            command=command if isinstance(command, str) else shlex.join(command),
            directory=str(self.backend.tree_seen_as(tree)),
            exit_code=TIMED_OUT if watch.timed_out else exit_code,
            output=watch.output.text(),
            timed_out=watch.timed_out,
            seconds=time.monotonic() - started,
            wrote_too_much=wrote_too_much,
        )

    @contextlib.contextmanager
    def staged(
        self,
        access: Access,
        variables: Mapping[str, str],
        watch: Watch,
        checkout_bytes: Callable[[], int] | None = None,
    ) -> Iterator[tuple[Stage, dict[str, str]]]:
        """A stage and the environment for one command. Gives `watch` the disks to follow."""
        with contextlib.ExitStack() as cleanup:
            with preparing():
                stage = cleanup.enter_context(self.backend.stage(access))
                self._furnish(stage.scratch)
                environment = {**self._environment(access.tree, stage.scratch), **variables}
            others = [stage.scratch, *stage.also_writable, *access.writable]
            watch.disk = DiskWatch(self.profile.limits.disk_mb, access.tree, others, checkout_bytes)
            yield stage, environment

    def argv(self, command: str | Sequence[str]) -> list[str]:
        return [*self._shell(), command] if isinstance(command, str) else list(command)

    def _shell(self) -> list[str]:
        if not self.toolchain.on_host:
            return ["/bin/sh", "-c", _BEST_SHELL, "sh"]
        return [self._which("bash") or "/bin/sh", "-c"]

    def _which(self, name: str) -> str | None:
        """The first program of that name which a command can see."""
        for directory in self.toolchain.search_path:
            found = f"{directory}/{name}"
            is_program = os.access(found, os.X_OK) and os.path.isfile(found)
            if is_program and not any(map(Path(directory).is_relative_to, self.hidden)):
                return found
        return None

    def _furnish(self, scratch: Path) -> None:
        for name in ("home", "tmp", "bin", "pinned"):
            (scratch / name).mkdir()
        (scratch / "home" / ".gitconfig").write_text(GIT_CONFIG)
        for name, program in self.profile.programs.items():
            _write_launcher(scratch / "pinned" / name, shlex.quote(program))
        if not self.toolchain.on_host:
            python = "python3"
        elif self._which("python"):
            return
        else:
            python = shlex.quote(self._which("python3") or str(fallback_python()))
        _write_launcher(scratch / "bin" / "python", python)

    @preparing()
    def access(self, tree: Path) -> Access:
        """What a command in `tree` may reach. Puts the installed packages in their places."""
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
            hidden=self.hidden,
            tools=[*self.toolchain.files, *(self.setup.files if self.setup else ())],
            read_only=[*self.read_only, *([self.dependencies.root] if self.dependencies else [])],
            writable=[self.setup.prefix] if self.setup else [],
            packages=packages,
            joins=self.joins,
            network=self.setup is not None and sys.platform != "linux",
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
        elif self.toolchain.on_host:
            variables |= user_packages()
        if self.dependencies:
            variables |= ecosystems.run_variables(self.dependencies.tools, scratch, private)
            first.append(self.dependencies.tools / "bin")
            if "node_modules" in self.dependencies.paths:
                first.append(self.backend.tree_seen_as(tree) / "node_modules" / ".bin")
        first += [private / "pinned"] if self.profile.programs else []
        search_path: list[str | Path] = [*first, *self.toolchain.search_path, private / "bin"]
        return base_environment(private, search_path) | variables | dict(self.profile.variables)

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
    profile: Profile | str,
    *,
    workspace: Path,
    hidden: Sequence[Path],
    read_only: Sequence[Path] = (),
    dependencies: Dependencies | None = None,
) -> Sandbox:
    """A backend's name stands for its default profile. Opening starts nothing."""
    profile = Profile(profile) if isinstance(profile, str) else profile
    if profile.backend not in _BACKENDS:
        raise no_such_backend(profile.backend)
    backend = _BACKENDS[profile.backend](profile)
    return Sandbox(backend, profile, workspace, tuple(hidden), tuple(read_only), dependencies)


def _write_launcher(path: Path, program: str) -> None:
    """Not a symlink: a virtual environment made through one would point into scratch."""
    path.write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    path.chmod(0o755)
