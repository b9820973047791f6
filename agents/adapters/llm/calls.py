"""Asks a model, and keeps asking through passing trouble."""

import itertools
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from agents.adapters.chat.replies import Draft, Reply, Usage, without_signed_reasoning
from agents.adapters.llm.attempt import POLL_SECONDS, attempt
from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.faults import (
    Declined,
    EffortRefused,
    ModelFault,
    PassingFault,
    ReasoningRefused,
    ToolsRefused,
)
from agents.adapters.llm.request import Question, seconds_setting
from agents.adapters.providers.traits import (
    LONGEST_REPLY,
    LONGEST_REPLY_OF_ANY_MODEL,
    ToolCalls,
    Traits,
)
from agents.faults import Cancelled

_LONGEST_PAUSE_SECONDS = 300
_PROBE_REPLY_TOKENS = 256

_PROBE_TOOL = {
    "type": "function",
    "function": {
        "name": "ready",
        "description": "Say that you are ready.",
        "parameters": {"type": "object", "properties": {"note": {"type": "string"}}},
    },
}


def _never() -> bool:
    return False


def _ignore(*news: object) -> None:
    pass


def complete(
    model: str,
    messages: list[dict[str, Any]],
    tools: list[dict[str, Any]],
    *,
    environment: Mapping[str, str],
    cancelled: Callable[[], bool] = _never,
    on_retry: Callable[[str], None] = _ignore,
    on_draft: Callable[[Draft], None] = _ignore,
    on_tools_refused: Callable[[str], None] = _ignore,
    on_unfinished: Callable[[str, Usage], None] = _ignore,
    renew_limit: Callable[[str], int | None] | None = None,
    fallback_model: str = "",
    traits: Mapping[str, Traits] | None = None,
    reply_limit: int | None = None,
    expected_tokens: int = 0,
) -> Reply:
    """The model's next message. Raises Cancelled or ModelFault.

    Only passing trouble and safety rules lead to `fallback_model`: a bad key needs a person.
    `traits` are by model. `on_unfinished` gets what each request without a reply cost, and
    `renew_limit` is then asked before the next, which it may prevent by raising. The callbacks
    are called on this thread alone.
    """
    first_pause = seconds_setting(environment, "MODEL_RETRY_SECONDS", 1)
    has_spent = False

    def ask(question: Question) -> Reply:
        def spent(usage: Usage) -> None:
            nonlocal has_spent
            has_spent = True
            on_unfinished(question.model, usage)

        if has_spent and renew_limit:
            limits = filter(None, [question.reply_limit, renew_limit(question.model)])
            question = replace(question, reply_limit=min(limits, default=None))
        return attempt(question, environment, cancelled, on_draft, spent)

    def persist(name: str) -> Reply:
        known = (traits or {}).get(name, Traits())
        question = Question(name, messages, tools, known, reply_limit, expected_tokens)
        attempts = itertools.count(1)
        while True:
            try:
                return ask(question)
            except PassingFault as fault:
                made = next(attempts)
                if made >= fault.attempts or fault.retry_after > _LONGEST_PAUSE_SECONDS:
                    raise
                pause = max(fault.retry_after, _backoff(first_pause, made))
                on_retry(
                    f"{fault.cause}; trying again in {pause:.0f} s "
                    f"(attempt {made + 1} of {fault.attempts})."
                )
                _sleep(pause, cancelled)
            except ModelFault as refusal:
                before, question = question, _put_otherwise(question, refusal)
                if question.in_text and not before.in_text:
                    on_tools_refused(name)
                if question.traits.effort != before.traits.effort:
                    on_retry(f"{name} takes no reasoning effort of {known.effort}; using its own.")

    try:
        return persist(model)
    except (PassingFault, Declined) as fault:
        if fallback_model.strip() in ("", model):
            raise
        on_retry(f"{fault.cause}; switching to {fallback_model}.")
    return persist(fallback_model)


def check_model(model: str, *, environment: Mapping[str, str]) -> None:
    """One tiny call with no retries. It offers a tool, natively or else as text."""
    messages = [{"role": "user", "content": "Reply with the one word: ready"}]
    timeout = environment.get("MODEL_TIMEOUT_SECONDS", "").strip() or "60"
    settings = {**environment, "MODEL_TIMEOUT_SECONDS": timeout}
    question = Question(model, messages, [_PROBE_TOOL])
    try:
        attempt(question, settings, _never, _ignore, _ignore)
    except ToolsRefused as refusal:
        # Such a model is often a small one, which may ramble.
        in_text = replace(_put_otherwise(question, refusal), reply_limit=_PROBE_REPLY_TOKENS)
        attempt(in_text, settings, _never, _ignore, _ignore)


def _put_otherwise(question: Question, refusal: ModelFault) -> Question:
    """The question without what the provider refused. Raises `refusal` if that changes nothing."""
    traits = question.traits
    if isinstance(refusal, ReasoningRefused):
        messages = [without_signed_reasoning(message) for message in question.messages]
        if messages != question.messages:
            return replace(question, messages=messages)
    elif isinstance(refusal, ToolsRefused):
        if question.tools and traits.tool_calls == ToolCalls.AUTO:
            return replace(question, traits=replace(traits, tool_calls=ToolCalls.TEXT))
    elif isinstance(refusal, EffortRefused) and traits.effort:
        return replace(question, traits=replace(traits, effort=None))
    elif not isinstance(refusal, Declined) and _may_ask_too_much(question):
        return replace(question, reply_limit=LONGEST_REPLY)
    raise refusal


def _may_ask_too_much(question: Question) -> bool:
    """A reply limit above an unlisted model's own is refused, by each server in other words."""
    is_high = LONGEST_REPLY < (question.reply_limit or 0) < LONGEST_REPLY_OF_ANY_MODEL
    return is_high and not listing_of(question.model).get("max_output_tokens")


def _backoff(first_pause: float, attempts_made: int) -> float:
    # The jitter keeps workers that failed together from returning together.
    return first_pause * 2 ** (attempts_made - 1) * random.uniform(0.75, 1)


def _sleep(seconds: float, cancelled: Callable[[], bool]) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if cancelled():
            raise Cancelled
        time.sleep(min(left, POLL_SECONDS))
