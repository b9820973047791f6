"""The gateway of an outside agent, between an HTTP client and the stand-in model."""

import base64
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from django.db import connection
from PIL import Image

from agents.adapters.llm import ModelFault
from agents.adapters.llm.catalogue import counts, listed_cost
from agents.adapters.sandbox import open_sandbox
from agents.engine.leases import Lease
from agents.faults import Cancelled
from agents.harness.inference import inference_gateway
from agents.harness.roles import coder
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import Task
from agents.models.usage import OpenCall
from tests.support.model_server import (
    MODELS,
    call,
    drop_stream,
    hang,
    http_error,
    in_turn,
    say,
    stream_error,
)
from tests.support.program_requests import OWN_PROVIDER, request_in
from tests.support.waiting import wait_until

KEY = "sk-real-4f9Zq81LmX0aa7QQ9vT2"
PASSWORD = "another-secret-81LmX0aa"
pytestmark = pytest.mark.slow
each_protocol = pytest.mark.parametrize("protocol", OWN_PROVIDER)


class Program:
    """Stands where the program would, at a gateway of a claimed step."""

    def __init__(self, site, workspace):
        self.site, self.model, self.workspace = site, site.model, workspace
        self.stopped = threading.Event()
        self.model.key = KEY
        self.task = None

    @contextmanager
    def at_gateway(self, kind, script, barrier=lambda: None, routes=None, **options):
        environment = self.site.environment
        environment |= self.model.environment(kind)
        environment |= {"MODEL_RETRY_SECONDS": "0.01", "SHOP_PASSWORD": PASSWORD}
        self.model.script = script
        if not self.task:
            self.task = self.site.submit(**options)
            self.lease = Lease.claim(self.task.steps.get().pk)
        step = StepContext(self.lease, self.stopped.is_set, ExitStack())
        sandbox = open_sandbox("local", workspace=self.workspace, hidden=[])
        with (
            ThreadPoolExecutor(4) as self.threads,
            httpx.Client(trust_env=False, verify=False, timeout=60) as self.client,
            inference_gateway(step, sandbox, coder(0), barrier=barrier, routes=routes) as gateway,
        ):
            self.client.base_url = gateway.url
            self.client.headers["authorization"] = f"Bearer {gateway.key}"
            self.gateway = gateway
            yield gateway

    def ask(self, protocol, **options):
        path, body = request_in(protocol, **options)
        return self.client.post(path, json=body)

    def ask_later(self, protocol, **options):
        return self.threads.submit(self.ask, protocol, **options)

    def halted(self):
        def reason():
            try:
                self.gateway.check()
            except Exception as error:
                return error

        return wait_until(reason, lambda: "the gateway to halt", 30)

    def reached_model(self, count=1):
        wait_until(lambda: len(self.model.requests) >= count, lambda: self.model.refusals, 30)

    @property
    def calls(self):
        assert not OpenCall.objects.exists()
        return list(self.task.calls.order_by("pk"))


@pytest.fixture
def program(site, tmp_path):
    return Program(site, tmp_path)


@each_protocol
@pytest.mark.parametrize("streams", [True, False])
def test_a_call_goes_to_the_roles_model_with_the_key_and_is_counted(program, protocol, streams):
    answer = call("shell", command="ls").but(usage=(900, 70), cached=600)
    with program.at_gateway(OWN_PROVIDER[protocol], lambda request: answer) as gateway:
        program.client.headers["x-forwarded-host"] = "elsewhere"
        reply = program.ask(protocol, streams=streams, text=f"It is {PASSWORD} or {KEY}")
        gateway.check_ended()

    assert reply.status_code == 200 and "shell" in reply.text
    (sent,) = program.model.requests
    assert sent.model == gateway.model == MODELS[OWN_PROVIDER[protocol]].rpartition("/")[2]
    assert "It is [secret] or [secret]" in sent.text
    assert "x-forwarded-host" not in sent.headers and gateway.key not in str(sent.headers)
    (paid,) = program.calls
    assert (paid.prompt_tokens, paid.cached_tokens, paid.completion_tokens) == (900, 600, 70)
    assert (paid.role, paid.purpose, paid.unfinished) == ("coder_1", "coder", False)
    price = listed_cost(paid.model, counts(900, 70, cache_read_input_tokens=600))
    assert paid.cost_usd == (price and pytest.approx(price))


@pytest.mark.parametrize(
    "protocol, kind",
    [
        *[("messages", kind) for kind in ("responses", "bedrock", "vertex-claude", "ollama")],
        *[("responses", kind) for kind in ("azure", "anthropic")],
        *[("gemini", kind) for kind in ("vertex", "openai")],
        *[("chat", kind) for kind in ("openrouter", "gemini")],
    ],
)
def test_another_providers_model_is_reached_by_translation(program, protocol, kind):
    answer = call("shell", command="pwd").but(usage=(900, 70))
    with program.at_gateway(kind, lambda request: answer) as gateway:
        reply = program.ask(protocol, text=f"It is {PASSWORD}", result="a.py")
        gateway.check_ended()

    assert reply.status_code == 200 and "shell" in reply.text and "pwd" in reply.text
    (sent,) = program.model.requests
    assert sent.tools == ["shell"]
    assert [each["role"] for each in sent.messages] == ["system", "user", "assistant", "tool"]
    assert "It is [secret]" in sent.text and "a.py" in sent.messages[-1]["content"]
    assert [(each.prompt_tokens, each.completion_tokens) for each in program.calls] == [(900, 70)]


@each_protocol
def test_an_image_reaches_a_translated_model(program, protocol):
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "png")
    data = base64.b64encode(file.getvalue()).decode()
    url, source = f"data:image/png;base64,{data}", {"media_type": "image/png", "data": data}
    field, name, block = {
        "messages": (
            "messages",
            "content",
            {"type": "image", "source": {"type": "base64", **source}},
        ),
        "responses": ("input", "content", {"type": "input_image", "image_url": url}),
        "gemini": ("contents", "parts", {"inlineData": {"mimeType": "image/png", "data": data}}),
        "chat": ("messages", "content", {"type": "image_url", "image_url": {"url": url}}),
    }[protocol]
    path, body = request_in(protocol)
    body[field].append({"role": "user", name: [block]})
    with program.at_gateway("vertex-claude", lambda request: say("Black")):
        assert "Black" in program.client.post(path, json=body).text
    shown = program.model.requests[0].body["messages"][0]["content"]
    assert [each["source"]["data"] for each in shown if each["type"] == "image"] == [data]


def test_a_translated_models_signed_reasoning_goes_back_to_it(program):
    answer = call("shell", command="ls").but(thinking="Look first", call_id="call_1")
    with program.at_gateway("anthropic", in_turn(answer, say("Done"))):
        program.ask("chat")
        program.ask("chat", result="a.py")
    thought = program.model.requests[1].body["messages"][1]["content"][0]
    assert (thought["thinking"], thought["signature"]) == ("Look first", "signed")


def test_nothing_else_is_offered(program):
    path, body = request_in("messages")
    with program.at_gateway("anthropic", lambda request: say("Hello")) as gateway:
        client = program.client
        for other in ("/v1/files", "/v1/messages/batches", "/v1/responses/resp_1", "/mcp", "/"):
            assert client.post(other, json=body).status_code == 404
        assert client.get(path).status_code == client.head("/").status_code == 404
        assert client.post(path, json=body, headers={"authorization": "x"}).status_code == 401
        with httpx.Client(proxy=gateway.url, headers=client.headers, verify=False) as proxied:
            assert proxied.post(program.model.url + path, json=body).status_code == 403
            with pytest.raises(httpx.ProxyError, match="403"):
                proxied.get(program.model.url.replace("http", "https"))
        for content in (b"{", b"[]", b'{"messages": [{}]}', b"[" * 100_000, b"[]," * 600_000):
            assert client.post(path, content=content).status_code == 400
        assert client.post(path, content=bytes(32 * 2**20 + 1)).status_code == 413
        assert client.post(f"{path}/count_tokens", json=body).json()["input_tokens"] > 10
        gateway.check_ended()
    assert program.model.requests == program.model.refusals == program.calls == []


def test_the_worker_answers_its_own_routes_and_their_errors_end_the_step(program):
    def handler(request):
        if request.content == b"fail":
            raise NeedsPerson("May I?", [])
        return httpx.Response(200, text=f"{request.url.path} {request.content.decode()}")

    with program.at_gateway("openai", say, routes={"/mcp": handler}):
        assert program.client.post("/mcp/a", content=b"hello").text == "/mcp/a hello"
        assert program.client.post("/mcpx").status_code == 404
        program.threads.submit(program.client.post, "/mcp", content=b"fail")
        assert str(program.halted()) == "May I?"


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_the_barrier_runs_while_the_provider_thinks_and_holds_the_reply_back(program, kind):
    may_end, runs = threading.Event(), []

    def barrier():
        runs.append(may_end.wait(30))

    with program.at_gateway(kind, lambda request: say("Hello"), barrier):
        reply = program.ask_later("messages")
        program.reached_model()
        assert program.ask("messages", has_tools=False).status_code == 200
        assert not reply.done()
        may_end.set()
        assert "Hello" in reply.result().text
    assert runs == [True]
    assert [each.unfinished for each in program.calls] == [False, False]


def test_a_barrier_that_fails_keeps_the_reply_from_the_program(program):
    def barrier():
        raise OSError("No space left on device")

    with program.at_gateway("anthropic", lambda request: say("Hello"), barrier):
        reply = program.ask_later("messages")
        assert "No space" in str(program.halted())
    assert isinstance(reply.exception(), httpx.TransportError)
    assert len(program.calls) == 1


@each_protocol
def test_a_reply_streams_and_a_stop_cuts_and_counts_it(program, protocol):
    path, body = request_in(protocol)
    with program.at_gateway(OWN_PROVIDER[protocol], lambda request: hang(midway=True)):
        with program.client.stream("POST", path, json=body) as reply:
            lines = reply.iter_lines()
            assert any("I was a" in line for line in lines)
            program.stopped.set()
            assert program.model.requests[0].closed.wait(30)
        assert isinstance(program.halted(), Cancelled)
    (paid,) = program.calls
    assert paid.unfinished and paid.prompt_tokens > 0 and paid.completion_tokens > 0


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_a_program_that_hangs_up_cuts_its_call_and_may_ask_again(program, kind):
    path, body = request_in("messages")
    with program.at_gateway(kind, in_turn(hang(), say("Hello"))) as gateway:
        url, content = httpx.URL(gateway.url), json.dumps(body).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: x\r\nx-api-key: {gateway.key}\r\n"
        with socket.create_connection((url.host, url.port)) as line:
            line.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
            program.reached_model()
        assert program.model.requests[0].closed.wait(30)
        assert "Hello" in program.ask("messages").text
        gateway.check_ended()
    assert sorted(each.unfinished for each in program.calls) == [False, True]


def test_a_spent_budget_pauses_with_the_usual_question_until_more_is_granted(program):
    checkpoints, answer = [], say("Hello").but(usage=(100, 1700))
    with program.at_gateway(
        "anthropic", lambda request: answer, lambda: checkpoints.append(1), max_tokens=2000
    ):
        program.ask("messages")
        unanswered = program.ask_later("messages")
        question = program.halted()
        assert len(checkpoints) == 2
    assert isinstance(question, NeedsPerson) and "budget of 2,000 tokens" in str(question)
    assert isinstance(unanswered.exception(), httpx.TransportError)
    (sent,) = program.model.requests
    assert 512 < sent.body["max_tokens"] < 2000

    Task.objects.update(granted_tokens=question.budget_request["tokens"])
    with program.at_gateway("anthropic", lambda request: answer):
        assert "Hello" in program.ask("messages").text


@pytest.mark.parametrize("max_tokens, at_once", [(100_000, 2), (6000, 1)])
def test_calls_go_side_by_side_only_if_the_budget_covers_them_all(program, max_tokens, at_once):
    together, seen = threading.Barrier(at_once), []

    def script(request):
        together.wait(30)
        seen.append(OpenCall.objects.count())
        connection.close()
        together.wait(30)
        return say("Hello")

    with program.at_gateway("anthropic", script, max_tokens=max_tokens):
        replies = [program.ask_later("messages") for _ in range(2)]
        assert [reply.result().status_code for reply in replies] == [200, 200]
    assert seen == [at_once, at_once]
    assert [each.unfinished for each in program.calls] == [False, False]


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
@pytest.mark.parametrize(
    "error, cause",
    [
        (http_error(401, f"Incorrect API key provided: {KEY}"), "refused the API key"),
        (http_error(400, "No more", code="insufficient_quota"), "quota for"),
        (http_error(503, f"Down for {KEY}"), "failed (HTTP 503, Down for [key])"),
    ],
)
def test_a_providers_fault_reaches_the_task_and_not_the_program(program, kind, error, cause):
    with program.at_gateway(kind, lambda request: error):
        reply = program.ask_later("messages")
        fault = program.halted()
    assert isinstance(fault, ModelFault) and cause in str(fault)
    assert isinstance(reply.exception(), httpx.TransportError)
    assert program.calls == []


def test_a_passing_fault_is_retried_unseen_by_the_program(program):
    with program.at_gateway("anthropic", in_turn(http_error(529), say("Hello"))):
        assert "Hello" in program.ask("messages").text
    assert "trying again" in program.site.timeline(program.task)


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_a_program_hears_of_an_overflow_and_may_recover(program, kind):
    overflow = http_error(400, f"Too much for {KEY}", code="context_length_exceeded")
    with program.at_gateway(kind, in_turn(overflow, say("Hello"))) as gateway:
        reply = program.ask("messages")
        assert reply.status_code == 400 and "prompt is too long" in reply.text
        assert KEY not in reply.text
        gateway.check()
        with pytest.raises(ModelFault, match="too long for"):
            gateway.check_ended()
        program.ask("messages")
        gateway.check_ended()


@each_protocol
def test_replies_that_break_off_are_counted_and_at_last_end_the_step(program, protocol):
    script = in_turn(stream_error(f"Overloaded for {KEY}"), drop_stream(cleanly=True))
    with program.at_gateway(OWN_PROVIDER[protocol], script):
        heard = program.ask(protocol).text
        assert "Overloaded for [secret]" in heard and KEY not in heard
        for _ in range(4):
            with pytest.raises(httpx.TransportError):
                program.ask(protocol)
        program.ask_later(protocol)
        assert "broke off" in str(program.halted())
    assert [each.unfinished for each in program.calls] == [True] * 6
