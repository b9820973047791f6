"""Calls a model, with retries for transient faults and a fallback model."""

import random
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from agents.adapters.chat.images import ImageReader, has_images
from agents.adapters.chat.replies import Draft, Reply, Usage, without_signed_reasoning
from agents.adapters.llm.attempt import attempt
from agents.adapters.llm.catalogue import listing_of
from agents.adapters.llm.faults import (
    Declined,
    EffortRefused,
    ImagesRefused,
    ModelFault,
    ReasoningRefused,
    ToolsRefused,
    TransientFault,
)
from agents.adapters.llm.request import Question, seconds_setting
from agents.adapters.providers.traits import (
    LONGEST_REPLY,
    LONGEST_REPLY_OF_ANY_MODEL,
    ToolCalls,
    Traits,
)
from agents.retrying import retry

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


def _ignore(*arguments: object) -> None:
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
    on_images_unseen: Callable[[str, ImagesRefused | None], None] = _ignore,
    on_unfinished: Callable[[str, Usage], None] = _ignore,
    renew_limit: Callable[[str], int | None] = _ignore,
    fallback_model: str = "",
    traits: Mapping[str, Traits] | None = None,
    reply_limit: int | None = None,
    expected_tokens: int = 0,
    read_image: ImageReader = _ignore,
) -> Reply:
    """Return the model's next message. Raises Cancelled or ModelFault.

    Only transient faults and safety rules lead to `fallback_model`: a bad key needs a person.
    `traits` are by model. `on_unfinished` gets the cost of each request that gave no reply.
    `renew_limit` is asked for a reply limit before each request, and may prevent the request by
    raising. `on_images_unseen` is told of a model that gets words in place of the images, with its
    refusal of them if there was one. The callbacks are called on this thread alone.
    """
    pause_after = pauses(environment, on_retry)

    def send(question: Question) -> Reply:
        limits = filter(None, [question.reply_limit, renew_limit(question.model)])
        limited = replace(question, reply_limit=min(limits, default=None))
        on_cost = partial(on_unfinished, question.model)
        return attempt(limited, environment, cancelled, on_draft, on_cost)

    def ask(name: str) -> Reply:
        known = (traits or {}).get(name, Traits())
        question = Question(name, messages, tools, known, reply_limit, expected_tokens, read_image)
        if has_images(messages) and not question.shows_images:
            on_images_unseen(name, None)

        def send_until_accepted() -> Reply:
            nonlocal question  # What the provider refused stays out of later retries too.
            while True:
                try:
                    return send(question)
                except TransientFault:
                    raise
                except ModelFault as refusal:
                    before, question = question, _without_refused(question, refusal)
                    if isinstance(refusal, ImagesRefused):
                        on_images_unseen(name, refusal)
                if question.in_text and not before.in_text:
                    on_tools_refused(name)
                if question.traits.effort != before.traits.effort:
                    on_retry(f"{name} takes no reasoning effort of {known.effort}; using its own.")

        return retry(send_until_accepted, TransientFault, pause_after, cancelled)

    try:
        return ask(model)
    except (TransientFault, Declined) as fault:
        if fallback_model.strip() in ("", model):
            raise
        on_retry(f"{fault.cause}; switching to {fallback_model}.")
    return ask(fallback_model)


def pauses(
    environment: Mapping[str, str], on_retry: Callable[[str], None]
) -> Callable[[TransientFault, int], float | None]:
    """How long to wait after each failure of a call, for `retry`."""
    first_pause = seconds_setting(environment, "MODEL_RETRY_SECONDS", 1)

    def pause_after(fault: TransientFault, failures: int) -> float | None:
        if failures >= fault.attempts or fault.retry_after > _LONGEST_PAUSE_SECONDS:
            return None
        # The jitter keeps workers that failed together from returning together.
        backoff = first_pause * 2 ** (failures - 1) * random.uniform(0.75, 1)
        pause: float = max(fault.retry_after, backoff)
        on_retry(
            f"{fault.cause}; trying again in {pause:.0f} s "
            f"(attempt {failures + 1} of {fault.attempts})."
        )
        return pause

    return pause_after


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
        in_text = replace(_without_refused(question, refusal), reply_limit=_PROBE_REPLY_TOKENS)
        attempt(in_text, settings, _never, _ignore, _ignore)


def _without_refused(question: Question, refusal: ModelFault) -> Question:
    """The question without what the provider refused. Raises `refusal` if that changes nothing."""
    traits = question.traits
    if isinstance(refusal, ReasoningRefused):
        messages = [without_signed_reasoning(message) for message in question.messages]
        if messages != question.messages:
            return replace(question, messages=messages)
    elif isinstance(refusal, ToolsRefused):
        if question.tools and traits.tool_calls == ToolCalls.AUTO:
            return replace(question, traits=replace(traits, tool_calls=ToolCalls.TEXT))
    elif isinstance(refusal, ImagesRefused):
        return replace(question, traits=replace(traits, sees_images=False))
    elif isinstance(refusal, EffortRefused) and traits.effort:
        return replace(question, traits=replace(traits, effort=None))
    elif not isinstance(refusal, Declined) and _may_ask_too_much(question):
        return replace(question, reply_limit=LONGEST_REPLY)
    raise refusal


def _may_ask_too_much(question: Question) -> bool:
    """Whether the reply limit may exceed an unlisted model's. Servers word that in many ways."""
    is_high = LONGEST_REPLY < (question.reply_limit or 0) < LONGEST_REPLY_OF_ANY_MODEL
    return is_high and not listing_of(question.model).get("max_output_tokens")
