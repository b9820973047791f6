"""Stored messages as each provider wants them back: its own reasoning, and its cache marks."""

import base64
from typing import Any

from agents.adapters.chat.replies import REASONING_FIELDS, storable_json
from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.routes import Route
from agents.adapters.providers import names


def outgoing(stored: dict[str, Any], route: Route) -> dict[str, Any]:
    """A copy that litellm may change, without the reasoning that this provider would refuse."""
    message: dict[str, Any] = storable_json({k: v for k, v in stored.items() if k != "images"})
    if images := stored.get("images"):
        shown = [part for image in images for part in _image_parts(image)]
        message["content"] = [*shown, {"type": "text", "text": message["content"]}]
    for field in REASONING_FIELDS:
        if field not in _reasoning_fields(route):
            message.pop(field, None)
    if "gemini" not in route.name:
        for call in message.get("tool_calls") or []:
            call.pop("provider_specific_fields", None)
    if message.get("tool_calls") and not message.get("content"):
        message["content"] = None
    return message


def mark_cached_prefix(messages: list[dict[str, Any]], model: str) -> None:
    """Cache up to the system prompt, which items share, and up to the end, for the next turn.

    Only Claude must be asked to. The others cache a repeated prefix by themselves.
    """
    provider = names.provider_of(model).id
    hosted = provider in ("bedrock", "vertex_ai") and listing_of(model).get(
        "supports_prompt_caching"
    )
    if provider == "anthropic" or ("claude" in model and (hosted or provider == "openrouter")):
        system = [message for message in messages if message["role"] == "system"]
        for message in [*system[-1:], *messages[-1:]]:
            parts = message["content"] if isinstance(message["content"], list) else [message]
            parts[-1]["cache_control"] = {"type": "ephemeral"}


def _image_parts(image: dict[str, Any]) -> list[dict[str, Any]]:
    url = f"data:{image['media_type']};base64,{base64.b64encode(image['data']).decode()}"
    return [
        {"type": "text", "text": f"{image['name']}:\n"},
        {"type": "image_url", "image_url": {"url": url}},
    ]


def _reasoning_fields(route: Route) -> set[str]:
    if route.is_responses:
        return {"reasoning_items", "phase"}
    name = route.name
    fields = {"reasoning_details"} if name.startswith("openrouter/") else set()
    if name.startswith("ollama") or "deepseek" in name.lower() or "kimi" in name.lower():
        return fields | {"reasoning_content"}
    if name.startswith("anthropic/") or ("claude" in name and not name.startswith("openai/")):
        return fields or {"thinking_blocks"}
    return fields
