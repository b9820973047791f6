"""One run of an outside agent's program, from its start to the end of its turn or to a halt.

The step's thread does all the work. The connection and the gateway hand it theirs.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from acp import AGENT_METHODS, RequestError, schema
from pydantic import BaseModel

from agents.adapters.llm import ContextOverflow
from agents.adapters.outside.connection import AgentConnection, Misbehaved, Model
from agents.adapters.outside.failures import describe_end, describe_error, describe_stop
from agents.adapters.outside.launch import Endpoint, Launch, command_line, launch_of, showing
from agents.adapters.outside.opening import Opening
from agents.adapters.outside.programs import Program
from agents.faults import Cancelled, CoderFault
from agents.harness.attachments import text_files
from agents.harness.inference import inference_gateway
from agents.harness.manifest_changes import may_change_setup
from agents.harness.outside.inbox import Inbox
from agents.harness.outside.prompt import ATTACHMENTS, last_session, prompt_of
from agents.harness.outside.record import Record
from agents.harness.outside.saving import TRAILING_SECONDS, files_of, paused, save_state
from agents.harness.stuck import reason_to_pause
from agents.harness.tool_provider import ToolSession
from agents.harness.tool_server import ToolServer
from agents.text.cleaning import headline

T = TypeVar("T")

_SILENCE_MARGIN = 1.1  # Beyond the longest command.
_TOOL_PATIENCE_SECONDS = 30  # Programs give up on an MCP call after a minute.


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
        self._is_loading = self._has_loaded = self._is_prompted = False
        self._has_called_model = self._may_need_install = False

    def work(self, *, may_load: bool) -> bool:
        """Returns once the turn's end is stored, or the program must be started again.

        False if it must be started without its session, which failed to load or is too long.
        """
        title, entries = self._program.title, len(self._session.conversation.entries)
        is_usable = True
        with self._env.lending_files(), suppress(_StartAgain):
            try:
                self._work(may_load)
            except Misbehaved as problem:
                if not self._is_loading:
                    raise CoderFault(
                        f"{title} {problem}: resume the task to go on from its last checkpoint, "
                        "or choose another agent."
                    ) from None
                is_usable = False
                self._step.warn(
                    f"{title} could not load its session, so a new one is given the record of its "
                    f"earlier calls.\nIt {problem}."
                )
            except ContextOverflow:
                if not self._has_loaded and len(self._session.conversation.entries) == entries:
                    raise  # A new session would be no shorter.
                is_usable = False
                self._step.warn(
                    f"{title} has outgrown its model's context, so a new session is given the "
                    "record of its latest calls."
                )
        return is_usable

    def _work(self, may_load: bool) -> None:
        session, step, env = self._session, self._step, self._env
        assert env.turn
        sandbox = env.sandboxes.open(env.workspace.files, env.dependencies)
        failure = env.turn.lasting(sandbox).start_services()
        saved, unheard = last_session(session.conversation.entries, self._program.name)
        files = files_of(env, saved) if saved and may_load else {}
        with inference_gateway(
            step,
            showing(self._program, sandbox),
            session.agent,
            barrier=lambda: self._inbox.submit(self._before_reply).result(),
            routes={ToolServer.PATH: self.tools.answer},
        ) as self._gateway:
            launch = self._start(files)
            with self._talking():
                opening = Opening(self._ask, self._program, launch)
                url = self._gateway.url + ToolServer.PATH
                opening.offer_tools(ToolServer.NAME, url, self._gateway.key)
                self._record.program = step.clean(opening.program)
                if saved and files:
                    self._is_loading = True
                    self._session_id = opening.load_session(saved.id)
                    self._is_loading, self._has_loaded = False, True
                else:
                    self._session_id, unheard = opening.new_session(), session.conversation.entries
                notice = step.clean(failure.output) if failure else ""
                self._prompt(prompt_of(session, unheard, notice, takes_images=opening.takes_images))

    def _start(self, session_files: dict[str, bytes]) -> Launch:
        gateway, env = self._gateway, self._env
        assert env.turn
        backend = gateway.sandbox.backend
        self._can_pause = backend.can_pause()
        endpoint = Endpoint(
            gateway.url,
            gateway.key,
            gateway.model,
            gateway.protocol,
            gateway.window,
            gateway.effort,
        )
        workspace = backend.tree_seen_as(gateway.sandbox.workspace.resolve())
        launch = launch_of(self._program, endpoint, str(workspace))
        attached = text_files(self._step, self._session.conversation)
        home = {f"{ATTACHMENTS}/{name}": content for name, content in attached.items()}
        home |= {name: text.encode() for name, text in launch.home.items()}
        self._process = env.turn.lasting(gateway.sandbox).spawn(
            [*gateway.launcher, *command_line(self._program, backend.toolchain().search_path)],
            variables=launch.variables,
            home_files=session_files | home,
            checkout_bytes=env.workspace.checkout_bytes,
        )
        return launch

    def _prompt(self, content: list[schema.TextContentBlock | schema.ImageContentBlock]) -> None:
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
        process, clean = self._process, self._step.clean
        try:
            with self._connection.over(process.stdin, process.stdout):
                yield
        except RequestError as error:
            self._gateway.check_ended()
            raise Misbehaved(f"failed ({headline(clean(describe_error(error)), 500)})") from None
        except ConnectionError:
            if self._connection.problem:
                raise self._connection.problem from None
            process.wait(TRAILING_SECONDS)
            said, in_image = clean(process.read()), self._env.sandboxes.backend == "docker"
            raise describe_end(self._program, process.exit_code, said, in_image=in_image) from None
        finally:
            process.stop()
            self._inbox.close()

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

    def _before_reply(self) -> None:
        """The gateway's barrier. No tool of the coming reply can run until this returns."""
        is_first = not self._has_called_model
        self._has_called_model = self._is_prompted
        if is_first:
            return
        deadline = time.monotonic() + TRAILING_SECONDS
        self._listen()
        while not self._record.is_up_to_date and time.monotonic() < deadline:
            self._inbox.wait()
            self._listen()
        self._save(with_session=True)
        self._halt_if_due()

    def _before_permitting(self) -> None:
        """A program that asks permission gets a checkpoint between the calls of one reply too."""
        self._listen()
        if self._record.ended_calls:
            self._save(with_session=False)
            self._halt_if_due()
            self._step.before_call()

    def _call_tool(self, function: Callable[[], T]) -> T:
        """Have the step's thread make a call of the tool server's, which may use the files."""

        def job() -> T:
            self._listen()
            self._save(with_session=False)
            self._halt_if_due()
            began = time.monotonic()
            if not self._can_pause:
                self._process.stop()
                function()
                raise _StartAgain
            with paused(self._process):
                result = function()
                self._env.workspace.unsettle()
                if time.monotonic() - began > _TOOL_PATIENCE_SECONDS:
                    raise _StartAgain  # It is told the result then.
            return result

        return self._inbox.submit(job).result()

    def _halt_if_due(self) -> None:
        is_long = reason_to_pause(self._session.conversation.replies_since_answer)
        if is_long or self._step.has_waiting_notes() or self._may_need_install:
            raise _StartAgain

    def _save(self, *, with_session: bool, hands_in: bool = False) -> None:
        session_id = self._session_id if with_session else ""
        changed = save_state(
            self._env, self._program, self._process, self._record, session_id, hands_in=hands_in
        )
        self._may_need_install |= may_change_setup(self._step, changed)
        self._connection.renew_allowance()
