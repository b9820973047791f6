import json
import socket
import warnings

import httpx
import pytest

from agents.adapters.llm import ModelFault, complete, preload
from tests.support.model_server import MODELS, ModelServer, say

READ_FILE = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read a file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
    },
}


def answered(reply):
    results = [
        {"role": "tool", "tool_call_id": each["id"], "content": "done"}
        for each in reply.message["tool_calls"]
    ]
    return [reply.message, *results]


def arguments_of(reply):
    return [json.loads(each["function"]["arguments"]) for each in reply.message["tool_calls"]]


def fault_of(action, *arguments, **options):
    with pytest.raises(ModelFault) as caught:
        action(*arguments, **options)
    sentence = str(caught.value)
    assert sentence.endswith(".") and "\n" not in sentence and "litellm" not in sentence
    return caught.value


@pytest.fixture
def server():
    # litellm hides these itself, but pytest resets the filters.
    warnings.filterwarnings("ignore", module="litellm|pydantic")
    preload()
    with ModelServer(lambda request: say("Hello."), key="the-right-key") as server:
        yield server


@pytest.fixture
def closed_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(autouse=True)
def only_our_ports_are_dialled(monkeypatch, server, closed_url):
    resolve, strays = socket.getaddrinfo, []

    def guarded(host, port, *arguments, **options):
        if f"http://{host}:{port}" not in (server.url, closed_url):
            strays.append((host, port))
            raise OSError("not a server of this test")
        return resolve(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yield
    assert strays == []


@pytest.fixture(params=["openai", "anthropic", "ollama", "responses", "gemini", "bedrock"])
def wire(request):
    return request.param


@pytest.fixture(params=MODELS)
def kind(request):
    """Each provider that the manual names, through each of its APIs."""
    return request.param


@pytest.fixture
def real_addresses(monkeypatch, server):
    """Requests for any address go to the stand-in, with that address in their Host header."""
    send = httpx.HTTPTransport.handle_request

    def to_the_stand_in(transport, request):
        port = httpx.URL(server.url).port
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", to_the_stand_in)


@pytest.fixture
def opening():
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix it."}]


@pytest.fixture
def ask(server, opening):
    """Calls `complete` on a wire. Upper-case keywords are settings."""

    def ask(wire="openai", messages=opening, tools=(READ_FILE,), **options):
        settings = {name: options.pop(name) for name in list(options) if name.isupper()}
        environment = {**server.environment(wire), "MODEL_RETRY_SECONDS": "0.01", **settings}
        model = environment["DAEDALUS_MODEL"]
        return complete(model, messages, list(tools), environment=environment, **options)

    return ask
