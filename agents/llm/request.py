"""Builds litellm's arguments for one call, as the model's provider needs them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from agents.llm.catalogue import listing_of
from agents.llm.connection import watched_client
from agents.llm.faults import ContextOverflow, ModelFault
from agents.llm.library import load_litellm
from agents.llm.outgoing import mark_cached_prefix, outgoing
from agents.rules import providers
from agents.rules.model_traits import (
    LONGEST_REPLY,
    LONGEST_REPLY_OF_ANY_MODEL,
    ToolCalls,
    Traits,
    estimate_tokens,
    reply_room,
)
from agents.rules.providers import WHERE
from agents.rules.replies import storable_json
from agents.rules.text_protocol import as_text

_CONNECT_SECONDS = 10

# litellm calls these with its own HTTP layer, which takes a client per call. Those that it calls
# with OpenAI's SDK get ours through `litellm.client_session`.
_TAKES_A_CLIENT = {
    "anthropic",
    "bedrock",
    "deepseek",
    "fireworks_ai",
    "gemini",
    "groq",
    "hosted_vllm",
    "minimax",
    "mistral",
    "ollama",
    "openrouter",
    "together_ai",
    "vertex_ai",
    "xai",
}


@dataclass(frozen=True)
class Question:
    model: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    traits: Traits = field(default_factory=Traits)
    reply_limit: int | None = None  # In tokens.

    @property
    def in_text(self) -> bool:
        return self.traits.tool_calls == ToolCalls.TEXT


def build_request(question: Question, environment: Mapping[str, str]) -> dict[str, Any]:
    model, messages, tools = question.model, question.messages, question.tools
    litellm = load_litellm()
    _check_settings(model, environment)
    name, provider = providers.litellm_name(model), providers.provider_of(model)
    silence = seconds_setting(environment, "MODEL_TIMEOUT_SECONDS", 300)
    # Anthropic refuses calls and results in a request that offers no tools, such as a summary.
    if question.in_text or not tools:
        messages, tools = as_text(messages, tools), []
    request: dict[str, Any] = {
        "model": name,
        "messages": [outgoing(message, name) for message in messages],
        "api_base": providers.url_of(model, environment) or None,
        "api_key": providers.key_of(model, environment) or None,
        "stream": True,
        "stream_options": {"include_usage": True},
        "timeout": httpx.Timeout(silence, connect=min(silence, _CONNECT_SECONDS)),
        "num_retries": 0,
        "max_retries": 0,
    }
    custom_url = providers.has_custom_url(model, environment)
    if custom_url and not request["api_key"]:
        # Given none, litellm would send the process's own key to this address.
        request["api_key"] = "not-needed"
    if tools:
        request["tools"] = storable_json(tools)
        if provider not in ("openai", "anthropic", "ollama") and not _lists_tools(name):
            # litellm would drop them in silence. The provider can say for itself.
            request["allowed_openai_params"] = ["tools"]
    if provider in _TAKES_A_CLIENT:
        request["client"] = litellm.llms.custom_httpx.http_handler.HTTPHandler(
            client=watched_client()
        )
    if provider == "openai":
        request["_skip_responses_api_bridge"] = True
    elif provider == "anthropic" and not listing_of(model):
        request["max_tokens"] = LONGEST_REPLY
    elif provider == "ollama":
        _limit_ollama(request, model, question.traits.window)
        # litellm asks Ollama's default port about any model that is not in this table.
        litellm.model_cost.setdefault(name, {"litellm_provider": "ollama_chat", "mode": "chat"})
    if question.tools:  # A single question is never read again, and writing to a cache costs.
        mark_cached_prefix(request["messages"], model)
    # A limit above the model's own would be refused.
    own_limit = request.get("max_tokens") or listing_of(model).get("max_output_tokens")
    if question.reply_limit and question.reply_limit < (own_limit or LONGEST_REPLY_OF_ANY_MODEL):
        request["max_tokens"] = question.reply_limit
    return request


def _check_settings(model: str, environment: Mapping[str, str]) -> None:
    litellm = load_litellm()
    provider, _, name = providers.litellm_name(model).partition("/")
    if not name:
        raise ModelFault(f"No model is named: choose one, such as gpt-4o-mini, {WHERE}.")
    known = litellm.llms.openai_like.json_loader.JSONProviderRegistry.exists(provider)
    if not known and provider not in litellm.provider_list:
        raise ModelFault(
            f"The model {model} names no known provider: "
            f"write it as provider/name, such as openai/{model}, {WHERE}."
        )
    if sentence := providers.missing_key(model, environment):
        raise ModelFault(sentence)
    key = providers.key_of(model, environment)
    if not (key.isascii() and key.isprintable()):
        raise ModelFault(
            f"{providers.key_setting(model)} holds a character that no key has: "
            f"paste it again {WHERE}."
        )
    if (url := providers.url_of(model, environment)) and not _is_web_address(url):
        raise ModelFault(
            f"{providers.url_setting(model)} is not a web address: "
            f"write it as http://HOST:PORT or https://HOST {WHERE}."
        )


def _lists_tools(name: str) -> bool:
    provider, _, model = name.partition("/")
    return "tools" in (load_litellm().get_supported_openai_params(model, provider) or [])


def _is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, UnicodeError):
        return False
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) <= 65535


def seconds_setting(environment: Mapping[str, str], name: str, default: float) -> float:
    text = environment.get(name, "").strip()
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86400:
        raise ModelFault(f"{name} is {text!r}: set it to a number of seconds up to 86400 in .env.")
    return seconds


def _limit_ollama(request: dict[str, Any], model: str, window: int | None) -> None:
    """Left alone, Ollama drops in silence what does not fit, and lets a model repeat for hours."""
    prompt = estimate_tokens(request["messages"], request.get("tools", ()))
    if window and prompt > window:
        raise ContextOverflow(model)
    # In powers of two, since it loads the model anew whenever the size changes.
    needed = max(prompt * 1.2 + LONGEST_REPLY // 2, LONGEST_REPLY)
    request["num_ctx"] = min(2 ** math.ceil(math.log2(needed)), window or math.inf)
    request["max_tokens"] = reply_room(window)
    request["extra_body"] = {"truncate": False, "shift": False}
