"""A process that runs on in a sandbox while its caller does other things."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from agents.adapters.sandbox.availability import SandboxFault
from agents.adapters.sandbox.backend import Stage
from agents.adapters.sandbox.command import KILLED, objection_to
from agents.adapters.sandbox.disk_watch import TooMuchWritten
from agents.adapters.sandbox.output import BoundedOutput
from agents.adapters.sandbox.sandbox import Sandbox, never
from agents.adapters.sandbox.watch import POLL_SECONDS, Watch
from agents.faults import Cancelled

# The first byte tells the host that both pipes are open.
_PIPED = 'exec <"$0/stdin" >"$0/stdout"; rm "$0/stdin" "$0/stdout"; echo; exec "$@"'
_LISTENING = "0A"  # A socket's state, in /proc/net/tcp.


class Process:
    """Has the limits of a command, but for time. A thread of its own follows it."""

    stdin: IO[bytes]  # Only if it is `piped`. Both are unbuffered, and end when it does.
    stdout: IO[bytes]
    home: Path  # On the host. The process can put anything there, links included.

    def __init__(self) -> None:
        self.exit_code: int | None = None
        self.wrote_too_much = False
        self._is_stopped = self._is_paused = False
        self._ended = threading.Event()
        self._unread, self._lock = BoundedOutput(), threading.Lock()
        self._watch = Watch(math.inf, lambda: self._is_stopped, self._keep)
        self._set_paused: Callable[[bool], None] = lambda paused: None
        self._held = contextlib.ExitStack()

    def read(self) -> str:
        """Its output since the last call, cut as a command's is. If piped, standard error only."""
        with self._lock:
            unread, self._unread = self._unread, BoundedOutput()
        return unread.text()

    def wait(
        self,
        timeout: float,
        cancelled: Callable[[], bool] = never,
        until: Callable[[], bool] = never,
    ) -> bool:
        """Wait for its end, or `until`. Returns False if time ran out first."""
        deadline = time.monotonic() + timeout
        while not (until() or self._ended.wait(POLL_SECONDS / 2)):
            if cancelled():
                raise Cancelled
            if time.monotonic() > deadline:
                return False
        return True

    def listens(self) -> bool:
        """Whether it has a TCP port open. Always False where the host cannot see that."""
        for process in (Path(f"/proc/{each}") for each in self._watch.process_ids()):
            with contextlib.suppress(OSError):
                held = {os.readlink(link) for link in (process / "fd").iterdir()}
                for table in process.glob("net/tcp*"):
                    rows = map(str.split, table.read_text().splitlines())
                    if any(row[3] == _LISTENING and f"socket:[{row[9]}]" in held for row in rows):
                        return True
        return False

    def set_paused(self, paused: bool) -> None:
        """Halt it or let it go on. One that cannot be halted, or did not stay so, is ended.

        Unless `Backend.can_pause`, it could run meanwhile: so write nothing to its tree, and
        trust what you read there only if it is still alive afterwards.
        """
        if self.exit_code is not None or paused == self._is_paused:
            return
        try:
            self._set_paused(paused)
            self._is_paused = paused
        except (OSError, SandboxFault) as error:
            self._keep(f"\n[It was ended: {error}]\n")
            self.stop()

    def stop(self) -> None:
        """Returns once all that it started is dead."""
        self._is_stopped = True
        self._ended.wait()
        self._held.close()

    def _keep(self, text: str) -> None:
        with self._lock:
            self._unread.add(text.encode())

    def _follow(self, run: Callable[[], int], pipe_ends: contextlib.ExitStack) -> None:
        exit_code = KILLED
        try:
            with pipe_ends:
                exit_code = run()
            assert self._watch.disk
            self._watch.disk.check_at_end()
        except Cancelled:
            pass
        except (TooMuchWritten, SandboxFault, OSError) as reason:
            self.wrote_too_much = isinstance(reason, TooMuchWritten)
            self._keep(f"\n[It was ended: {reason}]\n")
        finally:
            self.exit_code = exit_code
            self._ended.set()

    def _make_pipes(self, stage: Stage, pipe_ends: contextlib.ExitStack) -> None:
        """Opened before the process starts, which could put something else in their place."""
        for name, mode, other_end in (("stdin", "wb", os.O_RDONLY), ("stdout", "rb", os.O_RDWR)):
            os.mkfifo(path := stage.scratch / name)
            # Stands for the process's end, so that ours neither blocks nor closes before it does.
            pipe_ends.callback(os.close, os.open(path, other_end | os.O_NONBLOCK))
            setattr(self, name, self._held.enter_context(path.open(mode, buffering=0)))


@contextlib.contextmanager
def spawn(
    sandbox: Sandbox,
    command: str | Sequence[str],
    *,
    variables: Mapping[str, str] | None = None,
    piped: bool = False,
    writes_tree: bool = True,
    home_files: Mapping[str, bytes] | None = None,
    checkout_bytes: Callable[[], int] | None = None,
) -> Iterator[Process]:
    """Start a process in the sandbox's workspace, and end it with the block.

    Its HOME starts with `home_files`. See `Sandbox.run` for `checkout_bytes`.
    Under Docker, `piped` needs an engine that shares this machine's kernel.
    """
    argv, process = sandbox.argv(command), Process()
    if objection := objection_to(argv):
        raise SandboxFault(objection)
    access = sandbox.access(sandbox.workspace.resolve())
    access = replace(access, lasting=True, writes_tree=writes_tree)
    staged = sandbox.staged(access, variables or {}, process._watch, checkout_bytes)
    with process._held, contextlib.ExitStack() as pipe_ends:
        stage, environment = process._held.enter_context(staged)
        process._set_paused = stage.set_paused
        process.home = stage.scratch.resolve() / "home"
        for name, content in (home_files or {}).items():
            (process.home / name).parent.mkdir(parents=True, exist_ok=True)
            (process.home / name).write_bytes(content)
        if piped:
            process._make_pipes(stage, pipe_ends)
            seen_as = sandbox.backend.scratch_seen_as(stage.scratch)
            argv = ["/bin/sh", "-c", _PIPED, str(seen_as), *argv]
        started = threading.Event()
        process._watch.on_start = started.set
        threading.Thread(
            target=process._follow,
            args=(lambda: stage.run(argv, environment, process._watch), pipe_ends.pop_all()),
            daemon=True,
        ).start()
        try:
            while not (started.wait(POLL_SECONDS) or process.exit_code is not None):
                pass
            if piped:
                process.stdout.read(1)
            yield process
        finally:
            process.stop()
