"""Joins a sandbox that has a network of its own to a gateway in the worker."""

import contextlib
import os
import shutil
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.gateway.endpoint import Endpoint
from agents.adapters.gateway.purpose import Purpose
from agents.adapters.gateway.server import serving
from agents.adapters.sandbox.sandbox import Sandbox
from agents.adapters.sandbox.toolchain import fallback_python

_PORT = 18118
_BACKLOG = 1024
_PROGRAMS = Path(__file__).parent / "programs"
# An image is not ours to choose, so the forwarder comes in three languages. It ends with the
# sandbox.
_FORWARD = """
    (
        cd "$1" && python=$2 ports=$3 && unset PERL5OPT NODE_OPTIONS || exit
        {
            "$python" -I -S forward.py $ports || perl forward.pl $ports || node forward.cjs $ports &
        } </dev/null 2>/dev/null | read -r _
    ) || echo "[There is no network: the way to the gateway needs python3, perl or node." \\
        "Add one of them to the image.]" >&2
    shift 3; exec "$@"
"""


@dataclass(frozen=True)
class WayOut:
    host: str  # Where commands find the gateway.
    port: int
    launcher: Sequence[str] = ()  # Goes before a command's arguments.


@contextlib.contextmanager
def way_out(
    sandbox: Sandbox, purpose: Purpose | Endpoint, folder: Path, loopback: Mapping[int, str]
) -> Iterator[WayOut]:
    """Run a gateway. `folder` is private, and must be among the sandbox's `read_only`.

    `loopback` has ports at which the sandbox finds a host and port of the worker's, through the
    gateway: some programs never ask a proxy for a loopback address.
    """
    with contextlib.ExitStack() as held:
        if sandbox.profile.backend == "local" or sys.platform != "linux":
            # No Unix socket reaches into the virtual machine that Docker has on other systems.
            listener = held.enter_context(socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG))
            held.enter_context(serving(purpose, {listener: None}))
            host = "127.0.0.1" if sandbox.toolchain.on_host else "host.docker.internal"
            yield WayOut(host, listener.getsockname()[1])
            return
        ports = {**loopback, _PORT: None}
        listeners = {held.enter_context(_listen(folder, port)): to for port, to in ports.items()}
        held.enter_context(serving(purpose, listeners))
        for program in _PROGRAMS.glob("forward.*"):
            shutil.copyfile(program, folder / program.name)
        python = str(fallback_python()) if sandbox.toolchain.on_host else "python3"
        arguments = [str(folder), python, " ".join(map(str, ports))]
        yield WayOut("127.0.0.1", _PORT, ["/bin/sh", "-c", _FORWARD, "sh", *arguments])


@contextlib.contextmanager
def _listen(folder: Path, port: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            listener.bind(f"/proc/self/fd/{descriptor}/{port}")  # A socket's path must be short.
        finally:
            os.close(descriptor)
        listener.listen(_BACKLOG)
        yield listener
