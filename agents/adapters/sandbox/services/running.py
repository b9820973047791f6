"""Starts all of a repository's services, with the data that `prepare` gives them."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from agents.adapters.sandbox.command import CommandResult
from agents.adapters.sandbox.sandbox import Sandbox, preparing
from agents.adapters.sandbox.services.programs import variables_for_commands
from agents.adapters.sandbox.services.servers import (
    READY_SECONDS,
    KnownServer,
    NotReady,
    known_server,
    port_for,
    serving,
)
from agents.adapters.sandbox.services.templates import Templates
from agents.adapters.sandbox.spawned import Process
from agents.adapters.sandbox.written import files_below
from agents.adapters.servers.declared import ServicePlan
from agents.adapters.servers.known import KNOWN

_STOP_FLAG = "stop"


@dataclass(frozen=True)
class ServiceSetup:
    plan: ServicePlan
    templates: Templates
    timeout: float  # For `prepare`.
    # Names the tree's files and all else that `prepare` could read. Empty if that is not known.
    key: str = ""
    # The files are exactly those that `key` names, so that what is prepared may be kept.
    is_pristine: bool = False
    on_prepared: Callable[[CommandResult], None] = lambda result: None


class Services(contextlib.ExitStack):
    """Closing ends the servers and deletes their data."""

    def __init__(self, setup: ServiceSetup, cancelled: Callable[[], bool]) -> None:
        super().__init__()
        self._setup, self._plan, self._cancelled = setup, setup.plan, cancelled
        self._processes: dict[str, Process] = {}
        self._variables: dict[str, str] = {}

    def furnished(self, sandbox: Sandbox) -> Sandbox:
        """With the variables that lead to the services. The repository's own come first."""
        variables = {**self._variables, **sandbox.profile.variables}
        return replace(sandbox, profile=replace(sandbox.profile, variables=variables))

    def losses(self) -> str:
        """Names the services that have ended, with their logs."""
        return "\n".join(
            f"[The service {name} ended with exit code {process.exit_code}. Its log ends:\n"
            f"{process.read()[-1000:].strip()}]"
            for name, process in self._processes.items()
            if process.exit_code is not None
        )

    def start(self, sandbox: Sandbox) -> CommandResult | None:
        """Returns the failure of `prepare` or of a service by command, which a change can cause.

        A known server's failure is the machine's, and is raised as a SandboxFault.
        """
        setup, plan = self._setup, self._plan
        servers = self._known_servers(sandbox)
        folders = {server.service.name: server.folder for server in servers}
        key = (setup.key, plan.prepare, [server.identity for server in servers])
        # What `prepare` tells a service by command is in no template.
        has_template = bool(setup.key and plan.prepare and 0 < len(servers) == len(plan.services))
        with preparing():
            is_prepared = has_template and setup.templates.load(key, folders)
        for server in () if is_prepared else servers:
            self._fill_blank(server)
        keeps = has_template and setup.is_pristine and not is_prepared
        self._serve(servers, _STOP_FLAG if keeps else "")

        sandbox = self.furnished(sandbox)
        if failure := self._serve_commands(sandbox):
            return failure
        if is_prepared or not plan.prepare:
            return None
        if keeps:  # The first command puts the packages in place, and may change files' owners.
            sandbox.run(":", timeout=setup.timeout, cancelled=self._cancelled)
        before = keeps and _last_change(sandbox.workspace)
        result = sandbox.run(plan.prepare, timeout=setup.timeout, cancelled=self._cancelled)
        setup.on_prepared(result)
        if result.exit_code:
            return replace(result, output=f"[`prepare` failed: {plan.prepare}]\n{result.output}")
        # Nor are files that it writes, such as a generated client.
        if keeps and _last_change(sandbox.workspace) == before:
            in_order = [self._shut_down(server) for server in servers]
            if all(in_order):
                with preparing():
                    setup.templates.save(key, folders)
            self._serve(servers)
        return None

    def _known_servers(self, sandbox: Sandbox) -> list[KnownServer]:
        known = [service for service in self._plan.services if not service.run]
        servers = []
        for service in sorted(known, key=lambda each: list(KNOWN).index(each.name)):
            folder, port = self.enter_context(sandbox.backend.folder()), port_for(sandbox, service)
            servers.append(known_server(sandbox, service, folder, port, self._cancelled))
            self._variables = variables_for_commands(service, port) | self._variables
        return servers

    @preparing()
    def _fill_blank(self, server: KnownServer) -> None:
        templates, folders = self._setup.templates, {server.service.name: server.folder}
        if not templates.load(server.identity, folders):
            server.create(self._cancelled)
            templates.save(server.identity, folders)

    def _serve(self, servers: list[KnownServer], stop_flag: str = "") -> None:
        for each in servers:
            self._processes[each.service.name] = self.enter_context(
                serving(each.sandbox, each.service, self._cancelled, each.variables, stop_flag)
            )

    def _serve_commands(self, sandbox: Sandbox) -> CommandResult | None:
        for service in (each for each in self._plan.services if each.run):
            began = time.monotonic()
            try:
                self._processes[service.name] = self.enter_context(
                    serving(sandbox, service, self._cancelled, dict(service.variables))
                )
            except NotReady as error:
                tree = str(sandbox.backend.tree_seen_as(sandbox.workspace))
                seconds = time.monotonic() - began
                return CommandResult(service.run, tree, 1, str(error), False, seconds)
        return None

    def _shut_down(self, server: KnownServer) -> bool:
        """Returns whether the server ended in good order, with all of its data written."""
        process = self._processes[server.service.name]
        with contextlib.suppress(OSError):
            (server.folder / _STOP_FLAG).mkdir()
        process.wait(READY_SECONDS, self._cancelled)
        process.stop()
        return process.exit_code == 0


def _last_change(tree: Path) -> int:
    return max(status.st_ctime_ns for status in (tree.stat(), *files_below(tree)))
