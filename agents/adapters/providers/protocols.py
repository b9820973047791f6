"""The protocols in which outside agents ask for a reply, and which models each can reach."""

from collections.abc import Mapping
from enum import StrEnum

from agents.adapters.providers import names
from agents.adapters.providers.names import WHERE
from agents.adapters.providers.table import row_of, stored_table

_PROGRAMS = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "opencode": "opencode",
}
_SMALLEST_WINDOW = 32_000  # Their own instructions and tools take up to half of it.


class Protocol(StrEnum):
    MESSAGES = "Anthropic's Messages API"
    RESPONSES = "OpenAI's Responses API"
    GEMINI = "the Gemini API"
    CHAT = "chat completions"


def plain_name(model: str) -> str:
    """The model's name as its provider knows it."""
    return names.litellm_name(model).partition("/")[2].removeprefix("responses/")


def spoken_by(model: str, environment: Mapping[str, str]) -> Protocol | None:
    """The protocol that passes to the model's provider as it is. All others are translated."""
    provider, _, name = names.litellm_name(model).partition("/")
    if provider != "openai":
        return {"anthropic": Protocol.MESSAGES, "gemini": Protocol.GEMINI}.get(provider)
    is_openais = model.strip().startswith("gpt-") or not names.has_custom_url(model, environment)
    return Protocol.RESPONSES if is_openais or name.startswith("responses/") else Protocol.CHAT


def why_unusable(agent: str, model: str, environment: Mapping[str, str]) -> str | None:
    """Why the coder `agent`, as in CODER_1_AGENT, cannot work with `model`. None if it can."""
    if agent not in _PROGRAMS:
        return None
    window = row_of(model, stored_table()).get("max_input_tokens")
    if window and window < _SMALLEST_WINDOW:
        return (
            f"{model} reads {window:,} tokens at most, and {_PROGRAMS[agent]} needs "
            f"{_SMALLEST_WINDOW:,}: give this coder a larger model, or the built-in agent, {WHERE}."
        )
    return None
