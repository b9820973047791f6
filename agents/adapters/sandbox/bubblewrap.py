"""Isolation by Linux namespaces. Only options that bubblewrap 0.6 has are required."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from agents.adapters.sandbox.availability import (
    SandboxFault,
    bubblewrap_problem,
    isolation,
    try_bubblewrap,
)
from agents.adapters.sandbox.backend import SCRATCH, TREE, Access, Stage
from agents.adapters.sandbox.cgroups import Groups, limited_groups
from agents.adapters.sandbox.confinement import Confinement, confinement
from agents.adapters.sandbox.dependencies import cache_directories
from agents.adapters.sandbox.identity import account_files, take_back
from agents.adapters.sandbox.mounts import host_mounts
from agents.adapters.sandbox.network_namespace import shared_namespace
from agents.adapters.sandbox.process import run_process
from agents.adapters.sandbox.profile import Limits
from agents.adapters.sandbox.scratch import scratch_directory
from agents.adapters.sandbox.signal_pause import SignalPause
from agents.adapters.sandbox.toolchain import Toolchain, find_toolchain
from agents.adapters.sandbox.watch import Watch

# Runs on the host. If the worker dies, the socket closes and the whole group is killed:
# --die-with-parent alone would leave a child that still awaits bwrap's go-ahead.
_LAUNCH = """
    exec 3<&0
    {{ read -r _; setsid sh -c {clear_away} $$ {groups}; kill -9 0; }} <&3 >/dev/null 2>&1 &
    exec 3<&-
    (set -e; {confine}; exec "$@")
    code=$?
    exec 2>/dev/null
    kill -9 $!; wait; exit $code
"""
# From a session of its own, so that it survives to remove the control groups. In version 1, a
# frozen process dies only when it is thawed.
_CLEAR_AWAY = """
    kill -9 -$0
    for group; do
        [ -e "$group/freezer.state" ] || continue
        kill -9 $(cat "$group/cgroup.procs"); echo THAWED > "$group/freezer.state"
    done
    for group; do for _ in 1 2 3 4 5; do sleep 0.2; rmdir "$group" && break; done; done
"""
# This shell is process 1, and the kernel ends all others before it reports that one's exit. The
# echo fails if the worker died too early for --die-with-parent to notice.
_INIT = """
    {{ {confine}; }} 2>/dev/null; echo >&0 || exit
    exec 3>&0 </dev/null; (exec "$@" 3>&-); code=$?; echo >&3; exit $code
"""


class Bubblewrap:
    mounts_packages = True
    has_own_network = True

    def __init__(self, limits: Limits) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxFault(bubblewrap_problem())
        self._program = program
        self._limits = limits

    def can_pause(self) -> bool:
        with limited_groups(self._limits, freezable=True) as groups:
            return "freezer" in groups.by_controller

    def shared_network(self) -> contextlib.AbstractContextManager[Sequence[str]]:
        return shared_namespace(self._program)

    def folder(self) -> contextlib.AbstractContextManager[Path]:
        return scratch_directory()

    def toolchain(self) -> Toolchain:
        return find_toolchain()

    def tree_seen_as(self, tree: Path) -> Path:
        return TREE

    def scratch_seen_as(self, scratch: Path) -> Path:
        return SCRATCH

    @contextlib.contextmanager
    def stage(self, access: Access) -> Iterator[Stage]:
        descriptors: list[int] = []
        signals = SignalPause()

        def copy(content: bytes, place: str) -> list[str]:
            descriptors.append(descriptor := os.memfd_create("file"))
            held.callback(os.close, descriptor)
            os.pwrite(descriptor, content, 0)
            return ["--file", str(descriptor), place]

        def run(argv: Sequence[str], environment: Mapping[str, str], watch: Watch) -> int:
            signals.watch = watch
            # The command's variables stay off the launcher, which runs on the host: there,
            # LD_LIBRARY_PATH could load a file that an agent wrote.
            exit_code = run_process(
                [*self._launcher(access, scratch, environment, confined, copy), *argv],
                directory=Path("/"),
                environment={},
                stop=functools.partial(_stop, confined.groups),
                watch=watch,
                descriptors=descriptors,
                may_die=confined.groups.ran_out_of_memory,
            )
            if confined.groups.ran_out_of_memory():
                watch.remark(self._limits.out_of_memory)
            return exit_code

        take_back(access.tree)
        with contextlib.ExitStack() as held:
            scratch = held.enter_context(scratch_directory())
            confined = held.enter_context(confinement(self._limits, freezable=access.lasting))
            can_freeze = "freezer" in confined.groups.by_controller
            set_paused = confined.groups.set_frozen if can_freeze else signals.set_paused
            yield Stage(scratch, run, set_paused=set_paused)

    def _launcher(
        self,
        access: Access,
        scratch: Path,
        environment: Mapping[str, str],
        confined: Confinement,
        copy: Callable[[bytes, str], list[str]],
    ) -> list[str]:
        launch = _LAUNCH.format(
            confine="; ".join([":", *confined.outside]),
            clear_away=shlex.quote(_CLEAR_AWAY),
            groups=shlex.join(str(file.parent) for file in confined.groups.join_files),
        )
        options: list[str | Path] = ["/bin/sh", "-c", launch, "sh", *confined.prefix]
        options += [*access.joins, self._program, *isolation(), "--as-pid-1", "--clearenv"]
        for name, value in environment.items():
            options += ["--setenv", name, value]
        options += ["--share-net"] if access.joins else []
        options += ["--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"]
        options += ["--bind", scratch / "tmp", "/tmp"]
        options += host_mounts(access, copy)
        for place, text in account_files(SCRATCH / "home").items():
            options += copy(text.encode(), place)
        options += ["--bind", scratch, SCRATCH]
        options += ["--bind" if access.writes_tree else "--ro-bind", access.tree, TREE]
        for place, source in access.packages.items():
            options += self._package_mounts(source, TREE / place)
        init = _INIT.format(confine="; ".join([":", *confined.inside]))
        options += ["--remount-ro", "/", "--chdir", TREE, "/bin/sh", "-c", init, "sh"]
        return [str(option) for option in options]

    def _package_mounts(self, source: Path, place: Path) -> list[str | Path]:
        """Mounts that let tools write among the packages, but never to the shared cache."""
        if _can_overlay(self._program, source):
            return ["--overlay-src", source, "--tmp-overlay", place]
        options: list[str | Path] = ["--ro-bind", source, place]
        for name in cache_directories(source):
            options += ["--tmpfs", place / name]
        return options


def _stop(groups: Groups, launcher: subprocess.Popen[bytes], control: socket.socket) -> None:
    # Killing process 1, not bwrap, makes bwrap wait until the namespace is empty.
    with contextlib.suppress(psutil.NoSuchProcess):
        for child in psutil.Process(launcher.pid).children():
            for init in child.children():
                # Frozen processes are killed one by one, or they would run on for an instant.
                is_freezable = "freezer" in groups.by_controller
                for process in init.children(recursive=True) if is_freezable else ():
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
                init.kill()
                groups.set_frozen(False)
                return
    with contextlib.suppress(ProcessLookupError):
        os.killpg(launcher.pid, signal.SIGKILL)
    groups.set_frozen(False)


@functools.lru_cache(maxsize=256)
def _can_overlay(program: str, source: Path) -> bool:
    """Try an overlay mount, since support depends on bubblewrap, the kernel and the disk."""
    return try_bubblewrap(program, "--overlay-src", str(source), "--tmp-overlay", "/tmp") is None
