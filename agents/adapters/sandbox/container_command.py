"""Runs one command in a container that outlives it."""

import contextlib
import re
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agents.adapters.sandbox.availability import SandboxFault, did_not_start
from agents.adapters.sandbox.backend import TREE
from agents.adapters.sandbox.containers import Container
from agents.adapters.sandbox.engine import engine, engine_faults, find
from agents.adapters.sandbox.identity import sandbox_user
from agents.adapters.sandbox.watch import CHUNK, POLL_SECONDS, Watch

# Standard input comes from the worker, and closes if that is killed. Standard error carries only
# this script's reports. `kill -1` spares the container's first process, which is another user's.
_SUPERVISE = """
    read -r _ || exit
    exec 3<&0 4>&2 </dev/null 2>/dev/null
    (trap '' HUP INT TERM; read -r _ <&3; kill -9 -1) >/dev/null 4>&- &
    trap : HUP INT TERM
    echo started >&4
    (exec "$@" 2>&1 3<&- 4>&-)
    code=$?
    kill -9 -1; wait
    for process in /proc/[0-9]*; do
        [ "$process" = /proc/$$ ] || while kill -9 "${process#/proc/}"; do :; done
    done
    for events in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        while read -r name count; do
            [ "$name" != oom_kill ] || echo "oom $count" >&4
        done <"$events"
    done
    echo "exit $code" >&4
"""
# Official images point these at folders that are read-only here.
_UNSET = ("BUNDLE_APP_CONFIG", "CARGO_HOME", "GOPATH", "MAVEN_CONFIG")
_FRAME = struct.Struct(">BxxxI")  # The stream's number, and the length of what follows.
_OUTPUT = 1
_LONGEST_REPORT = 1000
_KILLED = 137


@dataclass(frozen=True)
class Ending:
    exit_code: int
    out_of_memory: bool
    clean: bool  # If not, only removing the container ends the command for sure.


def run_in_container(
    container: Container, argv: Sequence[str], environment: Mapping[str, str], watch: Watch
) -> Ending:
    # In the script, since Podman refuses the variable with no value by which Docker removes one.
    unset = "".join(f"unset {name}\n" for name in _UNSET if name not in environment)
    with engine_faults():
        execution = engine().exec_create(
            container.id,
            ["/bin/sh", "-c", unset + _SUPERVISE, "sh", *argv],
            stdin=True,
            user="{}:{}".format(*sandbox_user()),
            environment=dict(environment),
            workdir=str(TREE),
        )
        attached = engine().exec_start(execution, socket=True)
    report = b""
    with contextlib.closing(attached), getattr(attached, "_sock", attached) as connection:
        try:
            for stream, data in _frames(connection, watch):
                if stream == _OUTPUT:
                    watch.record(data)
                    continue
                if not report:  # No sooner: the engine hangs if it is paused while it starts one.
                    watch.on_start()
                report = (report + data)[:_LONGEST_REPORT]
        finally:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
    if watch.timed_out:
        return Ending(_KILLED, out_of_memory=False, clean=False)

    with engine_faults():
        details = find(engine().exec_inspect, execution["Id"])
    if details and details["ExitCode"] == 0 and (said := re.search(rb"exit (\d+)\n\Z", report)):
        out_of_memory = bool(re.search(rb"oom [1-9]", report))
        return Ending(int(said[1]), out_of_memory, clean=not out_of_memory)
    if not report.startswith(b"started"):
        raise did_not_start(watch.output.text() + report.decode(errors="replace"))
    if not container.answers():
        raise SandboxFault(
            "The sandbox's container ended in the middle of a command: "
            "check the Docker engine, then resume the task."
        )
    # The command, or the kernel for want of memory, killed the script.
    return Ending(_KILLED, container.ran_out_of_memory(), clean=False)


def _frames(connection: socket.socket, watch: Watch) -> Iterator[tuple[int, bytes]]:
    """Read the command's output frames until the engine hangs up or time runs out."""
    pending = bytearray()
    connection.settimeout(POLL_SECONDS)
    with contextlib.suppress(OSError):
        connection.sendall(b"\n")  # Earlier output could be lost with the HTTP headers.
    while watch.has_time():
        try:
            received = connection.recv(CHUNK)
        except TimeoutError:
            continue
        except OSError:
            return
        if not received:
            return
        pending += received
        while len(pending) >= _FRAME.size:
            stream, length = _FRAME.unpack_from(pending)
            if len(pending) < (end := _FRAME.size + length):
                break
            yield stream, bytes(pending[_FRAME.size : end])
            del pending[:end]
