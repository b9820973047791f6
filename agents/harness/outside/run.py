"""One run of an outside agent's program, from its start to the end of its turn or to a halt.

The step's thread does all the work. The connection and the gateway hand it theirs.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from acp import AGENT_METHODS, RequestError, schema
from pydantic import BaseModel

from agents.adapters.outside.connection import AgentConnection, Misbehaved, Model
from agents.adapters.outside.failures import describe_end, describe_error, describe_stop
from agents.adapters.outside.launch import Endpoint, command_line, launch_of, showing
from agents.adapters.outside.opening import Opening
from agents.adapters.outside.programs import Program
from agents.adapters.outside.sessions import session_files
from agents.faults import Cancelled, Fault
from agents.harness.inference import inference_gateway
from agents.harness.manifest_changes import may_change_setup
from agents.harness.outside.inbox import Inbox
from agents.harness.outside.prompt import SavedSession, last_session, prompt_of
from agents.harness.outside.record import Record
from agents.harness.stuck import reason_to_pause
from agents.harness.tool_provider import ToolSession
from agents.harness.tool_server import ToolServer
from agents.text.cleaning import headline
from checkpoints.store import StoreError

T = TypeVar("T")

# A program's reports and session files may trail its next model call by a moment.
_TRAILING_SECONDS = 3
_SILENCE_MARGIN = 1.1  # Beyond the longest command.


class _StartAgain(Exception):
    """The program's state is saved, and something must happen before it goes on."""


class ProgramRun:
    def __init__(self, session: ToolSession, program: Program) -> None:
        self._session, self._program = session, program
        self._step, self._env = session.step, session.env
        self._inbox = Inbox()
        self._record = Record(session)
        self.tools = ToolServer(session, self._call_tool)
        self._connection = AgentConnection(
            self._inbox.tell, lambda: self._inbox.submit(self._before_permitting)
        )
        self._session_id = ""
        self._is_prompted = self._has_called_model = self._may_need_install = False

    def work(self) -> None:
        """Returns once the turn's end is stored, or the program must be started again."""
        with self._env.lending_files(), suppress(_StartAgain):
            try:
                self._work()
            except Misbehaved as problem:
                raise Fault(
                    f"{self._program.title} {problem}: resume the task to go on from its last "
                    "checkpoint, or choose another agent."
                ) from None

    def _work(self) -> None:
        session, step, env = self._session, self._step, self._env
        assert env.turn
        sandbox = env.sandboxes.open(env.workspace.files, env.dependencies)
        failure = env.turn.lasting(sandbox).start_services()
        self._can_pause = sandbox.backend.can_pause()
        saved, unheard = last_session(session.conversation.entries, self._program.name)
        files = self._files_of(saved)
        with inference_gateway(
            step,
            showing(self._program, sandbox),
            session.agent,
            barrier=lambda: self._inbox.submit(self._before_reply).result(),
            routes={ToolServer.PATH: self.tools.answer},
        ) as gateway:
            self._gateway = gateway
            endpoint = Endpoint(
                gateway.url,
                gateway.key,
                gateway.model,
                gateway.protocol,
                gateway.window,
                gateway.effort,
            )
            workspace = str(sandbox.backend.tree_seen_as(sandbox.workspace.resolve()))
            launch = launch_of(self._program, endpoint, workspace)
            command = command_line(self._program, sandbox.backend.toolchain().search_path)
            self._process = env.turn.lasting(gateway.sandbox).spawn(
                [*gateway.launcher, *command],
                variables=launch.variables,
                home_files=files | {name: text.encode() for name, text in launch.home.items()},
                checkout_bytes=env.workspace.checkout_bytes,
            )
            with self._talking():
                opening = Opening(self._ask, self._program, launch, workspace)
                opening.offer_tools(ToolServer.NAME, gateway.url + ToolServer.PATH, gateway.key)
                self._record.program = step.clean(opening.program)
                self._session_id, is_loaded = opening.open(saved.id if saved and files else "")
                if saved and not is_loaded:
                    unheard = session.conversation.entries
                    step.warn(
                        f"{self._program.title} could not load its session, so a new one is given "
                        "the record of its earlier calls."
                    )
                notices = [step.clean(failure.output)] if failure else []
                self._prompt([schema.TextContentBlock(text=prompt_of(session, unheard, notices))])

    def _prompt(self, content: list[schema.TextContentBlock]) -> None:
        self._inbox.updates()  # Loading a session replays it.
        self._is_prompted = True
        request = schema.PromptRequest(session_id=self._session_id, prompt=[*content])
        answer = self._ask(AGENT_METHODS["session_prompt"], request, schema.PromptResponse)
        self._gateway.check_ended()
        self._save(with_session=True, hands_in=answer.stop_reason == "end_turn")
        if answer.stop_reason != "end_turn":
            raise Misbehaved(describe_stop(answer.stop_reason))

    @contextmanager
    def _talking(self) -> Iterator[None]:
        process = self._process
        try:
            with self._connection.over(process.stdin, process.stdout):
                try:
                    yield
                except RequestError as error:
                    self._gateway.check_ended()
                    said = headline(self._step.clean(describe_error(error)), 500)
                    raise Misbehaved(f"failed ({said})") from None
                except ConnectionError:
                    raise self._connection.problem or self._end() from None
        finally:
            process.stop()
            self._inbox.close()

    def _end(self) -> Exception:
        self._process.wait(_TRAILING_SECONDS)
        in_image = self._env.sandboxes.backend == "docker"
        said = self._step.clean(self._process.read())
        return describe_end(self._program, self._process.exit_code, said, in_image=in_image)

    def _ask(self, method: str, request: BaseModel, answer: type[Model]) -> Model:
        """Serve the program and the gateway until the answer comes."""
        self._connection.renew_allowance()
        future = self._connection.ask(method, request, answer)
        future.add_done_callback(lambda _: self._inbox.wake())
        patience = self._env.longest_command_seconds * _SILENCE_MARGIN
        progressed = time.monotonic()
        while True:
            is_answered = future.done()
            has_progressed = self._listen()
            if self._connection.problem:
                raise self._connection.problem
            if is_answered:
                return future.result()
            self._gateway.check()
            if self._inbox.run_job() or has_progressed or self._gateway.calls_in_flight:
                progressed = time.monotonic()
            elif time.monotonic() - progressed > patience:
                raise Misbehaved(
                    f"hung, with no model call and no tool call ending in {patience:.0f} seconds "
                    "(TEST_TIMEOUT_SECONDS sets that)"
                )
            self._inbox.wait()

    def _listen(self) -> bool:
        """Record the program's reports. Returns whether they show progress."""
        if self._step.cancelled():
            raise Cancelled
        updates = self._inbox.updates()
        return self._is_prompted and sum(map(self._record.take, updates)) > 0

    def _listen_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _TRAILING_SECONDS
        self._listen()
        while not condition() and time.monotonic() < deadline:
            self._inbox.wait()
            self._listen()

    def _before_reply(self) -> None:
        """The gateway's barrier. No tool of the coming reply can run until this returns."""
        is_first, self._has_called_model = not self._has_called_model, True
        if is_first:
            return
        self._listen_until(lambda: self._record.is_up_to_date)
        self._save(with_session=True)
        self._halt_if_due()

    def _before_permitting(self) -> None:
        """A program that asks permission gets a checkpoint between the calls of one reply too."""
        self._listen()
        if self._record.ended_calls:
            self._save(with_session=False)
            self._halt_if_due()
            self._step.before_call()

    def _halt_if_due(self) -> None:
        is_long = reason_to_pause(self._session.conversation.replies_since_answer)
        if is_long or self._step.has_waiting_notes() or self._may_need_install:
            raise _StartAgain

    def _call_tool(self, function: Callable[[], T]) -> T:
        """Have the step's thread make a call of the tool server's, which may use the files."""

        def job() -> T:
            self._listen()
            self._save(with_session=False)
            if not self._can_pause:
                self._process.stop()
                function()
                raise _StartAgain
            with self._paused():
                result = function()
                self._env.workspace.unsettle()
            return result

        return self._inbox.submit(job).result()

    def _save(self, *, with_session: bool, hands_in: bool = False) -> None:
        """Snapshot the files, and store the calls that led to them."""
        with_session &= hands_in or not self._record.open_calls
        deadline = time.monotonic() + _TRAILING_SECONDS
        home, calls = self._process.home, [call.id for call in self._record.ended_calls]
        while True:
            with self._paused():
                files = session_files(self._program, home, calls) if with_session else {}
                if files is not None or time.monotonic() > deadline:
                    snapshot = self._env.workspace.snapshot(attach=_by_name(files or {}))
                    break
            self._inbox.wait()
        changed = self._env.workspace.changed_paths(self._env.snapshot, snapshot.id)
        session = SavedSession(self._program.name, self._session_id, snapshot.id, list(files or ()))
        self._record.save(
            snapshot, session if files else None, has_changed=bool(changed), hands_in=hands_in
        )
        self._connection.renew_allowance()
        self._may_need_install |= may_change_setup(self._step, changed)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """The program could otherwise swap a file for a link while the host reads it."""
        process = self._process
        process.set_paused(True)
        yield
        process.set_paused(False)
        if process.exit_code is not None:
            raise self._end()

    def _files_of(self, saved: SavedSession | None) -> dict[str, bytes]:
        with suppress(StoreError):  # Retention frees the snapshots that no checkpoint names.
            if saved:
                read = self._env.workspace.attached_file
                return {name: read(saved.snapshot, quote(name, "")) for name in saved.files}
        return {}


def _by_name(files: dict[str, Path]) -> dict[str, str]:
    return {quote(name, ""): str(path) for name, path in files.items()}
