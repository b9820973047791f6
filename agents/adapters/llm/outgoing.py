"""Stored messages as each provider wants them back: with its images and its own reasoning."""

import base64
from typing import Any

from agents.adapters.chat.replies import REASONING_FIELDS, storable_json
from agents.adapters.llm.routes import Route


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
