"""Each provider that the manual names, with its own settings and through its own API."""

import json
import sys

import pytest

from agents.adapters.llm import complete, known_traits, priced_for
from agents.adapters.providers.traits import Effort, Price, Traits
from agents.faults import Cancelled
from agents.harness.roles import PLANNER, coder
from tests.agents.adapters.llm.conftest import READ_FILE, answered, arguments_of, fault_of
from tests.agents.adapters.llm.test_efforts import with_effort
from tests.support.model_server import MODELS, call, calls, hang, say
from tests.support.model_wires.gemini import SIGNATURE
from tests.support.model_wires.responses import unsealed
from tests.support.sdk_types import check_with_sdk

pytestmark = pytest.mark.slow

LOOKING = calls(say("Let me look."), call("read_file", path="a.py")).but(thinking="First I read.")


@pytest.mark.parametrize("effort", [None, Effort.HIGH])
def test_the_providers_own_sdk_could_have_sent_each_request(server, ask, opening, kind, effort):
    server.script = lambda request: LOOKING
    agents = [PLANNER, coder(1)]
    tools = list({t.name: t.schema() for each in agents for t in each.tools.values()}.values())
    chosen = with_effort(MODELS[kind], effort)

    reply = ask(kind, tools=tools, **chosen)
    ask(kind, opening + answered(reply), tools, reply_limit=5000, **chosen)
    ask(kind, opening + answered(reply), [], **chosen)

    assert len(server.requests) == 3
    for request in server.requests:
        check_with_sdk(request)


@pytest.mark.parametrize("kind", ["openai", "responses", "anthropic", "bedrock", "gemini"])
def test_the_sdks_types_refuse_an_unknown_field(server, ask, kind):
    ask(kind)
    [request] = server.requests
    turns = next(
        request.body[key] for key in ("messages", "input", "contents") if key in request.body
    )
    turns[0]["unheard_of"] = 1
    with pytest.raises(Exception, match=r"unheard_?[oO]f"):
        check_with_sdk(request)


@pytest.mark.parametrize("midway", [False, True])
def test_a_stop_closes_the_connection_and_the_call_is_counted(server, ask, kind, midway):
    server.script = lambda request: hang(midway)
    spent = []
    with pytest.raises(Cancelled):
        ask(kind, cancelled=lambda: bool(server.requests), on_unfinished=lambda *a: spent.append(a))
    assert server.requests[0].closed.wait(10)
    [(model, usage)] = spent
    assert model == MODELS[kind] and usage.prompt_tokens > 0


def test_a_history_goes_on_with_any_provider(server, ask, opening, kind):
    server.script = lambda request: LOOKING
    history = list(opening)
    for earlier in ("responses", "gemini", "bedrock", kind):
        history += answered(ask(earlier, history))
    assert server.refusals == []
    assert [m["role"] for m in server.requests[-1].messages].count("tool") == 3


@pytest.mark.parametrize("model", ["gpt-6-luna", "gpt-5.3-codex", "openai/responses/stand-in"])
def test_reasoning_goes_back_sealed_and_openai_is_asked_to_keep_nothing(
    server, ask, opening, model
):
    server.script = lambda request: LOOKING
    stored = json.loads(json.dumps(answered(ask(DAEDALUS_MODEL=model))))
    ask(messages=opening + stored, DAEDALUS_MODEL=model)

    body = server.requests[-1].body
    reasoning, words, asked, _ = body["input"][-4:]
    assert (unsealed(reasoning), words["phase"]) == ("First I read.", "commentary")
    assert (asked["name"], body["store"], body["tools"][0]["strict"]) == ("read_file", False, False)


def test_reasoning_that_another_account_sealed_is_left_out(server, ask, opening):
    server.script = lambda request: LOOKING
    history = opening + answered(ask("responses"))
    history[2]["reasoning_items"][0]["encrypted_content"] = "of another account"
    assert arguments_of(ask("responses", history)) == [{"path": "a.py"}]
    assert len(server.refusals) == 1


@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("gemini", SIGNATURE),
        ("vertex", SIGNATURE),
        ("bedrock", "signed"),
        ("vertex-claude", "signed"),
    ],
)
def test_signatures_go_back_to_the_clouds(server, ask, opening, kind, mark):
    server.script = lambda request: LOOKING
    ask(kind, opening + answered(ask(kind)))
    assert f'"{mark}"' in json.dumps(server.requests[-1].body)


@pytest.mark.parametrize(
    ("model", "is_own_url", "wire"),
    [
        ("gpt-6.2-sol", True, "responses"),
        ("gpt-9", True, "responses"),
        ("gpt-5.4", True, "responses"),
        ("gpt-5.2", True, "openai"),
        ("llama3", True, "openai"),
        ("openai/gpt-5.4", True, "openai"),
        ("openai/responses/llama3", True, "responses"),
        ("openai/gpt-6.2-sol", False, "responses"),
    ],
)
def test_a_name_and_an_address_choose_the_api(server, ask, real_addresses, model, is_own_url, wire):
    settings = {} if is_own_url else {"OPENAI_BASE_URL": ""}
    ask(DAEDALUS_MODEL=model, **settings)
    ask(DAEDALUS_MODEL=model, tools=[], **settings)
    assert [request.wire for request in server.requests] == [wire, wire]


@pytest.mark.parametrize("name", ["gpt-6.2-sol", "gpt-5.5-pro"])
def test_a_model_that_is_kept_from_responses_says_how_to_get_there(ask, name):
    assert f"name it openai/responses/{name}" in str(fault_of(ask, DAEDALUS_MODEL=f"openai/{name}"))


@pytest.mark.parametrize(
    ("model", "settings", "address"),
    [
        ("bedrock", {}, "bedrock-runtime.eu-central-1.amazonaws.com/"),
        ("bedrock", {"AWS_REGION_NAME": "", "AWS_REGION": "eu-west-3"}, ".eu-west-3.amazonaws"),
        ("vertex-claude", {"VERTEXAI_LOCATION": "europe-west1"}, "/shop/locations/europe-west1/"),
        (
            "azure-chat",
            {
                "AZURE_OPENAI_ENDPOINT": "https://shop.azure.example",
                "AZURE_API_VERSION": "2026-01-01",
            },
            "shop.azure.example/openai/deployments/stand-in/chat/completions?api-version=2026-01-01",
        ),
        ("responses", {"OPENAI_API_BASE": "https://own.example/v1"}, "own.example/v1/responses"),
    ],
)
def test_settings_that_are_not_in_the_process_choose_where_the_prompt_goes(
    server, real_addresses, opening, model, settings, address
):
    model = MODELS[model]
    provider = model.partition("/")[0] if "/" in model else "openai"
    complete(model, opening, [READ_FILE], environment=server.credentials(provider) | settings)
    [request] = server.requests
    assert address in f"{request.headers['host']}{request.path}?{request.query}"


def test_the_other_ways_to_sign_in_work(server, ask, tmp_path):
    no_keys = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    ask("bedrock", AWS_BEARER_TOKEN_BEDROCK=server.key, **no_keys)
    ask("bedrock", AWS_SESSION_TOKEN="for an hour")
    assert server.requests[-1].headers["x-amz-security-token"] == "for an hour"
    for kind in ("azure", "azure-chat"):
        ask(kind, AZURE_API_KEY="", AZURE_AD_TOKEN=server.key)
    ask("gemini", GEMINI_API_KEY="", GOOGLE_API_KEY=server.key)
    file = tmp_path / "account.json"
    file.write_text(server.credentials("vertex_ai")["VERTEXAI_CREDENTIALS"])
    ask("vertex", VERTEXAI_CREDENTIALS="", GOOGLE_APPLICATION_CREDENTIALS=str(file))
    assert (len(server.requests), server.refusals) == (6, [])


def test_ollama_gets_its_key_also_when_asked_for_the_context(server, ask):
    server.ollama_needs_key = True
    assert "correct OLLAMA_API_KEY" in str(fault_of(ask, "ollama"))
    assert ask("ollama", OLLAMA_API_KEY=server.key).text == "Hello."
    settings = server.environment() | {"OLLAMA_API_KEY": server.key}
    assert known_traits(MODELS["ollama"], settings).window == server.ollama_window


def test_wrong_aws_keys_are_named(ask):
    fault = fault_of(ask, "bedrock", AWS_SECRET_ACCESS_KEY="not-the-right-one")
    assert "correct AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" in str(fault)


@pytest.mark.parametrize("credentials", ["/no/such/file.json", '{"type": "service_account"}'])
def test_credentials_that_cannot_be_used_are_not_tried_again(server, ask, credentials):
    told = []
    fault = fault_of(ask, "vertex", VERTEXAI_CREDENTIALS=credentials, on_retry=told.append)
    assert "check VERTEXAI_CREDENTIALS" in str(fault) and told == server.requests == []


def test_a_missing_module_is_named_and_not_tried_again(server, ask, monkeypatch):
    for name in ("google.oauth2", "google.oauth2.service_account"):
        monkeypatch.setitem(sys.modules, name, None)
    told = []
    fault = fault_of(ask, "vertex", VERTEXAI_PROJECT="not-cached", on_retry=told.append)
    assert "Python package that is missing" in str(fault) and told == []


def test_claude_on_bedrock_is_not_cut_at_4096_tokens(server, ask):
    server.script = lambda request: say("A long file.").but(usage=(10, 8000))
    unlisted = "bedrock/converse/arn:aws:bedrock:eu-central-1:1:application-inference-profile/a"
    assert not ask("bedrock").cut and not ask("bedrock", DAEDALUS_MODEL=unlisted).cut


@pytest.mark.parametrize(
    ("kind", "prompt", "cached", "cost"),
    [
        ("responses", 10_000, 4000, 6000 * 2e-6 + 4000 * 1e-7 + 100 * 1e-5),
        ("responses", 300_000, 0, 300_000 * 4e-6 + 100 * 1.5e-5),
        ("azure", 10_000, 4000, 6000 * 2e-6 + 4000 * 1e-7 + 100 * 1e-5),
        ("bedrock", 10_000, 4000, (6000 * 2e-6 + 4000 * 1e-7 + 100 * 1e-5) * 1.1),
        ("vertex-claude", 10_000, 4000, 6000 * 2e-6 + 4000 * 1e-7 + 100 * 1e-5),
        ("gemini", 10_000, 4000, 6000 * 7.5e-7 + 4000 * 7.5e-8 + 100 * 3.75e-6),
    ],
)
def test_a_call_costs_what_the_price_list_says(server, ask, kind, prompt, cached, cost):
    server.script = lambda request: say("Hello.").but(usage=(prompt, 100), cached=cached)
    usage = ask(kind).usage
    assert (usage.prompt_tokens, usage.cached_tokens) == (prompt, cached)
    assert usage.cost_usd == pytest.approx(cost)


def test_a_long_prompt_is_reckoned_at_its_tier_unless_an_admin_gave_the_price():
    listed = known_traits("gpt-6.2-sol", {})
    short, long = (priced_for("gpt-6.2-sol", listed, n).price for n in (272_000, 272_001))
    assert (short.prompt, short.completion) == pytest.approx((2.5e-6, 1e-5))
    assert (long.prompt, long.completion) == pytest.approx((5e-6, 1.5e-5))
    given = Traits(price=Price(1, 2), price_is_given=True)
    assert priced_for("gpt-6.2-sol", given, 300_000) == given


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize(
    ("model", "charge", "cost"),
    [
        (MODELS["openrouter"], {"cost": 0.5}, 0.5),
        ("openrouter/maker/stand-in", {"cost": 0}, 0),
        ("openai/stand-in", {"cost": 0.5}, 0.5),
        (
            MODELS["openrouter"],
            {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}},
            1.05,
        ),
        (MODELS["openrouter"], {"cost": -1}, 0.012),
    ],
)
def test_the_cost_that_a_provider_reports_wins(server, ask, model, charge, cost, streams):
    server.streams = streams
    server.script = lambda request: say("Hello.").but(usage=(1000, 1000), charge=charge)
    assert ask("openrouter", DAEDALUS_MODEL=model).usage.cost_usd == pytest.approx(cost)


def test_an_admins_price_wins_over_the_listed_one(server, ask, kind):
    server.script = lambda request: say("Hello.").but(usage=(1000, 10))
    traits = {MODELS[kind]: Traits(price=Price(0.001, 0.1), price_is_given=True)}
    assert ask(kind, traits=traits).usage.cost_usd == pytest.approx(2)
