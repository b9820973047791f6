"""How hard a model is asked to reason."""

import json

import pytest

from agents.adapters.providers.traits import Effort, Traits
from tests.support.model_server import MODELS, http_error, in_turn, say


def with_effort(model, effort):
    return {"DAEDALUS_MODEL": model, "traits": {model: Traits(effort=effort)}}


@pytest.mark.parametrize(
    ("kind", "model", "effort", "sent"),
    [
        ("openai", "gpt-6.2-sol", Effort.LOW, '"reasoning": {"effort": "low"}'),
        ("openai", "gpt-5.4", None, '"reasoning": {"effort": "medium"}'),
        ("openai", "gpt-5.4", Effort.NONE, '"reasoning_effort": "none"'),
        ("openai", "openai/stand-in", Effort.HIGH, '"reasoning_effort": "high"'),
        ("anthropic", "claude-sonnet-5-5", Effort.MAX, '"effort": "max"'),
        ("anthropic", "claude-haiku-4-5", Effort.HIGH, '"budget_tokens"'),
        ("bedrock", MODELS["bedrock"], Effort.LOW, '"effort": "low"'),
        ("gemini", MODELS["gemini"], Effort.LOW, '"thinkingLevel": "low"'),
        ("openrouter", "openrouter/maker/stand-in", Effort.LOW, '"low"'),
        ("openai", "gpt-6.2-sol", Effort.NONE, '"reasoning": {"effort": "low"}'),
        ("openai", "gpt-6-luna", Effort.MINIMAL, '"reasoning": {"effort": "low"}'),
        ("openai", "gpt-5.2", Effort.MAX, '"reasoning_effort": "xhigh"'),
        ("anthropic", "claude-sonnet-4-6", Effort.XHIGH, '"effort": "max"'),
        ("gemini", MODELS["gemini"], Effort.MAX, '"thinkingLevel": "high"'),
        ("ollama", MODELS["ollama"], Effort.HIGH, '"think": true'),
    ],
)
def test_an_effort_or_its_nearest_is_sent_in_the_right_form(server, ask, kind, model, effort, sent):
    ask(kind, **with_effort(model, effort))
    assert sent in json.dumps(server.requests[0].body)


@pytest.mark.parametrize("model", ["gpt-6.2-sol", "claude-sonnet-5-5"])
def test_with_no_effort_chosen_the_providers_own_stands(server, ask, model):
    ask(DAEDALUS_MODEL=model)
    assert "effort" not in json.dumps(server.requests[0].body)


@pytest.mark.parametrize("effort", Effort)
@pytest.mark.parametrize(
    ("kind", "model"),
    [
        ("openai", "gpt-6.2-sol"),
        ("anthropic", "claude-sonnet-5-5"),
        ("anthropic", "claude-haiku-4-5"),
        ("gemini", "gemini-stand-in"),
    ],
)
def test_every_effort_gets_an_answer_even_under_a_low_limit(ask, kind, model, effort):
    assert ask(kind, reply_limit=600, **with_effort(model, effort)).text == "Hello."


def test_a_model_that_cannot_reason_is_asked_without_and_people_are_told(server, ask):
    server.script = in_turn(http_error(400, '"stand-in" does not support thinking'), say("Ok."))
    told = []
    assert ask(on_retry=told.append, **with_effort(MODELS["ollama"], Effort.HIGH)).text == "Ok."
    assert "think" not in server.requests[1].body and "no reasoning effort of high" in told[0]
