import copy
import json

import pytest

from agents.adapters.chat.replies import Usage
from agents.adapters.llm import ContextOverflow, known_traits
from tests.agents.adapters.llm.conftest import answered, arguments_of
from tests.support.model_server import call, calls, http_error, in_turn, raw_call, say


def test_a_streamed_reply_comes_back_whole_with_its_tokens(server, ask, wire):
    server.script = lambda request: say("Grüße, in several pieces 🙂").but(usage=(120, 30))
    reply = ask(wire)
    said = {"role": "assistant", "content": "Grüße, in several pieces 🙂"}
    assert reply.message == said | ({"phase": "final_answer"} if wire == "responses" else {})
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (120, 30)
    [request] = server.requests
    assert (request.tools, request.system) == (["read_file"], "Be brief.")
    assert request.wire == {"bedrock": "converse"}.get(wire, wire)
    assert request.body.get("stream") is True or "stream" in request.path


def test_tokens_are_estimated_when_the_server_reports_none(server, ask):
    server.script = lambda request: say("Hello there.").but(usage=(0, 0))
    usage = ask(DAEDALUS_MODEL="openai/llama-3-local").usage
    assert usage.prompt_tokens > 0 and usage.completion_tokens > 0


def test_no_call_has_its_conversation_tokenized(server, ask, monkeypatch):
    from litellm.litellm_core_utils import token_counter

    chosen = []
    monkeypatch.setattr(token_counter, "_get_count_function", lambda *a, **k: chosen.append(a))
    server.script = lambda request: say("Hello there.")
    assert ask(DAEDALUS_MODEL="gpt-4o-mini").usage.cost_usd and not chosen


def test_several_calls_keep_their_order_and_one_may_have_no_arguments(server, ask, wire):
    server.script = lambda request: calls(
        call("read_file", path="a.py"), call("read_file"), call("read_file", path="b.py")
    )
    reply = ask(wire)
    assert arguments_of(reply) == [{"path": "a.py"}, {}, {"path": "b.py"}]
    assert reply.problems == {}


@pytest.mark.parametrize("next_wire", ["openai", "anthropic", "ollama"])
def test_a_history_with_broken_arguments_is_accepted_by_every_provider(
    server, ask, opening, wire, next_wire
):
    server.script = lambda request: raw_call("read_file", '{"path": "ls').but(thinking="Let me see")
    reply = ask(wire)
    assert "not valid JSON" in reply.problems[reply.message["tool_calls"][0]["id"]]
    server.script = lambda request: say("Sorry.")
    assert ask(next_wire, opening + answered(reply)).message["content"] == "Sorry."


def test_a_provider_that_reuses_call_ids_still_gives_a_valid_history(server, ask, opening):
    server.script = lambda request: calls(call("read_file"), call("read_file")).but(
        call_id="call_0"
    )
    history = opening + answered(ask())
    history += answered(ask(messages=history))
    ask(messages=history)
    assert len({message["tool_call_id"] for message in history if message["role"] == "tool"}) == 4


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_a_call_cut_at_the_length_limit_must_not_run(server, ask, wire):
    answer = calls(call("read_file", path="a"), raw_call("read_file", '{"path": "b'))
    server.script = lambda request: answer.but(cut=True)
    reply = ask(wire)
    _, cut = reply.message["tool_calls"]
    assert list(reply.problems) == [cut["id"]]
    assert "length limit" in reply.problems[cut["id"]]
    assert reply.cut


def test_an_empty_reply_can_be_sent_back(server, ask, opening, wire):
    server.script = lambda request: say("")
    reply = ask(wire)
    ask(wire, [*opening, reply.message, {"role": "user", "content": "Go on."}])
    assert server.requests[-1].messages[2]["content"] == reply.message["content"] != ""


def test_a_call_written_as_text_becomes_a_call(server, ask, wire):
    server.script = lambda request: say('{"name": "read_file", "arguments": {"path": "a.py"}}')
    assert arguments_of(ask(wire)) == [{"path": "a.py"}]


def test_signed_reasoning_goes_back_to_anthropic(server, ask, opening):
    server.script = lambda request: call("read_file", path="a").but(thinking="First I read it.")
    stored = json.loads(json.dumps(answered(ask("anthropic"))))
    ask("anthropic", opening + stored)
    block = server.requests[-1].body["messages"][1]["content"][0]
    assert block == {"type": "thinking", "thinking": "First I read it.", "signature": "signed"}


def test_reasoning_that_the_provider_no_longer_accepts_is_left_out(server, ask, opening):
    server.script = lambda request: call("read_file", path="a").but(thinking="First I read it.")
    history = opening + answered(ask("anthropic"))
    server.script = in_turn(http_error(400, "Invalid `signature` in `thinking` block"), say("Ok."))

    assert ask("anthropic", history).text == "Ok."
    assert "First I read it." not in json.dumps(server.requests[-1].body)


@pytest.mark.parametrize(
    ("model", "returned"),
    [
        ("deepseek/deepseek-chat", "Let me see"),
        ("openai/deepseek-r1", "Let me see"),
        ("gpt-5.2", None),
    ],
)
def test_plain_reasoning_goes_back_only_to_those_who_need_it(server, ask, opening, model, returned):
    settings = {"DEEPSEEK_API_KEY": server.key, "DEEPSEEK_API_BASE": f"{server.url}/v1"}
    server.script = lambda request: call("read_file", path="a").but(thinking="Let me see")
    history = opening + answered(ask(DAEDALUS_MODEL=model, **settings))
    ask(messages=history, DAEDALUS_MODEL=model, **settings)
    assert server.requests[-1].body["messages"][2].get("reasoning_content") == returned


def test_openrouter_gets_its_reasoning_back_joined_and_claude_there_is_cached(server, ask, opening):
    settings = {
        "DAEDALUS_MODEL": "openrouter/anthropic/claude-stand-in",
        "OPENROUTER_API_KEY": server.key,
        "OPENROUTER_API_BASE": f"{server.url}/v1",
    }
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "sealed"}
    pieces = (text | {"text": "Let "}, text | {"text": "me"}, text | {"signature": "s"}, sealed)
    server.script = lambda request: call("read_file", path="a").but(details=pieces)
    history = opening + answered(ask(**settings))

    ask(messages=history, **settings)
    sent = server.requests[-1].body["messages"]
    assert sent[2]["reasoning_details"] == [text | {"text": "Let me", "signature": "s"}, sealed]
    assert json.dumps(sent).count("cache_control") == 3

    ask(messages=history)
    assert "reasoning_details" not in server.requests[-1].body["messages"][2]


@pytest.mark.parametrize("model", ["gpt-4o-mini", "claude-haiku-4-5"])
def test_cached_tokens_are_counted_and_cost_less(server, ask, model):
    answer = say("Hello.").but(usage=(10_000, 10))
    server.script = in_turn(answer, answer.but(cached=9000))
    cold, warm = (ask(DAEDALUS_MODEL=model).usage for _ in range(2))
    assert (warm.prompt_tokens, warm.cached_tokens, cold.cached_tokens) == (10_000, 9000, 0)
    assert warm.cost_usd < cold.cost_usd * 0.6


@pytest.mark.parametrize(("limit", "sent"), [(700, 700), (10**6, None), (None, None)])
def test_a_reply_limit_is_sent_only_where_the_model_could_pass_it(server, ask, limit, sent):
    ask(DAEDALUS_MODEL="gpt-4o-mini", reply_limit=limit)
    body = server.requests[0].body
    assert body.get("max_tokens", body.get("max_completion_tokens")) == sent


def test_an_unlisted_model_gets_a_high_limit_and_a_lower_one_if_it_refuses_that(server, ask):
    server.script = in_turn(http_error(400, "max_tokens must be at most 8192"), say("Hello."))
    assert ask(reply_limit=50_000).message["content"] == "Hello."
    assert [request.body["max_tokens"] for request in server.requests] == [50_000, 8192]


@pytest.mark.parametrize(("claimed", "counted"), [(-5, 0), (10**20, 10_000_000)])
def test_impossible_usage_is_brought_within_bounds(server, ask, claimed, counted):
    server.script = lambda request: say("Hello.").but(usage=(claimed, claimed), cached=40)
    usage = ask(DAEDALUS_MODEL="gpt-4o-mini").usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (counted, counted)
    assert usage.cached_tokens <= counted and 0 <= (usage.cost_usd or 0) < 10


def test_windows_and_prices_are_known_or_none(server):
    listed, unlisted = (known_traits(name, {}) for name in ("gpt-4o-mini", "openai/stand-in"))
    assert (listed.window, listed.price.of(1000, 1000)) == (128_000, pytest.approx(0.00075))
    assert (unlisted.window, unlisted.price) == (None, None)


def test_anthropic_caches_the_system_prompt_and_the_last_two_requests(server, ask, opening):
    server.script = lambda request: call("read_file", path="a")
    history = opening + answered(ask("anthropic"))
    untouched = copy.deepcopy(history)
    ask("anthropic", history)
    body = server.requests[-1].body
    assert "cache_control" in body["system"][-1]
    assert "cache_control" in body["messages"][0]["content"][-1]
    assert "cache_control" in body["messages"][-1]["content"][-1]
    assert json.dumps(body).count("cache_control") == 3
    assert history == untouched


@pytest.mark.parametrize("model", ["gpt-5.2", "gpt-6.2-sol"])
def test_openai_gets_one_cache_key_for_the_same_tools_and_system_prompt(
    server, ask, opening, model
):
    system, task = opening
    for messages in (opening, [system, task | {"content": "B"}], [system | {"content": "C"}, task]):
        ask(messages=messages, DAEDALUS_MODEL=model)
    first, other_task, other_role = (each.body["prompt_cache_key"] for each in server.requests)
    assert first == other_task != other_role


def test_a_newer_gpt_is_told_where_the_shared_part_ends(server, ask, opening):
    ask("responses")
    [part] = server.requests[0].body["input"][0]["content"]
    assert (part["text"], part["prompt_cache_breakpoint"]) == ("Be brief.", {"mode": "explicit"})
    assert opening[0]["content"] == "Be brief."


def test_a_server_of_ones_own_gets_no_cache_fields(server, ask):
    ask("openai")
    assert "cache" not in json.dumps(server.requests[0].body)


def test_a_history_with_calls_can_be_summarised_without_tools(server, ask, opening, wire):
    server.script = lambda request: call("read_file", path="a")
    history = opening + answered(ask(wire))
    server.script = lambda request: say("A summary.")
    assert ask(wire, history, tools=[]).message["content"] == "A summary."
    assert server.requests[-1].tools == []
    assert '{"path": "a"}' in server.requests[-1].text and "done" in server.requests[-1].text


def test_text_that_cannot_be_encoded_does_not_stop_a_request(server, ask, wire):
    ask(wire, [{"role": "user", "content": "name\udca9\x00"}])
    assert server.requests[0].text == "name\ufffd\ufffd"


def test_ollama_gets_a_context_that_fits_the_prompt(server, ask):
    ask("ollama")
    ask("ollama", [{"role": "user", "content": "word " * 20_000}])
    small, large = (request.body["options"]["num_ctx"] for request in server.requests)
    assert small == server.requests[0].body["options"]["num_predict"] == 8192
    assert large > 25_000


def test_ollama_is_never_given_more_than_its_model_has_nor_allowed_to_cut(server, ask, closed_url):
    server.ollama_window = 6000
    model = "ollama:stand-in"
    traits = {model: known_traits(model, server.environment())}
    ask("ollama", traits=traits)
    with pytest.raises(ContextOverflow):
        ask("ollama", [{"role": "user", "content": "word " * 7000}], traits=traits)

    [request] = server.requests
    assert (request.body["options"]["num_ctx"], request.body["truncate"]) == (6000, False)
    assert known_traits(model, {"OLLAMA_BASE_URL": closed_url}).window is None


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("gpt-4o-mini", pytest.approx(0.00075)),
        ("openai/stand-in", None),
        ("claude-stand-in", None),
        ("ollama:llama3.1:70b", 0.0),
    ],
)
def test_only_a_known_price_is_reported(server, ask, model, cost):
    server.script = lambda request: say("Hello.").but(usage=(1000, 1000))
    reply = ask(DAEDALUS_MODEL=model)
    assert (reply.model, reply.usage) == (model, Usage(1000, 1000, cost))


@pytest.mark.parametrize("name", ["gpt-stand-in-codex", "gpt-5.4", "claude-3-opus", "meta/llama"])
def test_any_openai_name_at_a_url_of_ones_own_speaks_chat_completions(server, ask, name):
    ask(DAEDALUS_MODEL=f"openai/{name}")
    assert [(request.wire, request.model) for request in server.requests] == [("openai", name)]


def test_another_provider_takes_its_key_and_address_from_its_own_settings(server, ask):
    settings = {"GROQ_API_KEY": server.key, "GROQ_API_BASE": f"{server.url}/v1"}
    reply = ask(DAEDALUS_MODEL="groq/llama", OPENAI_API_KEY="wrong", **settings)
    assert reply.message["content"] == "Hello."


def test_tools_are_offered_even_to_a_model_that_litellm_does_not_know(server, ask):
    settings = {"SAMBANOVA_API_KEY": server.key, "SAMBANOVA_API_BASE": f"{server.url}/v1"}
    ask(DAEDALUS_MODEL="sambanova/new-model", **settings)
    assert server.requests[0].tools == ["read_file"]


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_a_key_in_the_process_is_never_sent_in_place_of_the_setting(server, ask, monkeypatch, wire):
    server.key = None
    setting = f"{wire.upper()}_API_KEY"
    monkeypatch.setenv(setting, "from-the-process")
    ask(wire, **{setting: ""})
    assert "from-the-process" not in str(server.requests[0].headers)
