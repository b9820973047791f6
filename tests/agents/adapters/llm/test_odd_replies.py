"""What real servers send in a slightly odd shape is understood, and a refusal has its cause."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents import retrying
from agents.adapters.llm import ContextOverflow, connection
from agents.adapters.llm.stream import KEPT_OF_A_RUNAWAY
from tests.agents.adapters.llm.conftest import arguments_of, fault_of
from tests.support.model_server import (
    MODELS,
    Answer,
    call,
    drop_stream,
    http_error,
    in_turn,
    say,
    stream_error,
)


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(retrying, "_sleep", lambda seconds, cancelled: asked.append(seconds))
    return asked


@pytest.fixture
def spent():
    return []


@pytest.fixture
def counting(ask, spent):
    return lambda *a, **options: ask(*a, on_unfinished=lambda _, use: spent.append(use), **options)


def part(arguments, index=0, id=None, name=None):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    numbered = {} if index is None else {"index": index}
    return {"tool_calls": [{"function": function, **numbered} | ({"id": id} if id else {})]}


A, B = '{"path": "a"}', '{"path": "b"}'


@pytest.mark.parametrize(
    ("deltas", "paths"),
    [
        ([part(A, 0, "1", "read_file"), part(B, 0, "2", "read_file")], "ab"),
        ([part(A, 0, "1", "read_file"), part(B, 0, "1", "read_file")], "ab"),
        ([part(A, None, None, "read_file"), part(B, None, None, "read_file")], "ab"),
        ([part("", 0, "1", "read_file"), part(A), part("", 0, "2", "read_file"), part(B)], "ab"),
        ([part(A[:5], 0, "1", "read_file"), part(A[5:], 0, "1", "read_file")], "a"),
        ([part("", 0, "1", "read_file"), part(A[:5], 0, "2"), part(A[5:], 0, "3")], "a"),
        ([part("", 0, "1", "read_file"), part(A[:5], 1), part(A[5:], 2)], "a"),
        ([part("", 0, "1", "read_file"), part("", 1, "2", "read_file"), part(B, 1), part(A)], "ab"),
    ],
    ids=[
        *("one index", "one index and id", "no index or id", "one index, in pieces"),
        *("the name again", "a new id each time", "a new index each time", "interleaved"),
    ],
)
def test_calls_are_told_apart_however_they_are_numbered(server, ask, deltas, paths):
    server.script = lambda request: Answer(deltas=tuple(deltas))
    reply = ask()
    assert arguments_of(reply) == [{"path": path} for path in paths]
    assert {each["function"]["name"] for each in reply.message["tool_calls"]} == {"read_file"}


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    paths=st.lists(st.text('a{}" ', max_size=6), min_size=1, max_size=4),
    size=st.integers(1, 20),
    one_index=st.booleans(),
    repeats_name=st.booleans(),
)
def test_calls_survive_any_cutting_into_chunks(server, ask, paths, size, one_index, repeats_name):
    deltas = []
    for number, path in enumerate(paths):
        text = json.dumps({"path": path})
        for at in range(0, len(text), size):
            named = (f"id{number}", "read_file") if repeats_name or not at else ()
            deltas.append(part(text[at : at + size], 0 if one_index else number, *named))
    server.script = lambda request: Answer(deltas=tuple(deltas))
    assert arguments_of(ask()) == [{"path": path} for path in paths]


def test_a_stream_that_is_closed_properly_needs_no_finish_reason(server, ask):
    server.script = lambda request: call("read_file", path="a").but(gives_reason=False)
    assert arguments_of(ask()) == [{"path": "a"}] and len(server.requests) == 1


@pytest.mark.parametrize("kind", ["openai", "anthropic", "responses"])
def test_a_reply_that_comes_whole_is_read_and_paid_for_once(server, counting, spent, kind):
    server.streams = False
    server.script = lambda request: call("read_file", path="a").but(usage=(70, 7))
    reply = counting(kind)
    assert (arguments_of(reply), reply.usage.prompt_tokens) == ([{"path": "a"}], 70)
    assert (len(server.requests), spent) == (1, [])


def gemini_limit(quota):
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": quota}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "52s"},
    ]
    said = "You exceeded your current quota, please check your plan and billing details."
    return http_error(429, {"error": {"code": 429, "message": said, "details": details}})


@pytest.mark.parametrize(
    ("kind", "limit", "seconds"),
    [
        ("gemini", gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"), 52),
        ("openai", http_error(429, "Rate limit reached. Please try again in 1m7.5s."), 67.5),
        ("azure", http_error(429, "Please retry after 6 seconds."), 6),
        ("responses", stream_error("Please try again in 850ms.", "rate_limit_exceeded"), 0.85),
    ],
)
def test_a_wait_that_only_the_body_names_is_kept(server, ask, pauses, kind, limit, seconds):
    server.script = in_turn(limit, say("Back."))
    assert ask(kind).text == "Back."
    assert pauses == [pytest.approx(seconds)]


def test_a_quota_of_the_day_is_not_waited_for(server, ask, pauses):
    server.script = lambda request: gemini_limit("GenerateRequestsPerDayPerProjectPerModel")
    assert "exceeded your current quota" in str(fault_of(ask, "gemini")) and pauses == []


TOO_LARGE = (
    "Request too large for gpt-6.2-sol in organization org-1 on tokens per min (TPM): Limit 30000, "
    "Requested 45012. The input or output tokens must be reduced in order to run successfully."
)


@pytest.mark.parametrize(
    ("answer", "window"),
    [
        (http_error(429, TOO_LARGE, code="rate_limit_exceeded"), 30000),
        (http_error(413, TOO_LARGE), 30000),
        (stream_error(TOO_LARGE, "rate_limit_exceeded").but(text=""), 30000),
        (stream_error("Your input is too big.", "context_length_exceeded").but(text=""), None),
    ],
)
def test_a_request_that_can_never_pass_is_an_overflow(server, counting, spent, answer, window):
    server.script = lambda request: answer
    fault = fault_of(counting, "responses")
    assert isinstance(fault, ContextOverflow) and fault.window == window
    assert (len(server.requests), spent) == (1, [])


@pytest.mark.parametrize(
    ("kind", "answer", "cause"),
    [
        ("openai", Answer(refusal="I cannot help with that."), "I cannot help with that"),
        ("responses", Answer(refusal="I cannot help with that."), "I cannot help with that"),
        ("responses", Answer(filtered=True), "content_filter"),
        ("azure-chat", Answer(text="Here is", filtered=True), "content_filter"),
        ("anthropic", Answer(filtered=True), "refusal"),
        ("bedrock", Answer(text="Blocked.", filtered=True), "guardrail_intervened"),
        ("gemini", Answer(filtered=True), "PROHIBITED_CONTENT"),
        ("vertex", Answer(text="Here is", filtered=True), "SAFETY"),
        ("responses", http_error(400, "It was flagged.", code="invalid_prompt"), "It was flagged"),
        ("azure", http_error(400, "It was filtered.", code="content_filter"), "It was filtered"),
        ("responses", stream_error("Not this.", "cyber_policy").but(text=""), "Not this"),
    ],
)
def test_a_refusal_for_safety_gives_its_cause_at_once_or_the_fallback(
    server, counting, spent, kind, answer, cause
):
    server.script = lambda request: say("Here.") if request.wire == "ollama" else answer
    sentence = str(fault_of(counting, kind))
    assert f"declined the request ({cause})" in sentence and len(server.requests) == 1
    assert len(spent) == (isinstance(answer, Answer) and answer.ending == "whole")
    assert counting(kind, fallback_model=MODELS["ollama"]).text == "Here."


def test_a_reply_that_only_talks_of_a_refusal_is_none(server, ask, wire):
    server.script = lambda request: say('It sends {"refusal": "no"}, or {"error": "no"}.')
    assert ask(wire).text.startswith("It sends")


def test_a_spent_quota_inside_a_stream_is_not_tried_again(server, ask):
    server.script = lambda request: stream_error("No credit.", "insufficient_quota").but(text="")
    assert "quota" in str(fault_of(ask, "responses")) and len(server.requests) == 1


def test_an_error_inside_a_stream_is_quoted(server, ask, wire):
    server.script = lambda request: stream_error("The kettle broke.")
    assert "The kettle broke" in str(fault_of(ask, wire))


def test_a_retired_model_is_named_with_its_successor(server, ask):
    assert (
        "claude-sonnet-4-5 was retired on 2026-11-30: change to its successor claude-sonnet-5-5"
        in str(fault_of(ask, DAEDALUS_MODEL="claude-sonnet-4-5"))
    )


def test_a_stream_that_breaks_off_is_counted_by_estimate(server, counting, spent, wire):
    server.script = in_turn(drop_stream().but(text="word " * 7000), http_error(500), say("Back."))
    assert counting(wire).text == "Back."
    [usage] = spent
    assert usage.prompt_tokens > 0 and 8000 < usage.completion_tokens <= 10_000


def test_what_the_provider_counted_before_it_broke_off_is_used(server, counting, spent):
    server.script = in_turn(drop_stream().but(usage=(5000, 3), cached=4000), say("Back."))
    counting(DAEDALUS_MODEL="claude-sonnet-5-5")
    assert [(usage.prompt_tokens, usage.cached_tokens) for usage in spent] == [(5000, 4000)]


def test_reasoning_that_only_the_total_holds_is_paid_for(server, ask):
    answer = say("Hello.").but(usage=(1000, 10), charge={"total_tokens": 6000})
    server.script = lambda request: answer
    usage = ask(DAEDALUS_MODEL="gpt-5.2").usage
    assert usage.completion_tokens == 5000
    assert usage.cost_usd == pytest.approx(1000 * 1.75e-6 + 5000 * 14e-6)


def test_a_server_that_is_never_reached_costs_nothing(counting, spent, closed_url):
    fault_of(counting, OPENAI_BASE_URL=closed_url)
    assert spent == []


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("field", ["text", "arguments"])
def test_a_huge_reply_is_cut_and_none_of_it_runs(server, ask, field, streams):
    huge = "word " * 600_000
    server.streams = streams
    server.script = lambda request: say(huge) if field == "text" else call("read_file", path=huge)
    reply = ask()
    assert reply.cut and len(json.dumps(reply.message)) < KEPT_OF_A_RUNAWAY + 500
    assert len(reply.problems) == len(reply.message.get("tool_calls", [])) == (field != "text")
    assert reply.usage.completion_tokens > 250_000


@pytest.mark.parametrize(
    ("piece", "cut"), [("0, ", False), ("word " * 2000, True)], ids=["row", "huge"]
)
def test_a_reply_that_repeats_itself_has_not_broken_off(server, ask, piece, cut):
    server.script = lambda request: Answer(deltas=({"content": piece},) * 150)
    assert (ask().cut, len(server.requests)) == (cut, 1)


def test_a_body_without_end_is_given_up(server, ask, monkeypatch):
    monkeypatch.setattr(connection, "LARGEST_BODY_BYTES", 10_000)
    server.script = lambda request: say("word " * 4000)
    assert "passed 100 MB" in str(fault_of(ask)) and len(server.requests) == 1
