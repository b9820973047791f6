"""An outside agent's calls to its model: metered, and held back until the barrier has run."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace

import h11
import httpx
from django.db import connection

from agents.adapters import llm
from agents.adapters.gateway.endpoint import Caller
from agents.adapters.inference.relay import Rejected, Relay
from agents.adapters.inference.requests import BadRequest, ProgramRequest, read_request
from agents.adapters.inference.translation import Translator
from agents.adapters.inference.wire import Wire
from agents.adapters.llm.calls import pauses
from agents.adapters.llm.faults import TransientFault
from agents.adapters.providers.protocols import spoken_by
from agents.faults import Cancelled
from agents.harness.metering import MeteredCall, Request, paid_reply
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.log_context import for_current_task
from agents.models import Event
from agents.retrying import retry

_MOST_AT_ONCE = 8  # Each holds its request and its reply in memory. Further ones wait their turn.
_MOST_FAULTS_IN_A_ROW = 6
_POLL_SECONDS = 0.1


class _Left(Exception):
    """The program no longer waits for this reply."""


class ProgramCalls:
    """Its methods are called from many threads at once."""

    def __init__(self, step: StepContext, agent: Agent, barrier: Callable[[], None]) -> None:
        self.in_flight = 0
        # Of the latest request with tools. The program was told, and may yet recover.
        self.last_fault: llm.ModelFault | None = None
        self.step, self.agent, self.translator = step, agent, Translator()
        self._secrets = step.secrets
        self._barrier = for_current_task(barrier)
        self._barrier_thread = ThreadPoolExecutor(1, thread_name_prefix="barrier")
        self._changed = threading.Condition()
        self._faults_in_a_row = 0
        self._reason: Exception | None = None  # Why nothing more is answered.
        self._is_closed = False

    def check(self) -> None:
        if self.step.cancelled():
            raise Cancelled
        if self._reason:
            raise self._reason

    def close(self) -> None:
        """Returns once every call is counted. The sandbox's connections must be closed already."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self.in_flight)
        self._barrier_thread.submit(lambda: connection.close())
        self._barrier_thread.shutdown()

    def answer(self, wire: Wire, caller: Caller) -> None:
        try:
            with self._place():
                self._answer(wire, caller)
        except BadRequest as error:
            caller.respond(httpx.Response(400, json=wire.error(str(error))))
        except _Left:
            pass
        except _Halt as halt:
            self.halt(halt.reason, caller)

    def halt(self, reason: Exception, caller: Caller) -> None:
        """Answer nothing from now on. An error would end up in the program's conversation."""
        self._reason = self._reason or reason
        while not (self._is_closed or caller.has_left()):
            time.sleep(_POLL_SECONDS)

    def note(self, fault: llm.ModelFault | None) -> None:
        """Note how a request with tools ended. Too many faults in a row halt the gateway."""
        with self._changed:
            self.last_fault = fault
            self._faults_in_a_row = self._faults_in_a_row + 1 if fault else 0
            if fault and self._faults_in_a_row >= _MOST_FAULTS_IN_A_ROW:
                raise _Halt(fault)

    @contextmanager
    def _place(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or self.in_flight < _MOST_AT_ONCE)
            if self._is_closed:
                raise _Left
            self.in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self.in_flight -= 1
                self._changed.notify_all()

    def _answer(self, wire: Wire, caller: Caller) -> None:
        asked = read_request(wire, caller.read(), self._secrets)
        if asked.only_counts:
            caller.respond(httpx.Response(200, json=wire.counted(asked.estimate)))
            return
        if self._reason:
            raise _Halt(self._reason)
        barriers = [self._barrier_thread.submit(self._barrier)] if asked.tools else []

        def is_given_up() -> bool:
            return self._is_closed or self.step.cancelled() or caller.has_left()

        try:
            _Call(self, asked, caller, barriers, is_given_up).answer()
        except (BadRequest, _Halt):
            raise
        except Exception as error:
            if type(error) is Cancelled and (self._is_closed or caller.has_left()):
                raise _Left from None
            wait(barriers)  # So that the step goes on from all that the program has done.
            raise _Halt(error) from None


class _Halt(Exception):
    def __init__(self, reason: Exception) -> None:
        super().__init__()
        self.reason = reason


class _Call:
    def __init__(
        self,
        calls: ProgramCalls,
        asked: ProgramRequest,
        caller: Caller,
        barriers: list[Future[None]],
        is_given_up: Callable[[], bool],
    ) -> None:
        self._calls, self._asked, self._caller = calls, asked, caller
        self._barriers, self._is_given_up = barriers, is_given_up
        self._step, self._agent = calls.step, calls.agent
        self._request = Request(self._agent.model_role, self._agent.role, [])

    def answer(self) -> None:
        step, wire = self._step, self._asked.wire
        model = step.config.models[self._agent.model_role]
        try:
            if wire.protocol == spoken_by(model, step.environment):
                pause_after = pauses(step.environment, self._report_retry)
                retry(self._relay, TransientFault, pause_after, self._is_given_up)
            else:
                self._translate()
        except Rejected as rejection:
            self._note(rejection.fault)
            self._respond(rejection.response)
        except llm.ContextOverflow as overflow:
            self._note(overflow)
            self._respond(httpx.Response(400, json=wire.error(str(overflow), is_overflow=True)))

    def _translate(self) -> None:
        asked, translator = self._asked, self._calls.translator
        actor = self._agent.name if asked.tools else ""
        request = replace(
            self._request, messages=translator.messages(asked), tools=asked.tools, actor=actor
        )
        with paid_reply(self._step, request, self._is_given_up) as reply:
            pass  # The program stores the reply.
        self._note(None)
        self._respond(translator.response(asked, reply))

    def _relay(self) -> None:
        step, asked = self._step, self._asked
        step.before_call()
        sizes = replace(self._request, known_estimate=asked.estimate, reply_limit=asked.reply_limit)
        call = MeteredCall(step, sizes)
        question, relay = call.question(), None
        try:
            with Relay(asked, question, step.environment, step.secrets) as relay:
                pieces = relay.pieces(self._is_given_up)
                body = self._noted(relay, itertools.chain([next(pieces)], pieces))
                headers = {"content-type": relay.content_type}
                self._respond(httpx.Response(200, headers=headers, content=body))
        finally:
            if relay and (usage := relay.usage()):
                call.count(question.model, usage, unfinished=not relay.is_whole)
            else:
                call.close()

    def _noted(self, relay: Relay, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Once a part is handed on, only the program can ask again, so it is told of a failure."""
        is_noted = False
        try:
            for piece in pieces:
                if relay.is_whole and not is_noted:  # Before the program can end its turn.
                    is_noted = True
                    self._note(relay.declined)
                yield piece
        except (TransientFault, llm.ContextOverflow) as fault:
            self._note(fault)
            if isinstance(fault, TransientFault):
                self._report_retry(f"{fault.cause}.")
            if not relay.error_event:
                raise ConnectionAbortedError from None
            yield relay.error_event

    def _respond(self, response: httpx.Response) -> None:
        while wait(self._barriers, _POLL_SECONDS).not_done:
            if self._is_given_up():
                raise Cancelled
        for barrier in self._barriers:
            barrier.result()
        with suppress(ConnectionError, h11.ProtocolError):
            self._caller.respond(response)

    def _note(self, fault: llm.ModelFault | None) -> None:
        if self._asked.tools:
            self._calls.note(fault)

    def _report_retry(self, sentence: str) -> None:
        name = self._agent.name
        self._step.log(Event.Kind.RETRY, sentence, actor=name, level=Event.Level.WARNING)
