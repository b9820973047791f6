"""Asks a model, and keeps asking through passing trouble."""

import itertools
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from agents.faults import Cancelled
from agents.llm.attempt import POLL_SECONDS, attempt
from agents.llm.catalogue import listing_of
from agents.llm.faults import ModelFault, PassingFault, ReasoningRefused, ToolsRefused
from agents.llm.request import Question, seconds_setting
from agents.rules.model_traits import LONGEST_REPLY, LONGEST_REPLY_OF_ANY_MODEL, ToolCalls, Traits
from agents.rules.replies import Draft, Reply, without_signed_reasoning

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


def _ignore(news: object) -> None:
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
    fallback_model: str = "",
    traits: Mapping[str, Traits] | None = None,
    reply_limit: int | None = None,
) -> Reply:
    """The model's next message. Raises Cancelled or ModelFault.

    Only passing trouble leads to `fallback_model`: a bad key or a spent quota needs a person.
    `traits` are by model. The callbacks are called on this thread alone.
    """
    first_pause = seconds_setting(environment, "MODEL_RETRY_SECONDS", 1)

    def persist(name: str) -> Reply:
        known = (traits or {}).get(name, Traits())
        question = Question(name, messages, tools, known, reply_limit)
        attempts = itertools.count(1)
        while True:
            try:
                return attempt(question, environment, cancelled, on_draft)
            except (ToolsRefused, ReasoningRefused) as refusal:
                question = _put_otherwise(question, refusal)
                if isinstance(refusal, ToolsRefused):
                    on_tools_refused(name)
                continue
            except PassingFault as fault:
                made = next(attempts)
                if made >= fault.attempts or fault.retry_after > _LONGEST_PAUSE_SECONDS:
                    raise
                pause = max(fault.retry_after, _backoff(first_pause, made))
                on_retry(
                    f"{fault.cause}; trying again in {pause:.0f} s "
                    f"(attempt {made + 1} of {fault.attempts})."
                )
            except ModelFault:
                if not _may_ask_too_much(question):
                    raise
                question = replace(question, reply_limit=LONGEST_REPLY)
                continue
            _sleep(pause, cancelled)

    try:
        return persist(model)
    except PassingFault as fault:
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
        attempt(question, settings, _never, _ignore)
    except ToolsRefused as refusal:
        # Such a model is often a small one, which may ramble.
        in_text = replace(_put_otherwise(question, refusal), reply_limit=_PROBE_REPLY_TOKENS)
        attempt(in_text, settings, _never, _ignore)


def _put_otherwise(question: Question, refusal: ToolsRefused | ReasoningRefused) -> Question:
    """The question without what the provider refused. Raises `refusal` if that changes nothing."""
    if isinstance(refusal, ReasoningRefused):
        messages = [without_signed_reasoning(message) for message in question.messages]
        if messages != question.messages:
            return replace(question, messages=messages)
    elif question.tools and question.traits.tool_calls == ToolCalls.AUTO:
        return replace(question, traits=replace(question.traits, tool_calls=ToolCalls.TEXT))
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
