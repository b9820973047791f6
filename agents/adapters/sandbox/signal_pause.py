"""Pausing a sandbox by signals, on a Linux host that gives us no control group to freeze."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from agents.adapters.sandbox.availability import SandboxFault
from agents.adapters.sandbox.watch import Watch

_HALTING_SECONDS = 10
_FACTS = re.compile(r"^(?:State|\w+_ctxt_switches):\s+(\w+)", re.MULTILINE)
# A parent in vfork cannot be stopped, but sleeps until its stopped child goes on.
_STILL = ("T", "t", "Z", "X", "D")

# For each thread of each process: its state, and how often it has left a CPU.
_Threads = dict[int, dict[str, list[str]]]


class SignalPause:
    """A timer can undo SIGSTOP, so letting the processes go on fails if one has run meanwhile."""

    def __init__(self) -> None:
        self.watch: Watch | None = None  # Set once the command runs.
        self._halted: _Threads = {}

    def set_paused(self, paused: bool) -> None:
        if paused:
            self._halt()
            return
        if self._threads() != self._halted:
            raise SandboxFault("one of its processes ran while it was paused")
        self._signal(self._halted, signal.SIGCONT)

    def _halt(self) -> None:
        deadline, before = time.monotonic() + _HALTING_SECONDS, None
        while True:
            self._halted = now = self._threads()
            states = (facts[0] for threads in now.values() for facts in threads.values())
            if now == before and all(state in _STILL for state in states):
                return
            if time.monotonic() > deadline:
                raise TimeoutError("its processes could not be halted")
            self._signal(now, signal.SIGSTOP)
            before = now
            time.sleep(0.005)

    def _threads(self) -> _Threads:
        """Those inside the sandbox. The launcher must stay awake, to end them if we are killed."""
        found: _Threads = {}
        ours = os.readlink("/proc/self/ns/pid")
        for process in self.watch.process_ids() if self.watch else ():
            with suppress(FileNotFoundError, ProcessLookupError):
                if _namespace_of(process) != ours:
                    found[process] = {
                        thread.name: _FACTS.findall((thread / "status").read_text(errors="replace"))
                        for thread in Path(f"/proc/{process}/task").iterdir()
                    }
        return found

    @staticmethod
    def _signal(processes: _Threads, number: int) -> None:
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process, number)


def _namespace_of(process: int) -> str:
    with suppress(PermissionError):  # Only a process inside would hide it.
        return os.readlink(f"/proc/{process}/ns/pid")
    return ""
