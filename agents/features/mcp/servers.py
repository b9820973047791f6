"""The servers of one agent's turn. Each is started when it is first needed, and after a fault."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from django.conf import settings

from agents.adapters.context.recipe.values import FILE_NAME
from agents.adapters.context.recipe.values import McpServer as Declared
from agents.adapters.sandbox import SandboxFault
from agents.adapters.sandbox.spawned import Process
from agents.adapters.sandbox.written import remove_written
from agents.features.mcp import remote
from agents.features.mcp.client.guard import ServerFault
from agents.features.mcp.models import McpServer
from agents.harness.tool_provider import ToolSession
from agents.harness.tools.tool import Arguments
from agents.text.cleaning import clipped

if TYPE_CHECKING:
    from agents.features.mcp.client.connection import Connection

START_SECONDS = 60
_LAST_WORDS = 1500
_DYING_SECONDS = 0.5


class Server(ABC):
    """Its methods raise ServerFault."""

    name: str
    fix: str  # Where a person mends it.

    def __init__(self, session: ToolSession) -> None:
        self._session = session
        self._connection: Connection | None = None

    @property
    @abstractmethod
    def address(self) -> str:
        """What it is reached by. Another address is another server."""

    @property
    def key(self) -> str:
        return sha256(f"{self.name} {self.address}".encode()).hexdigest()

    def tools(self) -> list[dict[str, Any]]:
        with self._connected() as connection:
            return connection.tools(START_SECONDS)

    def call(
        self, tool: str, arguments: Arguments, before: Callable[[], None] = lambda: None
    ) -> tuple[str, bool]:
        """`before` is called once the server is ready, just before the call is sent."""
        with self._connected() as connection:
            before()
            return connection.call(tool, arguments, settings.SHELL_TIMEOUT_SECONDS)

    @contextmanager
    def _connected(self) -> Iterator["Connection"]:
        yield self._open_connection()

    def _open_connection(self) -> "Connection":
        if not (self._connection and self._connection.is_open):
            assert self._session.env.turn
            self._connection = self._connect()
            self._session.env.turn.callback(self._connection.close)
        return self._connection

    @abstractmethod
    def _connect(self) -> "Connection": ...


class RemoteServer(Server):
    fix = "An admin can try it under “MCP servers” in the admin."

    def __init__(self, session: ToolSession, row: McpServer) -> None:
        super().__init__(session)
        self.name, self.row = row.name, row

    @property
    def address(self) -> str:
        return self.row.url

    def _connect(self) -> "Connection":
        return remote.connect(self.row, START_SECONDS, self._session.step.cancelled)


class OwnServer(Server):
    """One that the repository declares. It may write the workspace, so use it as a command.

    It is paused between calls, as a background command is. Where it could not be, it gets the
    files read-only.
    """

    fix = f"Its command is under `mcp` in {FILE_NAME}, and runs in the sandbox, with no network."

    def __init__(self, session: ToolSession, name: str, declared: Declared) -> None:
        super().__init__(session)
        self.name, self._declared = name, declared
        self._process: Process | None = None
        self._can_pause = False

    @property
    def address(self) -> str:
        return repr((self._declared.command, sorted(self._declared.variables.items())))

    @contextmanager
    def _connected(self) -> Iterator["Connection"]:
        since = time.time_ns()
        self._set_paused(False)
        if self._process and self._process.exit_code is not None and self._connection:
            self._connection.close()
        try:
            yield self._open_connection()
        except (ServerFault, SandboxFault) as fault:
            said = str(fault) if isinstance(fault, ServerFault) else f"cannot start: {fault}"
            raise ServerFault(f"{said}{self._end(since)}") from None
        finally:
            self._set_paused(True)

    def _set_paused(self, paused: bool) -> None:
        if self._process and self._can_pause:
            self._process.set_paused(paused)

    def _connect(self) -> "Connection":
        # Imported late, so that only a process that uses a server pays for the SDK.
        from agents.features.mcp.client.connection import Connection
        from agents.features.mcp.client.transports import over_pipes

        step, env = self._session.step, self._session.env
        assert env.turn
        if self._process:
            self._process.stop()
        lasting = env.turn.lasting(env.sandboxes.open(env.workspace.files, env.dependencies))
        if failure := lasting.start_services():
            step.warn(step.clean(failure.output))
        self._can_pause = lasting.sandbox.backend.can_pause()
        self._process = process = lasting.spawn(
            self._declared.command, variables=self._declared.variables, writes_tree=self._can_pause
        )
        transport = partial(over_pipes, process.stdin, process.stdout)
        return Connection(transport, step.clean, START_SECONDS, step.cancelled)

    def _end(self, since: int) -> str:
        """End the process. Returns how it ended by itself, and its last words."""
        process, self._process = self._process, None
        if not process:
            return ""
        has_ended = process.wait(_DYING_SECONDS)
        process.stop()
        if process.wrote_too_much:
            remove_written(self._session.env.workspace.files.resolve(), since)
        said = clipped(self._session.step.clean(process.read()).strip(), _LAST_WORDS)
        ending = f" It ended with exit code {process.exit_code}." if has_ended else ""
        return f"{ending}\n{said}".rstrip()
