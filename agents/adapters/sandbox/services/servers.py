"""Starts one service in a sandbox of its own, on the network that the commands share."""

import contextlib
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agents.adapters.sandbox.availability import SandboxFault
from agents.adapters.sandbox.engine import require_image
from agents.adapters.sandbox.sandbox import Sandbox, open_sandbox
from agents.adapters.sandbox.services.programs import image_of, on_host, settings_of
from agents.adapters.sandbox.spawned import Process, spawn
from agents.adapters.servers.declared import Service, ServicePlan
from agents.adapters.servers.known import KNOWN

READY_SECONDS = 90

_IS_READY = "[The service is ready.]"
_LOG_CHARACTERS = 3000
# Takes the lines that start the server and try it, and a folder whose appearance asks it to end.
_SERVE = f"""
    (eval "$1") & server=$!
    until (eval "$2") >/dev/null 2>&1; do
        kill -0 $server 2>/dev/null || {{ wait $server; exit; }}
        sleep 0.02
    done
    echo '{_IS_READY}'
    if [ -n "$3" ]; then
        until [ -d "$3" ]; do kill -0 $server || exit; sleep 0.05; done
        kill $server
    fi
    wait $server
"""


class NotReady(SandboxFault):
    """The message ends with the service's log."""


@contextlib.contextmanager
def serving(
    sandbox: Sandbox,
    service: Service,
    cancelled: Callable[[], bool],
    variables: dict[str, str],
    stop_flag: str = "",
) -> Iterator[Process]:
    """Enters once the service is ready. The repository's own services cannot write its files."""
    server = None if service.run else KNOWN[service.name]
    start, ready = (server.start, server.ready) if server else (service.run, service.ready)
    argv = [*sandbox.argv(_SERVE), "sh", start, ready or ":", stop_flag]
    with spawn(sandbox, argv, variables=variables, writes_tree=bool(server)) as process:
        log = ""

        def is_ready() -> bool:
            nonlocal log
            log = log[-_LOG_CHARACTERS:] + process.read()
            return _IS_READY in log

        in_time = process.wait(READY_SECONDS, cancelled, until=is_ready)
        if process.exit_code is not None or not in_time:
            is_ready()
            how = f"ended with exit code {process.exit_code}"
            how = how if in_time else f"was not ready after {READY_SECONDS} s"
            log = log.replace(_IS_READY, "").strip()
            raise NotReady(f"The service {service.name} {how}. Its log:\n{log or '(empty)'}")
        yield process


@dataclass(frozen=True)
class KnownServer:
    service: Service
    sandbox: Sandbox  # Its workspace is the server's own folder. It sees nothing of the task.
    port: int
    variables: dict[str, str]
    identity: str  # Differs wherever the data that it creates could.

    @property
    def folder(self) -> Path:
        return self.sandbox.workspace

    def create(self, cancelled: Callable[[], bool]) -> None:
        """Make its empty database, out of reach of every command."""
        script = f"set -e\n{KNOWN[self.service.name].create}"
        result = replace(self.sandbox, joins=()).run(
            script, timeout=READY_SECONDS, variables=self.variables, cancelled=cancelled
        )
        if result.exit_code:
            raise NotReady(
                f"The service {self.service.name} could not create its database. "
                f"Its log:\n{result.output[-_LOG_CHARACTERS:]}"
            )


def programs_identity(backend: str, service: Service, cancelled: Callable[[], bool]) -> str:
    """Raises SandboxFault, with the fix, if the server's programs cannot be had."""
    if backend != "docker":
        return repr(on_host(service))
    return require_image(image_of(service), cancelled)["Id"]


def plan_fingerprint(backend: str, plan: ServicePlan, cancelled: Callable[[], bool]) -> str:
    """Differs wherever the services could make a run end differently. Empty if there are none."""
    known = (service for service in plan.services if not service.run)
    programs = [programs_identity(backend, service, cancelled) for service in known]
    return repr((plan, programs)) if plan else ""


def known_server(
    beside: Sandbox, service: Service, folder: Path, port: int, cancelled: Callable[[], bool]
) -> KnownServer:
    profile = replace(beside.profile, variables={}, image=image_of(service))
    identity = repr(
        (service, KNOWN[service.name], programs_identity(profile.backend, service, cancelled))
    )
    sandbox = open_sandbox(profile, workspace=folder, hidden=beside.hidden)
    variables = {f"DB_{name.upper()}": text for name, text in settings_of(service).items()}
    variables = {**service.variables, **variables, "PORT": str(port)}
    if sandbox.toolchain.on_host:
        variables["PATH"] = ":".join([on_host(service).folder, *sandbox.toolchain.search_path])
    return KnownServer(service, replace(sandbox, joins=beside.joins), port, variables, identity)


def port_for(sandbox: Sandbox, service: Service) -> int:
    """With no network of its own, the usual port may be that of the host's real database."""
    if sandbox.backend.has_own_network:
        return service.port or KNOWN[service.name].port
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
