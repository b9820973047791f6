"""Which of a provider's APIs a model is asked through, and how hard it is asked to reason."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.library import load_litellm
from agents.adapters.providers import names
from agents.adapters.providers.settings import PROVIDERS
from agents.adapters.providers.traits import Effort

_TAKE_A_PREFIX = ("openai", "azure")
_NEWER_GPT = re.compile(r"gpt-[6-9]\b")  # For those that the table does not have yet.
_A_TOOL = {"type": "function", "function": {"name": "any"}}


@dataclass(frozen=True)
class Route:
    name: str  # For litellm.
    is_responses: bool
    effort: Effort | None


def route_of(model: str, chosen: Effort | None, environment: Mapping[str, str]) -> Route:
    """The API and effort for a model. They are the same for all requests, with or without tools."""
    name = names.litellm_name(model)
    provider, _, rest = name.partition("/")
    thinks_only_if_asked = listing_of(model).get("default_reasoning_effort") == Effort.NONE
    chosen = chosen and _nearest_effort(model, chosen)
    effort = chosen or (Effort.MEDIUM if thinks_only_if_asked else None)
    if rest.startswith("responses/"):
        return Route(name, True, effort)
    if not _needs_responses(name, effort):
        return Route(name, False, effort)
    if model.strip().startswith("openai/") and names.has_custom_url(model, environment):
        # There, chat completions take this model's tools only if no effort is named.
        return Route(name, False, chosen)
    return Route(
        f"{provider}/responses/{rest}" if provider in _TAKE_A_PREFIX else name, True, effort
    )


def _nearest_effort(model: str, wanted: Effort) -> Effort:
    """The closest effort that the model has. litellm drops others, which may turn reasoning off."""
    load_litellm()
    from litellm.litellm_core_utils import reasoning_effort_capability as capability

    row = listing_of(model)
    levels = capability.resolve_supported_reasoning_efforts(row, deployment_is_mapped=True) or ()
    ladder = list(Effort)
    known = [each for each in ladder if each in levels]
    as_strong = [each for each in known if ladder.index(each) >= ladder.index(wanted)]
    return (as_strong or known[-1:] or [wanted])[0]


@lru_cache(maxsize=256)
def _needs_responses(name: str, effort: Effort | None) -> bool:
    """Whether a model needs the Responses API at OpenAI's own address, where litellm can tell."""
    load_litellm()
    from litellm.responses.bridge_check import chat_completion_ends_in_responses_api

    provider, _, model = name.partition("/")
    if provider in _TAKE_A_PREFIX and _NEWER_GPT.match(model) and not listing_of(name):
        return True
    return chat_completion_ends_in_responses_api(
        model,
        provider,
        tools=[_A_TOOL],
        reasoning_effort=effort and effort.value,
        api_base=PROVIDERS["openai"].default_url if provider == "openai" else None,
    )
