"""Builds litellm's arguments for one call, as the model's provider needs them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from agents.adapters.chat.images import ImageReader, has_images, with_images_read
from agents.adapters.chat.replies import storable_json
from agents.adapters.chat.text_protocol import as_text
from agents.adapters.llm.caching import ask_for_caching
from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.faults import ContextOverflow, ModelFault
from agents.adapters.llm.library import load_litellm
from agents.adapters.llm.outgoing import outgoing
from agents.adapters.llm.routes import Route, route_of
from agents.adapters.providers import names
from agents.adapters.providers.names import WHERE
from agents.adapters.providers.settings import Provider, default_model
from agents.adapters.providers.traits import (
    LONGEST_REPLY,
    LONGEST_REPLY_OF_ANY_MODEL,
    ToolCalls,
    Traits,
    estimate_tokens,
    reply_room,
)

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Question:
    model: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    traits: Traits = field(default_factory=Traits)
    reply_limit: int | None = None  # In tokens.
    expected_tokens: int = 0  # The caller's estimate of the prompt, if it has a better one.
    read_image: ImageReader = lambda key: None

    @property
    def provider(self) -> Provider:
        return names.provider_of(self.model)

    @property
    def in_text(self) -> bool:
        return self.traits.tool_calls == ToolCalls.TEXT

    @property
    def shows_images(self) -> bool:
        """A model of which nothing is known is tried."""
        return self.traits.sees_images is not False and has_images(self.messages)


def build_request(question: Question, environment: Mapping[str, str]) -> dict[str, Any]:
    model, messages, tools = question.model, question.messages, question.tools
    check_settings(model, environment)
    route = route_of(model, question.traits.effort, environment)
    messages = with_images_read(messages, question.read_image, can_see=question.shows_images)
    # Anthropic refuses calls and results in a request that offers no tools, such as a summary.
    if question.in_text or not tools:
        messages, tools = as_text(messages, tools), []
    request: dict[str, Any] = {
        "model": route.name,
        "messages": [outgoing(message, route) for message in messages],
        **_provider_arguments(model, environment),
        "stream": True,
        "stream_options": {"include_usage": True},
        "timeout": timeout_of(environment),
        "num_retries": 0,
        "max_retries": 0,
    }
    if tools:
        request["tools"] = storable_json(tools)
    if route.effort:
        request["reasoning_effort"] = route.effort.value
    if route.is_responses:
        _keep_no_state(request)
        if organization := request.get("organization"):  # litellm leaves it out on this API.
            request["extra_headers"] = {"OpenAI-Organization": organization}
    else:
        request["_skip_responses_api_bridge"] = True
        _insist_on_options(request, question, route)
    if question.provider.id == "ollama":
        _limit_ollama(request, model, question.traits.window, estimate_tokens(messages, tools))
    if question.tools:  # A single question is never read again, and writing to a cache costs.
        ask_for_caching(request, model, route)
    _limit_reply(request, question)
    return request


def _provider_arguments(model: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The key and address to pass. litellm sees neither .env nor the settings page by itself."""
    provider = names.provider_of(model)
    arguments = {each.argument: each.value_in(environment) for each in provider.settings}
    arguments["api_base"] = names.url_of(model, environment)
    has_other_sign_in = any(each.is_secret for each in provider.more)
    if names.has_custom_url(model, environment) and not has_other_sign_in:
        # Given none, litellm would send the process's own key to this address.
        arguments["api_key"] = arguments["api_key"] or "not-needed"
    return {name: value for name, value in arguments.items() if value}


def _keep_no_state(request: dict[str, Any]) -> None:
    """Ask for encrypted reasoning, so that a rewind or fork needs nothing from the provider."""
    request["extra_body"] = {"store": False, "include": ["reasoning.encrypted_content"]}
    for tool in request.get("tools", ()):
        # Here a schema is strict unless it says not, which makes every option required.
        tool["function"]["strict"] = False


def _insist_on_options(request: dict[str, Any], question: Question, route: Route) -> None:
    """Keep litellm from silently dropping options that it does not know the model to take."""
    provider, _, name = route.name.partition("/")
    wanted = ["tools"] if listing_of(question.model) else ["tools", "reasoning_effort"]
    if question.provider.id not in ("anthropic", "ollama") and request.keys() & wanted:
        known = load_litellm().get_supported_openai_params(name, provider) or []
        if unknown := [option for option in wanted if option in request and option not in known]:
            request["allowed_openai_params"] = unknown


def _limit_reply(request: dict[str, Any], question: Question) -> None:
    own_limit = request.get("max_tokens") or listing_of(question.model).get("max_output_tokens")
    provider = question.provider.id
    # Without a limit, these cut a reply at 4,096 tokens or less.
    if provider in ("anthropic", "bedrock") or (
        provider == "vertex_ai" and "claude" in question.model
    ):
        own_limit = request["max_tokens"] = own_limit or LONGEST_REPLY
    # A limit above the model's own would be refused.
    if question.reply_limit and question.reply_limit < (own_limit or LONGEST_REPLY_OF_ANY_MODEL):
        request["max_tokens"] = question.reply_limit


def check_settings(model: str, environment: Mapping[str, str]) -> None:
    litellm = load_litellm()
    provider, _, name = names.litellm_name(model).partition("/")
    if not name:
        example = default_model(environment)
        raise ModelFault(f"No model is named: choose one, such as {example}, {WHERE}.")
    known = litellm.llms.openai_like.json_loader.JSONProviderRegistry.exists(provider)
    if not known and provider not in litellm.provider_list:
        raise ModelFault(
            f"The model {model} names no known provider: "
            f"write it as provider/name, such as openai/{model}, {WHERE}."
        )
    if sentence := names.missing_setting(model, environment):
        raise ModelFault(sentence)
    own = names.provider_of(model)
    key = names.key_of(model, environment)
    if own.key and not (key.isascii() and key.isprintable()):
        raise ModelFault(
            f"{own.key.name_in(environment)} holds a character that no key has: "
            f"paste it again {WHERE}."
        )
    if (url := names.url_of(model, environment)) and not _is_web_address(url):
        raise ModelFault(
            f"{own.url.name_in(environment)} is not a web address: "
            f"write it as http://HOST:PORT or https://HOST {WHERE}."
        )


def _is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, UnicodeError):
        return False
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) <= 65535


def timeout_of(environment: Mapping[str, str]) -> httpx.Timeout:
    silence = seconds_setting(environment, "MODEL_TIMEOUT_SECONDS", 300)
    return httpx.Timeout(silence, connect=min(silence, _CONNECT_SECONDS))


def seconds_setting(environment: Mapping[str, str], name: str, default: float) -> float:
    text = environment.get(name, "").strip()
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86400:
        raise ModelFault(f"{name} is {text!r}: set it to a number of seconds up to 86400 in .env.")
    return seconds


def _limit_ollama(request: dict[str, Any], model: str, window: int | None, prompt: int) -> None:
    """Set Ollama's limits. By default it cuts prompts silently and lets a model run for hours."""
    if window and prompt > window:
        raise ContextOverflow(model)
    # In powers of two, since it loads the model anew whenever the size changes.
    needed = max(prompt * 1.2 + LONGEST_REPLY // 2, LONGEST_REPLY)
    request["num_ctx"] = min(2 ** math.ceil(math.log2(needed)), window or math.inf)
    request["max_tokens"] = reply_room(window)
    request["extra_body"] = {"truncate": False, "shift": False}
    # litellm asks Ollama's default port about any model that is not in this table.
    row = {"litellm_provider": "ollama_chat", "mode": "chat"}
    load_litellm().model_cost.setdefault(request["model"], row)
