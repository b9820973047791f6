"""Plain processes: a clean environment and a time limit, but no isolation."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from agents.adapters.sandbox.backend import Access, Stage
from agents.adapters.sandbox.process import run_process
from agents.adapters.sandbox.scratch import scratch_directory
from agents.adapters.sandbox.toolchain import Toolchain, find_toolchain
from agents.adapters.sandbox.watch import Watch

_SUPERVISOR = Path(__file__).parent / "programs" / "supervise.py"


class Local:
    mounts_packages = False
    has_own_network = False

    def can_pause(self) -> bool:
        return True

    def shared_network(self) -> contextlib.AbstractContextManager[Sequence[str]]:
        return contextlib.nullcontext(())

    def folder(self) -> contextlib.AbstractContextManager[Path]:
        return scratch_directory()

    def toolchain(self) -> Toolchain:
        return find_toolchain()

    def tree_seen_as(self, tree: Path) -> Path:
        return tree

    def scratch_seen_as(self, scratch: Path) -> Path:
        return scratch

    @contextlib.contextmanager
    def stage(self, access: Access) -> Iterator[Stage]:
        watches: list[Watch] = []

        def set_paused(paused: bool) -> None:
            for watch in watches:
                _signal_all(watch, signal.SIGSTOP if paused else signal.SIGCONT)

        def run(argv: Sequence[str], environment: Mapping[str, str], watch: Watch) -> int:
            watches.append(watch)
            # -I and -S keep the tree's files out of the supervisor's imports, and start it faster.
            psutil_location = Path(psutil.__file__).parent.parent
            launcher = [sys.executable, "-I", "-S", "-B", str(_SUPERVISOR), str(psutil_location)]
            return run_process(
                [*launcher, *argv],
                directory=access.tree,
                environment=environment,
                stop=_stop,
                watch=watch,
            )

        with scratch_directory() as scratch:
            yield Stage(scratch, run, set_paused=set_paused)


def _signal_all(watch: Watch, number: int) -> None:
    """Signal a command's processes, and to halt them, also those started meanwhile."""
    signalled: set[int] = set()
    while new := set(watch.process_ids()) - signalled:
        for process_id in new:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process_id, number)
        if number == signal.SIGCONT:
            return
        signalled |= new


def _stop(supervisor: subprocess.Popen[bytes], control: socket.socket) -> None:
    with contextlib.suppress(OSError):
        control.shutdown(socket.SHUT_RDWR)
