import threading
import time
import traceback
from email.utils import formatdate

import pytest

from agents.adapters.llm import ContextOverflow, check_model
from agents.adapters.providers.names import provider_of
from agents.faults import Cancelled
from tests.agents.adapters.llm.conftest import fault_of
from tests.support.model_server import (
    MODELS,
    drop_stream,
    hang,
    http_error,
    in_turn,
    say,
    stream_error,
)


@pytest.mark.parametrize(
    "trouble",
    [
        http_error(429),
        http_error(500),
        http_error(529),
        drop_stream(),
        drop_stream(cleanly=True),
        stream_error(),
    ],
    ids=["429", "500", "529", "dropped", "truncated", "error event"],
)
def test_passing_trouble_is_told_and_retried(server, ask, wire, trouble):
    server.script = in_turn(trouble, say("Back."))
    told = []
    assert ask(wire, on_retry=told.append).message["content"] == "Back."
    assert len(server.requests) == 2
    assert len(told) == 1 and "trying again" in told[0]


@pytest.mark.parametrize("midway", [False, True])
def test_a_silent_connection_is_closed_and_retried(server, ask, wire, midway):
    server.script = in_turn(hang(midway), say("Back."))
    told = []
    reply = ask(wire, on_retry=told.append, MODEL_TIMEOUT_SECONDS="0.7")
    assert reply.message["content"] == "Back."
    assert "went silent" in told[0]
    assert server.requests[0].closed.wait(10)


def test_retry_after_is_waited_for(server, ask, wire):
    limited = http_error(429, headers={"Retry-After": "0.3"})
    server.script = in_turn(limited, limited, say("Back."))
    start = time.monotonic()
    assert ask(wire).message["content"] == "Back."
    assert time.monotonic() - start >= 0.6


@pytest.mark.parametrize(
    "when", ["3600", formatdate(time.time() + 86400, usegmt=True)], ids=["seconds", "date"]
)
def test_a_very_long_retry_after_is_a_fault_and_not_a_wait(server, ask, when):
    server.script = lambda request: http_error(429, headers={"Retry-After": when})
    assert "limiting requests" in str(fault_of(ask))
    assert len(server.requests) == 1


def test_lasting_trouble_ends_after_our_own_six_attempts_and_no_others(server, ask, wire):
    server.script = lambda request: http_error(503, "Down for repairs.")
    assert "Down for repairs" in str(fault_of(ask, wire))
    assert len(server.requests) == 6


def test_the_fallback_model_answers_when_the_first_stays_down(server, ask):
    server.script = lambda request: http_error(500) if request.wire == "openai" else say("Here.")
    told = []
    reply = ask(fallback_model="claude-stand-in", on_retry=told.append)
    assert (reply.model, reply.message["content"]) == ("claude-stand-in", "Here.")
    assert "switching to claude-stand-in" in told[-1]


def test_an_unreachable_server_is_named_with_its_setting(ask, wire, closed_url):
    setting, told = provider_of(MODELS[wire]).url.name, []
    with_password = closed_url.replace("//", "//user:hunter2@")
    sentence = str(fault_of(ask, wire, on_retry=told.append, **{setting: with_password}))
    assert closed_url in sentence and setting in sentence and "hunter2" not in sentence
    assert len(told) == 2


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_a_refused_key_is_never_shown_and_a_corrected_one_works(server, ask, wire, caplog, capfd):
    setting, key = f"{wire.upper()}_API_KEY", "sk-" + "wrong"
    fault = fault_of(ask, wire, fallback_model="ollama:stand-in", **{setting: key})
    assert f"correct {setting} on the settings page or in .env" in str(fault)
    assert key not in "".join([*traceback.format_exception(fault), caplog.text])
    assert capfd.readouterr() == ("", "")
    assert len(server.refusals) == 1
    assert ask(wire).message["content"] == "Hello."


@pytest.mark.parametrize(
    ("wire", "answer", "words"),
    [
        ("openai", http_error(429, code="insufficient_quota"), "quota"),
        ("anthropic", http_error(400, "Your credit balance is too low."), "quota"),
        ("openai", http_error(404, code="model_not_found"), "has no model"),
        ("anthropic", http_error(404, "model: claude-stand-in"), "has no model"),
        ("ollama", http_error(404, "model 'stand-in' not found"), "ollama pull stand-in"),
        ("openai", http_error(403, "Not for\nthe-right-key."), "denied (Not for [key])"),
        ("openai", http_error(400, "Bad temperature."), "refused (Bad temperature)"),
    ],
)
def test_what_needs_a_person_is_explained_and_not_retried(server, ask, wire, answer, words):
    server.script = lambda request: answer
    assert words in str(fault_of(ask, wire))
    assert len(server.requests) == 1


def test_an_overflow_has_its_own_type(server, ask, wire):
    server.script = lambda request: http_error(400, code="context_length_exceeded")
    assert isinstance(fault_of(ask, wire), ContextOverflow)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("said", "window"),
    [
        ("This model's maximum context length is 8192 tokens, but you sent 9000.", 8192),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200000),
        ("request (9000 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("input token count (9) exceeds the maximum number of tokens allowed (1048576)", 1048576),
        ("This model's maximum prompt length is 131,072", 131072),
        ("the input length exceeds the context length", None),
        ("maximum context length is 1000 tokens", None),
    ],
)
def test_an_overflow_tells_the_window_if_the_provider_names_a_credible_one(
    server, ask, said, window
):
    server.script = lambda request: http_error(400, said)
    assert fault_of(ask).window == window


def test_a_base_url_with_the_wrong_path_is_blamed(server, ask):
    assert "correct OPENAI_BASE_URL" in str(fault_of(ask, OPENAI_BASE_URL=f"{server.url}/wrong"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, "set OPENAI_API_KEY"),
        ({"OPENAI_API_KEY": "sk-…"}, "paste it again"),
        ({"OPENAI_BASE_URL": "no scheme"}, "OPENAI_BASE_URL is not a web address"),
        ({"DAEDALUS_MODEL": "nobody/model"}, "no known provider"),
        ({"DAEDALUS_MODEL": " "}, "No model is named"),
        ({"MODEL_TIMEOUT_SECONDS": "soon"}, "MODEL_TIMEOUT_SECONDS is 'soon'"),
    ],
)
def test_a_bad_setting_is_explained_before_anything_is_sent(server, ask, settings, words):
    assert words in str(fault_of(ask, **settings))
    assert server.requests == []


@pytest.mark.parametrize("midway", [False, True])
def test_cancelling_closes_a_silent_connection(server, ask, wire, midway):
    server.script = lambda request: hang(midway)
    with pytest.raises(Cancelled):
        ask(wire, cancelled=lambda: bool(server.requests))
    assert server.requests[0].closed.wait(10)


@pytest.mark.parametrize(
    "provider", ["cerebras", "deepseek", "groq", "mistral", "openrouter", "together_ai"]
)
def test_cancelling_closes_the_connection_to_other_providers_too(server, ask, provider):
    server.script = lambda request: hang()
    prefix = provider.upper()
    settings = {f"{prefix}_API_KEY": server.key, f"{prefix}_API_BASE": f"{server.url}/v1"}
    with pytest.raises(Cancelled):
        ask(DAEDALUS_MODEL=f"{provider}/any", cancelled=lambda: bool(server.requests), **settings)
    assert server.requests[0].closed.wait(10)


def test_cancelling_ends_a_backoff_and_callbacks_stay_on_the_callers_thread(server, ask):
    server.script = lambda request: http_error(429, headers={"Retry-After": "200"})
    told, threads = [], set()

    def cancelled():
        threads.add(threading.current_thread())
        return bool(told)

    with pytest.raises(Cancelled):
        ask(cancelled=cancelled, on_retry=lambda _: told.append(threading.current_thread()))
    assert threads == set(told) == {threading.current_thread()}
    assert len(server.requests) == 1


def test_checking_a_model_makes_one_call_and_no_retry(server, wire):
    environment = server.environment(wire)
    server.script = in_turn(say("ready"), http_error(500))
    check_model(environment["DAEDALUS_MODEL"], environment=environment)
    fault_of(check_model, environment["DAEDALUS_MODEL"], environment=environment)
    assert len(server.requests) == 2
