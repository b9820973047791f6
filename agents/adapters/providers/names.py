"""What a model's name says about who serves it and which settings reach it."""

from collections.abc import Mapping

from agents.adapters.providers.settings import Provider, provider_named

WHERE = "on the settings page or in .env"


def litellm_name(model: str) -> str:
    """The name with its provider spelled out, so that litellm never has to guess."""
    model = model.strip()
    # litellm's plain `ollama/` goes to an endpoint that has no tools.
    if model.startswith(("ollama:", "ollama/")):
        return f"ollama_chat/{model[len('ollama:') :]}"
    if "/" in model:
        return model
    if model.startswith("claude"):
        return f"anthropic/{model}"
    if model.startswith("gemini"):
        return f"gemini/{model}"
    return f"openai/{model}"


def provider_of(model: str) -> Provider:
    name = litellm_name(model).partition("/")[0]
    return provider_named("ollama" if name == "ollama_chat" else name)


def key_of(model: str, environment: Mapping[str, str]) -> str:
    setting = provider_of(model).key
    return setting.value_in(environment) if setting else ""


def url_of(model: str, environment: Mapping[str, str]) -> str:
    """The base URL in force. Empty when only litellm knows the provider's address."""
    provider = provider_of(model)
    return provider.url.value_in(environment).rstrip("/") or provider.default_url


def has_custom_url(model: str, environment: Mapping[str, str]) -> bool:
    return url_of(model, environment) != provider_of(model).default_url


def credential_settings(model: str, environment: Mapping[str, str]) -> str:
    """The names of the secrets in use, or else of the first that could be, for a sentence."""
    secrets = [each for each in provider_of(model).settings if each.is_secret]
    in_use = [each for each in secrets if each.value_in(environment)]
    return " and ".join(each.name_in(environment) for each in in_use or secrets[:1])


def missing_setting(model: str, environment: Mapping[str, str]) -> str | None:
    provider = provider_of(model)
    if has_custom_url(model, environment):
        return None
    if provider.id == "azure":
        return f"The model {model} needs its endpoint: set {provider.url.name} {WHERE}."
    if provider.key and provider.needs_key and not key_of(model, environment):
        return f"The model {model} needs an API key: set {provider.key.name} {WHERE}."
    return None
