"""The gateway through which an outside agent reaches its model, and nothing else of the provider's.

The program knows a made-up key. The real one is added here, in the worker.
"""

import hmac
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

import httpx
from django.conf import settings
from django.db import connection

from agents.adapters.gateway.endpoint import Caller
from agents.adapters.inference.requests import wire_for
from agents.adapters.providers.protocols import Protocol, plain_name, spoken_by
from agents.adapters.providers.traits import Effort, chosen_effort
from agents.adapters.sandbox import Sandbox
from agents.adapters.sandbox.forwarder import way_out
from agents.adapters.sandbox.scratch import scratch_directory
from agents.faults import Cancelled
from agents.harness.inference_calls import ProgramCalls
from agents.harness.metering import traits_of
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.log_context import for_current_task

Handler = Callable[[httpx.Request], httpx.Response]

_MOST_HANDLED_AT_ONCE = 8  # Each holds its body in memory.
_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")
_NOT_OFFERED = "This gateway offers the replies of the task's model, and nothing else."


@dataclass(frozen=True)
class InferenceGateway:
    sandbox: Sandbox  # The one in which the gateway can be reached.
    launcher: Sequence[str]  # Goes before the program's arguments.
    url: str
    key: str  # Made up, and good only for this gateway.
    model: str
    protocol: Protocol  # The best one for a program that has a choice.
    window: int | None
    effort: Effort | None
    _calls: ProgramCalls

    @property
    def calls_in_flight(self) -> int:
        return self._calls.in_flight

    def check(self) -> None:
        """Raise the reason for which the gateway has stopped answering, if it has."""
        self._calls.check()

    def check_ended(self) -> None:
        """For the end of a turn: also raise the provider's refusal of the last call."""
        self._calls.check()
        if self._calls.last_fault:
            raise self._calls.last_fault


@contextmanager
def inference_gateway(
    step: StepContext,
    sandbox: Sandbox,
    agent: Agent,
    *,
    barrier: Callable[[], None],
    routes: Mapping[str, Handler] | None = None,
) -> Iterator[InferenceGateway]:
    """Serve the model of `agent`'s role. Leaving the block cuts open calls, and counts them.

    `barrier` runs for each request that offers tools, one at a time on a thread of its own, while
    the provider thinks. No byte of the reply is handed on before it returns.
    `routes` are other paths that the worker answers, each with all the paths under it.
    """
    model = step.config.models[agent.model_role]
    traits, key = traits_of(step, model), f"daedalus-{secrets.token_hex(16)}"
    with ExitStack() as held:
        # Docker's engine may not see the usual temporary directory.
        folder = held.enter_context(scratch_directory(settings.DAEDALUS_WORKSPACE_DIR / "gateways"))
        calls = held.enter_context(closing(ProgramCalls(step, agent, barrier)))
        endpoint = _Endpoint(key, calls, routes or {})
        sandbox = replace(sandbox, read_only=(*sandbox.read_only, folder))
        way = held.enter_context(way_out(sandbox, endpoint, folder, {}))
        yield InferenceGateway(
            sandbox,
            way.launcher,
            f"http://{way.host}:{way.port}",
            key,
            plain_name(model),
            spoken_by(model, step.environment) or Protocol.CHAT,
            traits.window,
            chosen_effort(agent.model_role, step.environment, traits.effort),
            calls,
        )


class _Endpoint:
    def __init__(self, key: str, calls: ProgramCalls, routes: Mapping[str, Handler]) -> None:
        self._key, self._calls, self._routes = key.encode(), calls, routes
        self._places = threading.Semaphore(_MOST_HANDLED_AT_ONCE)
        self._answer_for_task = for_current_task(self._answer)

    def __call__(self, caller: Caller) -> None:
        try:
            self._answer_for_task(caller)
        finally:
            connection.close()

    def _answer(self, caller: Caller) -> None:
        request = caller.request
        path = f"{request.url.path}/"
        handlers = [each for start, each in self._routes.items() if path.startswith(f"{start}/")]
        if not self._knows_key(request):
            caller.respond(_error(401, "This is not the key of the task's gateway."))
        elif wire := wire_for(request):
            self._calls.answer(wire, caller)
        elif handlers:
            self._handle(handlers[0], caller)
        else:
            caller.respond(_error(404, _NOT_OFFERED))

    def _handle(self, handler: Handler, caller: Caller) -> None:
        with self._places:
            request = caller.read()
            try:
                response = handler(request)
            except Cancelled:
                return
            except Exception as error:
                self._calls.halt(error, caller)
                return
        with closing(response):
            caller.respond(response)

    def _knows_key(self, request: httpx.Request) -> bool:
        """Where there is no sandbox, the machine's other users can reach the gateway's port."""
        shown = (request.headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS)
        return any(hmac.compare_digest(each.encode(), self._key) for each in shown)


def _error(status: int, message: str) -> httpx.Response:
    return httpx.Response(status, json={"error": {"message": message}})
