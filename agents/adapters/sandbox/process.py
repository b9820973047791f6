"""Runs a command through a launcher on this machine."""

import contextlib
import os
import select
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import psutil

from agents.adapters.sandbox.availability import SandboxFault, did_not_start
from agents.adapters.sandbox.watch import CHUNK, POLL_SECONDS, Watch

_STOP_SECONDS = 10


def run_process(
    argv: Sequence[str],
    *,
    directory: Path,
    environment: Mapping[str, str],
    stop: Callable[[subprocess.Popen[bytes], socket.socket], None],
    watch: Watch,
    descriptors: Sequence[int] = (),
    may_die: Callable[[], bool] = lambda: True,
) -> int:
    """Run a launcher. Its standard input is a socket, which closes if this process is killed.

    It writes a byte there once the sandbox stands, and exits only when every process of the
    command is dead. `stop` makes it end the command. Unless it `may_die`, it writes a second
    byte when the command has ended.
    """
    control, launcher_end = socket.socketpair()
    with control:
        try:
            process = subprocess.Popen(
                argv,
                cwd=directory,
                env=environment,
                stdin=launcher_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
            )
        except OSError as error:
            raise did_not_start(str(error)) from error
        finally:
            launcher_end.close()
        assert process.stdout is not None
        watch.process_ids = partial(_descendants, process.pid)
        with process.stdout as pipe:
            os.set_blocking(pipe.fileno(), False)
            try:
                _follow(process, pipe.fileno(), control.fileno(), watch)
                signals = _signals(control)
            finally:
                if process.poll() is None:
                    stop(process, control)
                    _await_end(process)
            for chunk in _remaining(pipe.fileno()):
                watch.record(chunk)

    if not (signals or watch.timed_out):
        raise did_not_start(watch.output.text() or f"exit code {process.returncode}")
    if signals == 1 and not (watch.timed_out or may_die()):
        raise SandboxFault("The sandbox was ended from outside, in mid-command: resume the task.")
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _follow(process: subprocess.Popen[bytes], pipe: int, control: int, watch: Watch) -> None:
    """Read the command's output until the launcher exits or time runs out."""
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    poller.register(control, select.POLLIN)
    while process.poll() is None and watch.has_time():
        ready = dict(poller.poll(POLL_SECONDS * 1000))
        if control in ready:
            poller.unregister(control)
            watch.on_start()
        if pipe not in ready:
            continue
        if chunk := os.read(pipe, CHUNK):
            watch.record(chunk)
        else:
            _await_exit(process)


def _descendants(process_id: int) -> list[int]:
    try:
        return [child.pid for child in psutil.Process(process_id).children(recursive=True)]
    except psutil.Error:
        return []


def _await_exit(process: subprocess.Popen[bytes]) -> None:
    """Wait one poll interval for the exit. Popen.wait sleeps in steps, which costs milliseconds."""
    try:
        handle = os.pidfd_open(process.pid)
    except (AttributeError, OSError):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
        return
    poller = select.poll()
    poller.register(handle, select.POLLIN)
    poller.poll(POLL_SECONDS * 1000)
    os.close(handle)


def _signals(control: socket.socket) -> int:
    try:
        return len(control.recv(2, socket.MSG_DONTWAIT))
    except OSError:
        return 0


def _await_end(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _remaining(pipe: int) -> Iterator[bytes]:
    """What the pipe still holds, without waiting for a writer that got away."""
    with contextlib.suppress(BlockingIOError):
        for _ in range(32):
            if not (chunk := os.read(pipe, CHUNK)):
                return
            yield chunk
