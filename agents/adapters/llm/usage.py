"""What a call cost: as its provider reports it, and by estimate where it reports nothing."""

from contextlib import suppress
from typing import Any

from agents.adapters.chat.replies import Usage
from agents.adapters.llm.catalogue import counts, listed_cost
from agents.adapters.llm.connection import Connection
from agents.adapters.llm.library import load_litellm
from agents.adapters.llm.request import Question
from agents.adapters.llm.stream import Stream
from agents.adapters.providers.protocols import Protocol
from agents.adapters.providers.traits import BYTES_PER_TOKEN, estimate_tokens

_MOST_TOKENS = 10_000_000  # The largest context there is.
_MOST_DOLLARS = 10_000


def usage_of_reply(
    question: Question, response: Any, written: int, connection: Connection
) -> Usage:
    """The usage of a finished call. `written` estimates its tokens, if the server reports none."""
    reported, sent = response.usage, connection.last_with("usage").get("usage", {})
    reported.prompt_tokens = reported.prompt_tokens or _prompt_estimate(question)
    reported.completion_tokens = reported.completion_tokens or written
    with suppress(LookupError, TypeError):
        # Some servers count reasoning only in the total, which litellm adds up anew.
        if (unnamed := sent["total_tokens"] - sent["prompt_tokens"]) > reported.completion_tokens:
            reported.completion_tokens, reported.completion_tokens_details = unnamed, None
    return _priced(question, reported, _charged(sent))


def usage_so_far(question: Question, stream: Stream, connection: Connection) -> Usage:
    """The usage of a call that ended early. Some providers count the prompt in the first chunk."""
    litellm, reported = load_litellm(), counts(0, 0)
    from litellm.responses.utils import ResponseAPILoggingUtils as Reader

    last = connection.last_with("usage")
    with suppress(Exception):  # Then the estimate stands.
        if last.get("status") == "failed":
            # Responses reports it even then, hidden reasoning included, but litellm passes it over.
            reported = Reader.transform_response_api_usage_to_chat_usage(last["usage"])
        elif counted := [chunk for chunk in stream.counted_chunks if getattr(chunk, "usage", None)]:
            reported = litellm.stream_chunk_builder(counted).usage
    written = max(reported.completion_tokens or 0, round(stream.size / BYTES_PER_TOKEN))
    return _priced_with(written, question, reported, last.get("usage", {}))


def usage_of_relayed(
    question: Question, protocol: Protocol, sent: dict[str, Any], written: int, *, is_whole: bool
) -> Usage:
    """The usage of a call that litellm did not make. `sent` is the provider's last count."""
    reported = counts(0, 0)
    with suppress(Exception):  # Then the estimate stands.
        reported = _as_litellm_counts(protocol, sent)
    counted = reported.completion_tokens or 0
    written = (counted or written) if is_whole else max(counted, written)
    return _priced_with(written, question, reported, sent)


def _priced_with(written: int, question: Question, reported: Any, sent: Any) -> Usage:
    """The usage with `written` as the reply's tokens, and the prompt's estimated if need be."""
    if not reported.prompt_tokens:
        reported = counts(_prompt_estimate(question), written)
    elif written != reported.completion_tokens:
        reported.completion_tokens, reported.completion_tokens_details = written, None
    return _priced(question, reported, _charged(sent))


def _as_litellm_counts(protocol: Protocol, sent: dict[str, Any]) -> Any:
    litellm = load_litellm()
    from litellm.responses.utils import ResponseAPILoggingUtils as Reader

    if protocol == Protocol.MESSAGES:
        return litellm.AnthropicConfig().calculate_usage(sent, None)
    if protocol == Protocol.RESPONSES:
        return Reader.transform_response_api_usage_to_chat_usage(sent)
    if protocol == Protocol.GEMINI:
        prompt, cached = sent["promptTokenCount"], sent.get("cachedContentTokenCount")
        written = sent.get("candidatesTokenCount", 0) + sent.get("thoughtsTokenCount", 0)
    else:
        prompt, details = sent["prompt_tokens"], sent.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens")
        # Some servers count reasoning only in the total.
        written = max(sent["completion_tokens"], sent.get("total_tokens", 0) - prompt)
    return counts(int(prompt), int(written), cache_read_input_tokens=int(cached or 0))


def _prompt_estimate(question: Question) -> int:
    return question.expected_tokens or estimate_tokens(question.messages, question.tools)


def _priced(question: Question, reported: Any, charged: float | None) -> Usage:
    claimed = [
        reported.prompt_tokens,
        reported.completion_tokens,
        getattr(reported.prompt_tokens_details, "cached_tokens", 0) or 0,
    ]
    prompt, completion, cached = (max(0, min(count, _MOST_TOKENS)) for count in claimed)
    cached = min(cached, prompt)
    if claimed != [prompt, completion, cached]:
        reported = counts(prompt, completion)
    if charged is not None:
        cost: float | None = charged
    elif question.traits.price and question.traits.price_is_given:
        cost = question.traits.price.of(prompt, completion)
    elif question.provider.id == "ollama":
        cost = 0.0
    else:
        cost = listed_cost(question.model, reported)
    if cost is None and question.traits.price:
        cost = question.traits.price.of(prompt, completion)
    return Usage(prompt, completion, cost, cached)


def _charged(usage: Any) -> float | None:
    """The dollars that the provider says it took, as OpenRouter does.

    `usage` is the body's own, since litellm puts a price of its own in the same field.
    """
    with suppress(LookupError, TypeError):
        amounts = [usage["cost"]]
        if usage.get("is_byok"):  # With a key of one's own at OpenRouter, that is only its fee.
            amounts.append(usage["cost_details"]["upstream_inference_cost"])
        return float(sum(amounts)) if all(map(_is_amount, amounts)) else None
    return None


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= _MOST_DOLLARS
