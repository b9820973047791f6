"""A sandbox whose network and processes last for an agent's turn or a deciding run.

Each command and each process still has a sandbox of its own, with its own limits. They share
only the workspace and a network. Nothing is started until it is needed.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from agents.adapters.sandbox.command import CommandResult, objection_to
from agents.adapters.sandbox.sandbox import Sandbox, never
from agents.adapters.sandbox.services.running import Services, ServiceSetup
from agents.adapters.sandbox.spawned import Process, spawn
from agents.adapters.sandbox.written import remove_written

MOST_IN_BACKGROUND = 4
_NO_PORT = "[No open port was seen yet. If it is a server, wait for it within your next command.]\n"


class LastingSandbox(contextlib.ExitStack):
    """Closing ends every process, and deletes the services' data."""

    def __init__(
        self,
        sandbox: Sandbox,
        services: ServiceSetup | None = None,
        cancelled: Callable[[], bool] = never,
    ) -> None:
        super().__init__()
        self.sandbox = sandbox  # May be replaced by one with other packages, on the same tree.
        self._setup = services if services and services.plan else None
        self._cancelled = cancelled
        self._joins: Sequence[str] | None = None
        self._services: Services | None = None
        self._background: dict[str, Process] = {}  # By command.
        self._can_pause = False  # Found out when the first background command starts.
        self._news: list[str] = []

    def start_services(self) -> CommandResult | None:
        """Start them, unless all run already. See `Services.start` for the result."""
        if not self._setup:
            return None
        if self._services:
            if not (losses := self._services.losses()):
                return None
            self._news += [losses, "[The services were started anew, without their data.]"]
            self._services.close()
        self._services, sandbox = None, self._joined()
        services = self.enter_context(Services(self._setup, self._cancelled))
        try:
            failure = services.start(sandbox)
        except BaseException:
            services.close()
            raise
        self._services = services
        return failure

    def run(self, command: str | Sequence[str], **options: Any) -> CommandResult:
        """As `Sandbox.run`. Background commands run for as long as this one does."""
        result = self._current().run(
            command, cancelled=self._cancelled, meanwhile=self._background_running, **options
        )
        for process in self._background.values() if result.wrote_too_much else ():
            process.stop()
        return result

    def run_once(self, command: str | Sequence[str], **options: Any) -> CommandResult:
        """Run a command that decides something. It fails, unrun, if its services do."""
        if failure := self.start_services():
            if on_output := options.get("on_output"):
                on_output(failure.output)
            return failure
        result = self.run(command, **options)
        losses = self._services.losses() if self._services else ""
        return replace(result, output=f"{result.output}\n{losses}") if losses else result

    def spawn(self, command: str | Sequence[str], **options: Any) -> Process:
        """Start a process with `stdin` and `stdout`, which reaches the services that run.

        It can write the workspace at any time: pause it before the host works there.
        """
        self._joined()
        return self.enter_context(spawn(self._current(), command, piped=True, **options))

    def start_in_background(self, command: str, patience: float) -> CommandResult:
        """Start a command, or restart it, and wait until it listens on a port or has ended.

        It is paused whenever no other command runs. So all that it writes is written during a
        call, and it cannot swap a file for a link while the host reads or restores the tree.
        Where it could not be paused, it gets the tree read-only.
        """
        began, since = time.monotonic(), time.time_ns()
        tree = self.sandbox.workspace.resolve()
        seen_as = str(self.sandbox.backend.tree_seen_as(tree))
        self.stop_in_background(command)
        if refusal := objection_to(self.sandbox.argv(command)) or self._why_no_more():
            return CommandResult(command, seen_as, 1, refusal, False, 0)
        self._joined()
        self._can_pause = can_pause = self.sandbox.backend.can_pause()
        process = self.enter_context(spawn(self._current(), command, writes_tree=can_pause))
        self._background[command] = process
        with self._background_running():
            is_settled = process.wait(patience, self._cancelled, until=process.listens)
        if process.exit_code is not None:
            self.stop_in_background(command)
        if process.wrote_too_much:
            remove_written(tree, since)
        note = "" if can_pause else "[On this server, it can write only to $HOME and $TMPDIR.]\n"
        note += "" if is_settled else _NO_PORT
        return CommandResult(
            command,
            seen_as,
            exit_code=process.exit_code or 0,
            output=note + process.read(),
            timed_out=False,
            seconds=time.monotonic() - began,
            wrote_too_much=process.wrote_too_much,
            runs_on=process.exit_code is None,
        )

    def stop_in_background(self, command: str) -> bool:
        """Returns whether there was such a command."""
        if process := self._background.pop(command, None):
            process.stop()
        return process is not None

    def news(self) -> str:
        """What the services and the background commands have done since the last call."""
        news, self._news = self._news, []
        for command, process in list(self._background.items()):
            has_ended, output = process.exit_code is not None, process.read()
            if has_ended:
                self.stop_in_background(command)
            if has_ended or output:
                how = f"ended with exit code {process.exit_code}" if has_ended else "wrote"
                news.append(f"[In the background, `{command}` {how}]\n{output}".rstrip())
        return "\n".join(news)

    def _why_no_more(self) -> str | None:
        running = [name for name, each in self._background.items() if each.exit_code is None]
        if len(running) < MOST_IN_BACKGROUND:
            return None
        return "No more can run in the background. Stop one of these first:\n" + "\n".join(running)

    def _joined(self) -> Sandbox:
        if self._joins is None:
            self._joins = self.enter_context(self.sandbox.backend.shared_network())
        return replace(self.sandbox, joins=self._joins)

    def _current(self) -> Sandbox:
        sandbox = replace(self.sandbox, joins=self._joins or ())
        return self._services.furnished(sandbox) if self._services else sandbox

    @contextlib.contextmanager
    def _background_running(self) -> Iterator[None]:
        try:
            for process in self._background.values():
                process.set_paused(False)
            yield
        finally:
            for process in self._background.values() if self._can_pause else ():
                process.set_paused(True)
