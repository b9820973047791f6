"""The last event of a Responses stream: its items, its error and what it says of the cost."""

import pytest

from tests.agents.adapters.llm.conftest import arguments_of, fault_of
from tests.support.model_server import call, http_error, say
from tests.support.model_wires.responses import ResponsesWire


@pytest.fixture
def ends_with(server, monkeypatch):
    """Changes the response that the last event carries."""
    stream = ResponsesWire.stream

    def change(usage=(), **fields):
        def changed(wire, request, answer):
            events, [last] = stream(wire, request, answer)
            response = last["response"] | fields
            response["usage"] |= dict(usage)
            return events, [last | {"type": f"response.{response['status']}", "response": response}]

        monkeypatch.setattr(ResponsesWire, "stream", changed)

    return change


@pytest.mark.parametrize("words", [1, 20_000])
def test_a_reported_cost_wins(server, ask, ends_with, words):
    server.script = lambda request: say("word " * words)
    ends_with(usage={"cost": 0.5})
    assert ask("responses").usage.cost_usd == 0.5


@pytest.mark.parametrize("words", [0, 20_000])
def test_a_failed_response_gives_its_cause_and_costs_what_it_reports(server, ask, ends_with, words):
    server.script = lambda request: say("word " * words).but(usage=(10_000, 50_000))
    ends_with(status="failed", error={"code": "cyber_policy", "message": "Not this."})
    spent = []
    fault = fault_of(ask, "responses", on_unfinished=lambda _, usage: spent.append(usage))
    assert "declined the request (Not this)" in str(fault)
    assert [usage.cost_usd for usage in spent] == [pytest.approx(0.52)]


def test_items_that_come_only_finished_are_read(server, ask, monkeypatch):
    def finished(wire, item, answer):
        return [{"type": "response.output_item.done", "item": item}]

    monkeypatch.setattr(ResponsesWire, "_events_of", finished)
    server.script = lambda request: call("read_file", path="a").but(thinking="Hm.", usage=(70, 7))
    reply = ask("responses")
    assert (arguments_of(reply), reply.usage.prompt_tokens) == ([{"path": "a"}], 70)
    assert reply.message["reasoning_items"] and len(server.requests) == 1


def test_reasoning_that_uses_up_the_limit_is_a_cut_reply(server, ask):
    server.script = lambda request: say("").but(thinking="Hm.", cut=True, usage=(70, 900))
    reply = ask("responses")
    assert (reply.cut, reply.usage.completion_tokens, len(server.requests)) == (True, 900, 1)


@pytest.mark.parametrize("kind", ["openai", "responses"])
def test_the_organization_that_is_to_pay_is_named(server, ask, kind):
    ask(kind, OPENAI_ORG_ID="org-shop")
    assert server.requests[0].headers["openai-organization"] == "org-shop"


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (401, "You have insufficient permissions. Missing scopes: api.responses.write"),
        (404, "Your organization must be verified to use the model gpt-6.2-sol"),
    ],
)
def test_a_good_key_without_the_right_is_no_wrong_key_or_name(server, ask, status, cause):
    server.script = lambda request: http_error(status, cause)
    assert f"was denied ({cause})" in str(fault_of(ask, "responses"))
