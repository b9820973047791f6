"""Every living model of the main providers, as litellm's pinned table lists them."""

import re
from pathlib import Path

import pytest

from agents.adapters.llm import ModelFault, complete
from agents.adapters.providers.settings import PROVIDERS, default_model_of
from agents.adapters.providers.table import NOTICE, offers, row_of, stored_table, tool_callers
from tests.agents.adapters.llm.conftest import READ_FILE, answered, arguments_of
from tests.support.model_server import call
from tests.support.pins import pinned_on

ROOT = Path(__file__).parents[4]
HOSTS = {
    "openai": r"api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "gemini": r"generativelanguage\.googleapis\.com",
    "openrouter": r"openrouter\.ai",
    "azure": r"shop\.openai\.azure\.com",
    "bedrock": r"(bedrock-runtime|bedrock-mantle)\.eu-central-1\.(amazonaws\.com|api\.aws)",
    "vertex_ai": r"([\w-]+-)?aiplatform\.googleapis\.com",
}
# Rows that give the price of a model in one zone or region, under a name that nobody calls.
ONLY_A_PRICE = re.compile(r"azure/.*/|bedrock/[a-z-]+-\d/|vertex_ai/mistralai/")
# Claude Platform on AWS is another service, and Grok on Vertex AI needs Google's whole SDK.
NOT_SUPPORTED = ("bedrock/claude_platform/", "vertex_ai/xai/")


@pytest.mark.parametrize("which", ["default", pytest.param("others", marks=pytest.mark.slow)])
@pytest.mark.parametrize("provider", HOSTS)
def test_each_living_model_calls_a_tool_and_takes_its_result(
    server, real_addresses, opening, provider, which
):
    server.script = lambda request: call("read_file", path="a.py").but(thinking="First I read.")
    environment = server.credentials(provider) | {"AZURE_API_BASE": "https://shop.openai.azure.com"}
    models = tool_callers(provider, pinned_on())
    default = PROVIDERS[provider].default_model
    chosen = [default] if which == "default" else [name for name in models if name != default]
    wrong = {}
    for model in chosen:
        row = models[model]
        if ONLY_A_PRICE.match(model) or model.startswith(NOT_SUPPORTED):
            continue
        server.requests.clear()
        try:
            reply = complete(model, opening, [READ_FILE], environment=environment)
            complete(model, opening + answered(reply), [READ_FILE], environment=environment)
            # The stand-in has checked the key, the API and the limits.
            first, second = server.requests
            assert arguments_of(reply) == [{"path": "a.py"}]
            assert first.tools == ["read_file"], "its tools were dropped"
            assert (second.messages[-1]["role"], second.messages[-1]["content"]) == ("tool", "done")
            assert re.fullmatch(HOSTS[provider], second.headers["host"])
            assert reply.usage.cost_usd or not row.get("input_cost_per_token"), "it has no price"
        except (ModelFault, AssertionError, ValueError) as error:
            wrong[model] = str(error)[:300]
    assert len(models) > 3
    assert wrong == {}


def default_models():
    regions = ("", "us-east-1", "us-gov-west-1", "eu-west-1", "ca-central-1", "ap-south-1")
    defaults = {
        default_model_of(provider, {"AWS_REGION_NAME": region})
        for provider in PROVIDERS.values()
        for region in regions
    }
    return sorted(defaults - {""})


def models_in_the_manual():
    """The changelog is left out, because it names old models on purpose."""
    pages = [ROOT / "README.md", ROOT / ".env.example", *ROOT.glob("docs/*.md")]
    pages += ROOT.glob("templates/setup/*")
    text = "\n".join(page.read_text() for page in pages)
    return sorted(
        set(
            re.findall(r"(?:\w+/)*(?:[a-z]+\.)*(?:gpt|claude|gemini)-[\w.-]*\d(?:[\w.-]*\w)?", text)
        )
    )


@pytest.mark.parametrize("model", sorted({*default_models(), *models_in_the_manual()}))
def test_no_default_or_recommended_model_retires_within_90_days_of_the_pins(model):
    row = row_of(model, stored_table())
    assert row.get("supports_function_calling"), "the table no longer lists it"
    assert row.get("deprecation_date", "9") > (pinned_on() + NOTICE).isoformat()


@pytest.mark.parametrize("provider", HOSTS)
def test_the_offers_hold_the_default_and_lead_back_to_their_own_rows(provider):
    offered = {offer.name: offer for offer in offers(provider, pinned_on())}
    assert PROVIDERS[provider].default_model in offered
    for name, offer in offered.items():
        assert offer.completion_price == row_of(name, stored_table())["output_cost_per_token"] * 1e6
