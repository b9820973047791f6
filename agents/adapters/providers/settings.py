"""The providers that Daedalus knows by name: their settings, and the model to start with."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    names: tuple[str, ...]  # The settings page saves the first. The others are usual elsewhere.
    argument: str  # litellm's name for it.
    label: str = ""  # The settings page has a field for those with a label.
    is_secret: bool = False

    @property
    def name(self) -> str:
        return self.names[0]

    def name_in(self, environment: Mapping[str, str]) -> str:
        """The name under which it is set, or else the one to set."""
        return next((name for name in self.names if environment.get(name, "").strip()), self.name)

    def value_in(self, environment: Mapping[str, str]) -> str:
        return environment.get(self.name_in(environment), "").strip()


@dataclass(frozen=True)
class Provider:
    id: str  # litellm's name for it.
    title: str
    key: Setting | None
    url: Setting
    default_model: str = ""
    default_url: str = ""  # Empty when only litellm knows it.
    needs_key: bool = True  # Local servers do not, nor clouds whose SDKs find credentials.
    key_prefix: str = ""  # How its keys begin, if no other provider's do.
    more: tuple[Setting, ...] = ()
    chosen_by: tuple[str, ...] = ()  # Settings besides the key that show it to be in use.

    @property
    def settings(self) -> list[Setting]:
        return [*filter(None, [self.key]), self.url, *self.more]


def _key(*names: str) -> Setting:
    return Setting(names, "api_key", "API key", is_secret=True)


def _url(*names: str) -> Setting:
    return Setting(names, "api_base", "Base URL")


def _setting(names: str, argument: str, label: str = "", *, is_secret: bool = False) -> Setting:
    return Setting(tuple(names.split()), argument, label, is_secret)


AWS_REGION = _setting("AWS_REGION_NAME AWS_REGION AWS_DEFAULT_REGION", "aws_region_name", "Region")

# In the order in which their keys choose the default model.
_NAMED = (
    Provider(
        "openai",
        "OpenAI",
        _key("OPENAI_API_KEY"),
        _url("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        default_model="gpt-6.2-sol",
        default_url="https://api.openai.com/v1",
        more=(_setting("OPENAI_ORGANIZATION OPENAI_ORG_ID", "organization"),),
    ),
    Provider(
        "anthropic",
        "Anthropic",
        _key("ANTHROPIC_API_KEY"),
        _url("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
        default_model="claude-sonnet-5-5",
        default_url="https://api.anthropic.com",
        key_prefix="sk-ant-",
    ),
    Provider(
        "gemini",
        "Gemini",
        _key("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        _url("GEMINI_API_BASE"),
        default_model="gemini-3.8-flash",
        key_prefix="AIza",
    ),
    Provider(
        "openrouter",
        "OpenRouter",
        _key("OPENROUTER_API_KEY"),
        _url("OPENROUTER_API_BASE"),
        default_model="openrouter/openai/gpt-6.2-sol",
        key_prefix="sk-or-",
    ),
    Provider(
        "azure",
        "Azure OpenAI",
        _key("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        _url("AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"),
        default_model="azure/gpt-6.2-sol",
        needs_key=False,
        more=(
            _setting("AZURE_API_VERSION OPENAI_API_VERSION", "api_version", "API version"),
            _setting("AZURE_AD_TOKEN AZURE_OPENAI_AD_TOKEN", "azure_ad_token", is_secret=True),
            _setting("AZURE_TENANT_ID", "tenant_id"),
            _setting("AZURE_CLIENT_ID", "client_id"),
            _setting("AZURE_CLIENT_SECRET", "client_secret", is_secret=True),
        ),
        chosen_by=("AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"),
    ),
    Provider(
        "bedrock",
        "Amazon Bedrock",
        _key("BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
        _url("BEDROCK_API_BASE", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
        default_model="bedrock/global.anthropic.claude-sonnet-5-5",
        needs_key=False,
        more=(
            AWS_REGION,
            _setting("AWS_ACCESS_KEY_ID", "aws_access_key_id", "Access key ID", is_secret=True),
            _setting(
                "AWS_SECRET_ACCESS_KEY", "aws_secret_access_key", "Secret key", is_secret=True
            ),
            _setting("AWS_SESSION_TOKEN", "aws_session_token", "Session token", is_secret=True),
            _setting("AWS_PROFILE_NAME AWS_PROFILE", "aws_profile_name"),
            _setting("AWS_ROLE_NAME", "aws_role_name"),
            _setting("AWS_SESSION_NAME", "aws_session_name"),
        ),
        # Many machines have AWS keys for other purposes, but this name is litellm's own.
        chosen_by=("AWS_REGION_NAME",),
    ),
    Provider(
        "vertex_ai",
        "Vertex AI",
        None,
        _url("VERTEX_AI_API_BASE", "VERTEXAI_API_BASE"),
        default_model="vertex_ai/gemini-3.8-flash",
        needs_key=False,
        more=(
            _setting("VERTEXAI_PROJECT GOOGLE_CLOUD_PROJECT", "vertex_project", "Project"),
            _setting("VERTEXAI_LOCATION GOOGLE_CLOUD_LOCATION", "vertex_location", "Location"),
            _setting(
                "VERTEXAI_CREDENTIALS GOOGLE_APPLICATION_CREDENTIALS",
                "vertex_credentials",
                "Service account key, as JSON or a path",
                is_secret=True,
            ),
        ),
        chosen_by=("VERTEXAI_PROJECT", "VERTEXAI_CREDENTIALS"),
    ),
    Provider(
        "ollama",
        "Ollama",
        _key("OLLAMA_API_KEY"),
        _url("OLLAMA_BASE_URL", "OLLAMA_API_BASE"),
        default_url="http://localhost:11434",
        needs_key=False,
    ),
)
PROVIDERS = {provider.id: provider for provider in _NAMED}

_OTHERS_WITHOUT_A_KEY = ("github_copilot", "hosted_vllm", "llamafile", "lm_studio", "sagemaker")
_AWS_GEOGRAPHIES = {"us-gov-": "us-gov", "us-": "us", "eu-": "eu", "ca-": "ca", "ap-": "apac"}


def provider_named(name: str) -> Provider:
    """The provider with that id. One unknown here takes NAME_API_KEY and NAME_API_BASE."""
    if name in PROVIDERS:
        return PROVIDERS[name]
    prefix = re.sub(r"\W", "_", name).upper()
    key, url = _key(f"{prefix}_API_KEY"), _url(f"{prefix}_API_BASE")
    return Provider(name, name, key, url, needs_key=name not in _OTHERS_WITHOUT_A_KEY)


def default_model(environment: Mapping[str, str]) -> str:
    """The default model of the first provider that is set up, or else OpenAI's."""
    in_use = (each for each in _NAMED if each.default_model and _is_set_up(each, environment))
    return default_model_of(next(in_use, _NAMED[0]), environment)


def default_model_of(provider: Provider, environment: Mapping[str, str]) -> str:
    # Bedrock's `global.` models may run anywhere, so a chosen region keeps to its own geography.
    region = AWS_REGION.value_in(environment)
    for prefix, geography in _AWS_GEOGRAPHIES.items():
        if region.startswith(prefix):
            return provider.default_model.replace("bedrock/global.", f"bedrock/{geography}.")
    return provider.default_model


def issuer_of(key: str) -> Provider | None:
    return next((p for p in _NAMED if p.key_prefix and key.startswith(p.key_prefix)), None)


def _is_set_up(provider: Provider, environment: Mapping[str, str]) -> bool:
    names = [*(provider.key.names if provider.key else ()), *provider.chosen_by]
    return any(environment.get(name, "").strip() for name in names)
