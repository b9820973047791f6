"""Asking a provider to cache the start of a request, where it does not do so by itself.

The tools and the system prompt are the same for a role's tasks on one commit. The rest is one
conversation's, whose every request begins with the last.
"""

import json
from hashlib import sha256
from typing import Any

from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.routes import Route
from agents.adapters.providers import names

Message = dict[str, Any]


def ask_for_caching(request: dict[str, Any], model: str, route: Route) -> None:
    provider, listing = names.provider_of(model).id, listing_of(model)
    system = [message for message in request["messages"] if message["role"] == "system"]
    hosted = provider in ("bedrock", "vertex_ai") and listing.get("supports_prompt_caching")
    if provider == "anthropic" or ("claude" in model and (hosted or provider == "openrouter")):
        for message in [*system[-1:], *_ends_of_requests(request["messages"])[-2:]]:
            parts = message["content"] if isinstance(message["content"], list) else [message]
            parts[-1]["cache_control"] = {"type": "ephemeral"}
    # Other servers that speak OpenAI's chat completions may refuse a field that they do not know.
    elif provider in ("openai", "azure") and (
        route.is_responses or (provider == listing.get("litellm_provider") == "openai")
    ):
        # Requests with one key go to the same cache.
        shared = json.dumps([request.get("tools"), system]).encode()
        request["prompt_cache_key"] = sha256(shared).hexdigest()[:32]
        # These models cache only whole requests, unless a place is marked.
        if system and route.is_responses and listing.get("supports_prompt_cache_breakpoint"):
            if isinstance(text := system[-1]["content"], str):
                system[-1]["content"] = [{"type": "text", "text": text}]
            system[-1]["content"][-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}


def _ends_of_requests(messages: list[Message]) -> list[Message]:
    """The last message of each request so far.

    Claude looks only 20 blocks back from a mark, so after a reply with many calls it would miss the
    previous request, unless that one's end is marked again.
    """
    following = [*(message["role"] for message in messages[1:]), "assistant"]
    return [
        message
        for message, next_role in zip(messages, following, strict=True)
        if next_role == "assistant" and message["role"] != "assistant"
    ]
