"""Prices and context windows: from litellm's table, or from Ollama itself."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import httpx

from agents.adapters.llm.library import load_litellm
from agents.adapters.providers import names
from agents.adapters.providers.table import Row, row_of
from agents.adapters.providers.traits import Price, Traits

_SHOW_SECONDS = 10
_STEP = 1000  # Every tier of prices begins at a multiple of so many tokens.


def known_traits(model: str, environment: Mapping[str, str]) -> Traits:
    """A model's window and price. It never fails: the call itself will explain what is wrong."""
    if names.provider_of(model).id == "ollama":
        window, sees = _ollama_facts(model, environment)
        return Traits(window=window, price=Price(0, 0), price_is_given=True, sees_images=sees)
    row = listing_of(model)
    sees = bool(row.get("supports_vision")) if row else None
    return Traits(window=row.get("max_input_tokens"), price=_price(model, _STEP), sees_images=sees)


def priced_for(model: str, traits: Traits, prompt_tokens: int) -> Traits:
    """`traits` with the price of the tier that the prompt falls in. Long ones often cost double."""
    if traits.price_is_given:
        return traits
    return replace(traits, price=_price(model, _STEP * max(1, math.ceil(prompt_tokens / _STEP))))


def listing_of(model: str) -> Row:
    """A model's row in litellm's table, read directly, since litellm's look-up may go online."""
    return row_of(model, load_litellm().model_cost)


def listed_cost(model: str, usage: Any) -> float | None:
    provider, _, name = names.litellm_name(model).partition("/")
    try:
        costs = load_litellm().cost_per_token(
            model=f"{provider}/{name.removeprefix('responses/')}",
            custom_llm_provider=provider,
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens,
            usage_object=usage,
        )
    except Exception:  # litellm raises a bare Exception for a model that it has no price for.
        return None
    # It also answers 0 for some of them.
    return max(0.0, float(sum(costs))) or None


def counts(prompt_tokens: int, completion_tokens: int, **more: int) -> Any:
    """litellm's record of usage."""
    total = prompt_tokens + completion_tokens
    return load_litellm().Usage(prompt_tokens, completion_tokens, total_tokens=total, **more)


@lru_cache(maxsize=1024)
def _price(model: str, prompt_tokens: int) -> Price | None:
    """What the call may cost at most: writing to a cache costs more than a plain prompt."""
    plain = listed_cost(model, counts(prompt_tokens, 0))
    whole = listed_cost(model, counts(prompt_tokens, _STEP))
    if plain is None or whole is None:
        return None
    writing = listed_cost(
        model, counts(prompt_tokens, 0, cache_creation_input_tokens=prompt_tokens)
    )
    return Price(max(plain, writing or 0) / prompt_tokens, (whole - plain) / _STEP)


def _ollama_facts(model: str, environment: Mapping[str, str]) -> tuple[int | None, bool | None]:
    """The model's window, and whether it sees images. An older server does not say that."""
    name = names.litellm_name(model).partition("/")[2]
    url = f"{names.url_of(model, environment)}/api/show"
    key = names.key_of(model, environment)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        shown = httpx.post(url, json={"model": name}, headers=headers, timeout=_SHOW_SECONDS).json()
        facts = shown["model_info"]
        window = int(facts[f"{facts['general.architecture']}.context_length"]) or None
        return window, "vision" in shown["capabilities"] if shown.get("capabilities") else None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError, OverflowError):
        return None, None
