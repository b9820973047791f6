import pytest

from agents.adapters.providers.names import litellm_name, missing_setting, provider_of
from agents.adapters.providers.settings import default_model


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gpt-4o-mini", "openai/gpt-4o-mini"),
        (" o3 ", "openai/o3"),
        ("claude-of-next-year", "anthropic/claude-of-next-year"),
        ("gemini-2.5-pro", "gemini/gemini-2.5-pro"),
        ("ollama:llama3.1:70b", "ollama_chat/llama3.1:70b"),
        ("ollama/qwen3", "ollama_chat/qwen3"),
        ("ollama:hf.co/team/model", "ollama_chat/hf.co/team/model"),
        ("openai/claude-behind-a-proxy", "openai/claude-behind-a-proxy"),
        ("openrouter/anthropic/claude", "openrouter/anthropic/claude"),
    ],
)
def test_every_name_gets_its_provider_spelled_out(model, name):
    assert litellm_name(model) == litellm_name(name) == name


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("gpt-4o", ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL")),
        ("claude-x", ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")),
        ("ollama:x", ("ollama", "OLLAMA_API_KEY", "OLLAMA_BASE_URL")),
        ("together_ai/x", ("together_ai", "TOGETHER_AI_API_KEY", "TOGETHER_AI_API_BASE")),
    ],
)
def test_a_model_names_its_settings(model, expected):
    provider = provider_of(model)
    assert (provider.id, provider.key.name, provider.url.name) == expected


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"OPENAI_API_KEY": "  "},
        {"ANTHROPIC_API_KEY": "key"},
        {"OPENAI_BASE_URL": "https://api.openai.com/v1/"},
    ],
)
def test_a_missing_key_is_one_sentence_with_the_fix(environment):
    assert missing_setting("gpt-4o", environment) == (
        "The model gpt-4o needs an API key: set OPENAI_API_KEY on the settings page or in .env."
    )


@pytest.mark.parametrize(
    ("model", "environment"),
    [
        ("gpt-4o", {"OPENAI_API_KEY": "key"}),
        ("openai/local", {"OPENAI_BASE_URL": "http://127.0.0.1:8000/v1"}),
        ("ollama:llama3", {}),
        ("bedrock/claude", {}),
    ],
)
def test_no_key_is_missing_where_one_is_set_or_none_is_needed(model, environment):
    assert missing_setting(model, environment) is None


def test_azure_asks_for_its_endpoint():
    assert "set AZURE_API_BASE" in missing_setting("azure/mine", {"AZURE_API_KEY": "key"})


@pytest.mark.parametrize(
    ("environment", "model"),
    [
        ({}, "gpt-6.2-sol"),
        ({"ANTHROPIC_API_KEY": "key", "OPENAI_API_KEY": "key"}, "gpt-6.2-sol"),
        ({"ANTHROPIC_API_KEY": "key", "OPENAI_API_KEY": " "}, "claude-sonnet-5-5"),
        ({"GOOGLE_API_KEY": "key"}, "gemini-3.8-flash"),
        ({"OPENROUTER_API_KEY": "key"}, "openrouter/openai/gpt-6.2-sol"),
        ({"AZURE_OPENAI_API_KEY": "key"}, "azure/gpt-6.2-sol"),
        ({"AWS_REGION_NAME": "eu-central-1"}, "bedrock/eu.anthropic.claude-sonnet-5-5"),
        ({"AWS_ACCESS_KEY_ID": "for backups", "AWS_REGION": "eu-west-1"}, "gpt-6.2-sol"),
        ({"VERTEXAI_PROJECT": "shop"}, "vertex_ai/gemini-3.8-flash"),
    ],
)
def test_the_key_that_is_set_chooses_the_default_model(environment, model):
    assert default_model(environment) == model
