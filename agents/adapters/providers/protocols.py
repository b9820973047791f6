"""The protocols in which outside agents ask for a reply, and which models each can reach."""

from collections.abc import Mapping
from enum import StrEnum

from agents.adapters.providers import names
from agents.adapters.providers.names import WHERE


class Protocol(StrEnum):
    MESSAGES = "Anthropic's Messages API"
    RESPONSES = "OpenAI's Responses API"
    GEMINI = "the Gemini API"
    CHAT = "chat completions"


def spoken_by(model: str, environment: Mapping[str, str]) -> list[Protocol]:
    """The protocols that pass to the model's provider as they are, the best first."""
    provider, _, name = names.litellm_name(model).partition("/")
    if provider == "openai":
        is_own_server = model.strip().startswith("openai/") and names.has_custom_url(
            model, environment
        )
        if is_own_server and not name.startswith("responses/"):
            return [Protocol.CHAT]
        return [Protocol.RESPONSES]
    return {"anthropic": [Protocol.MESSAGES], "gemini": [Protocol.GEMINI]}.get(provider, [])


def why_unusable(agent: str, model: str, environment: Mapping[str, str]) -> str | None:
    """Why the coder `agent`, as in CODER_1_AGENT, cannot work with `model`. None if it can."""
    spoken = spoken_by(model, environment)
    if agent == "codex" and Protocol.RESPONSES not in spoken:
        return (
            f"Codex needs {Protocol.RESPONSES}, which {model} is not reached by: give this coder "
            f"a gpt-… or openai/responses/… model, or choose another agent, {WHERE}."
        )
    if agent == "gemini" and Protocol.GEMINI not in spoken:
        return (
            f"Gemini CLI needs {Protocol.GEMINI}, which {model} is not reached by: give this "
            f"coder a gemini-… model, or choose another agent, {WHERE}."
        )
    return None
