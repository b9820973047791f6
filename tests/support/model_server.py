"""A scripted model on loopback that speaks each provider's format, and refuses what it refuses.

with ModelServer(lambda request: call("finish", summary="Done")) as server:
    environment = server.environment("anthropic")
"""

import json
import select
import socket
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_wires import Refused, check_history, wire_at
from tests.support.model_wires.credentials import AWS_KEY_ID, service_account, shown_key
from tests.support.model_wires.images import checked_images

DEFAULT_KEY = "stand-in-key-0123456789"
MODELS = {
    "openai": "openai/stand-in",
    "anthropic": "claude-stand-in",
    "ollama": "ollama:stand-in",
    "responses": "gpt-6.2-sol",
    "azure": "azure/gpt-6.2-sol",
    "azure-chat": "azure/stand-in",
    "bedrock": "bedrock/eu.anthropic.claude-sonnet-5-5",
    "gemini": "gemini/gemini-3.8-flash",
    "openrouter": "openrouter/openai/gpt-6.2-sol",
    "vertex": "vertex_ai/gemini-3.8-flash",
    "vertex-claude": "vertex_ai/claude-sonnet-5-5",
}

# --- What a script receives ---


@dataclass
class Request:
    wire: str
    model: str
    tools: list
    messages: list  # In OpenAI's shape on every wire, system messages included.
    headers: dict  # Names in lower case.
    body: dict  # As it was sent.
    path: str = ""
    query: str = ""
    images: list = field(default_factory=list)  # The bytes of each, in order.
    closed: threading.Event = field(default_factory=threading.Event)  # The client left a hang().

    @property
    def system(self):
        return "\n".join(m["content"] for m in self.messages if m["role"] == "system")

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.messages)


# --- What a script answers ---


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple = ()  # Of (name, arguments as text).
    thinking: str = ""
    cut: bool = False
    call_id: str = ""
    # Prompt and completion tokens; by default one per 4 characters. OpenAI omits (0, 0).
    usage: tuple | None = None
    cached: int = 0  # Of the prompt's tokens.
    details: tuple = ()  # OpenRouter's pieces of reasoning.
    refusal: str = ""  # The model's own, which OpenAI gives in a field apart.
    filtered: bool = False  # The provider's safety rules ended it.
    deltas: tuple = ()  # Chat completion chunks of any shape.
    piece_size: int = 0  # The characters in each event of a stream. By default, an eighth of all.
    arguments_at_once: bool = False  # One chat completion chunk carries a call's arguments.
    gives_reason: bool = True  # Some servers that speak chat completions end without one.
    charge: dict | None = None  # What OpenRouter adds to the usage.
    error: tuple = ("Overloaded", None)  # The message and code of an "error" ending.
    ending: str = "whole"

    def but(self, **changes):
        return replace(self, **changes)

    def pieces(self, text):
        size = self.piece_size or max(7, len(text) // 8)
        return [text[start : start + size] for start in range(0, len(text), size)]


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str | dict  # A dict is the whole body.
    headers: dict
    code: str | None


def say(text):
    return Answer(text=text)


def raw_call(name, arguments_text):
    return Answer(calls=((name, arguments_text),))


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def calls(*answers):
    return Answer(
        text="".join(answer.text for answer in answers),
        calls=tuple(each for answer in answers for each in answer.calls),
    )


def http_error(status, message="The stand-in was told to fail.", headers=None, code=None):
    return HttpError(status, message, headers or {}, code)


def drop_stream(cleanly=False):
    """Half a reply, then a broken connection; or, as from a proxy, a well-formed end of body."""
    return Answer(text="I was about to say", ending="truncated" if cleanly else "dropped")


def stream_error(message="Overloaded", code=None):
    """Half a reply, then the wire's own error event."""
    return Answer(text="I was about to say", ending="error", error=(message, code))


def hang(midway=False):
    """Silence until the client leaves, from the start or after half a reply."""
    return Answer(text="I was about to say", ending="stalled" if midway else "silent")


def in_turn(*answers):
    """A script that gives these answers in order, and then repeats the last."""
    remaining = list(answers)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


# --- The server ---


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        owner = self.server.owner
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        wire, model = wire_at(path, self.headers["Host"])
        headers = {name.lower(): value for name, value in self.headers.items()}
        if path == "/token":  # Google's, for a service account.
            return self._send(200, {"access_token": owner.key or DEFAULT_KEY, "expires_in": 3600})
        if wire is None and path != "/api/show":
            owner.refusals.append(f"no route {path}")
            return self._send(404, "404 page not found")
        if owner.key and (owner.ollama_needs_key or path not in ("/api/chat", "/api/show")):
            key = shown_key(self.path, headers, data, owner.key)
            if key != owner.key:
                message = f"Incorrect API key provided: {key}"
                return self._refuse(
                    wire or wire_at("/api/chat")[0], 401, message, "invalid_api_key"
                )
        if wire is None:
            facts = {"general.architecture": "llama", "llama.context_length": owner.ollama_window}
            able = ["completion", "tools", *["vision"] * owner.sees_images]
            return self._send(200, {"model_info": facts, "capabilities": able})
        try:
            body = json.loads(data)
            tools, messages = wire.tools(body), wire.messages(body)
            model = model or body["model"]
            request = Request(wire.name, model, tools, messages, headers, body, path, query)
            check_history(messages)
            wire.check(request)
            request.images = checked_images(request, len(data), owner.sees_images)
        except Refused as refusal:
            return self._refuse(wire, refusal.status, str(refusal), refusal.code)
        except (ValueError, KeyError) as error:
            return self._refuse(wire, 400, f"Invalid request: {error}")
        owner.requests.append(request)
        try:
            answer = owner.script(request)
            if not isinstance(answer, Answer | HttpError):
                raise TypeError(f"the script returned {answer!r}")
        except Exception as error:
            # A 400, so that a broken script ends its test at once and is not retried.
            traceback.print_exc()
            return self._refuse(wire, 400, f"The script failed: {error!r}")
        if isinstance(answer, HttpError):
            body = answer.message
            if isinstance(body, str):
                body = wire.error(answer.status, body, answer.code)
            return self._send(answer.status, body, answer.headers)
        return self._answer(wire, request, answer)

    def _answer(self, wire, request, answer):
        if answer.usage is None:
            written = answer.text + "".join(name + text for name, text in answer.calls)
            answer = answer.but(usage=(len(request.text) // 4 + 1, len(written) // 4 + 1))
        answer = wire.shaped(request, answer)
        streamed = wire.is_streamed(request) and self.server.owner.streams
        if streamed and answer.ending != "silent":
            try:
                self._stream(wire, request, answer)
            except ConnectionError:  # The client left while the reply was being written.
                request.closed.set()
                raise
        elif answer.ending == "whole":
            self._send(200, wire.whole(request, answer))
        if answer.ending in ("silent", "stalled"):
            self._wait_for_client_to_leave(request)
        self.close_connection = self.close_connection or answer.ending != "whole"

    def _stream(self, wire, request, answer):
        events, end = wire.stream(request, answer)
        endings = {"whole": end, "error": [wire.stream_error(*answer.error)]}
        self.send_response(200)
        self.send_header("Content-Type", wire.stream_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events + endings.get(answer.ending, []):
            data = wire.frame(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if answer.ending not in ("dropped", "stalled"):
            self.wfile.write(b"0\r\n\r\n")

    def _wait_for_client_to_leave(self, request):
        while not self.server.owner.stopping.is_set():
            if select.select([self.connection], [], [], 0.05)[0]:
                request.closed.set()
                return

    def _refuse(self, wire, status, message, code=None):
        self.server.owner.refusals.append(message)
        self._send(status, wire.error(status, message, code))

    def _send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


class _Listener(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN


class ModelServer:
    """`script` maps a Request to an answer. With `key`, any other key is refused."""

    def __init__(self, script, key=None):
        self.script = script
        self.key = key
        self.streams = True  # Some servers answer in one piece, whatever they are asked.
        self.sees_images = True  # For a model that litellm's table does not list.
        self.ollama_window = 131072
        self.ollama_needs_key = False  # As its cloud does.
        self.requests = []  # Those that reached the script.
        self.refusals = []  # Why each of the others did not.
        self.stopping = threading.Event()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        self._thread = threading.Thread(
            target=self._listener.serve_forever, args=[0.02], daemon=True
        )
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self._listener.shutdown()
        self._listener.server_close()
        self._thread.join()

    def environment(self, kind="openai"):
        """Settings that choose a model of MODELS. Its provider and the usual three point here."""
        key = self.key or DEFAULT_KEY
        model = MODELS[kind]
        settings = {
            "DAEDALUS_MODEL": model,
            "OPENAI_API_KEY": key,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_API_KEY": key,
            "ANTHROPIC_BASE_URL": self.url,
            "OLLAMA_BASE_URL": self.url,
        }
        provider = model.partition("/")[0]
        return settings | self.credentials(provider) | self._address(provider)

    def credentials(self, provider):
        """As its users would set them, without an address."""
        key = self.key or DEFAULT_KEY
        if provider == "bedrock":
            keys = {"AWS_ACCESS_KEY_ID": AWS_KEY_ID, "AWS_SECRET_ACCESS_KEY": key}
            return keys | {"AWS_REGION_NAME": "eu-central-1"}
        if provider == "vertex_ai":
            place = {"VERTEXAI_PROJECT": "shop", "VERTEXAI_LOCATION": "global"}
            return place | {"VERTEXAI_CREDENTIALS": service_account(f"{self.url}/token")}
        if provider in ("openai", "anthropic", "azure", "gemini", "openrouter"):
            return {f"{provider.upper()}_API_KEY": key}
        return {}

    def _address(self, provider):
        paths = {"azure": "", "bedrock": "", "vertex_ai": "", "gemini": "/v1beta"}
        paths["openrouter"] = "/api/v1"
        if provider not in paths:
            return {}
        return {f"{provider.upper()}_API_BASE": self.url + paths[provider]}
