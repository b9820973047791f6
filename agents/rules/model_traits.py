"""What is known of a model, and how large a request to it is."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

LONGEST_REPLY = 8192
LONGEST_REPLY_OF_ANY_MODEL = 131_072
SMALLEST_WINDOW = 2048
# Code takes more tokens than prose, which has about four bytes to one.
BYTES_PER_TOKEN = 3.5
_TOKENS_PER_MESSAGE = 4


class ToolCalls(StrEnum):
    AUTO = "auto"  # Native, until the provider refuses.
    NATIVE = "native"
    TEXT = "text"


@dataclass(frozen=True)
class Price:
    """In US dollars for one token."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return prompt_tokens * self.prompt + completion_tokens * self.completion


@dataclass(frozen=True)
class Traits:
    """None is unknown."""

    tool_calls: ToolCalls = ToolCalls.AUTO
    window: int | None = None
    price: Price | None = None
    price_is_given: bool = False  # By an admin, so it wins over litellm's finer sums.


def reply_room(window: int | None) -> int:
    return min(LONGEST_REPLY, window // 4) if window else LONGEST_REPLY


def prompt_room(window: int) -> int:
    """Leaves room for the reply, and for the error of an estimate."""
    return min(window - reply_room(window), window * 85 // 100)


def estimate_tokens(
    messages: Iterable[Mapping[str, Any]], tools: Iterable[Mapping[str, Any]] = ()
) -> int:
    texts = [json.dumps(tool) for tool in tools]
    framing = 0
    for message in messages:
        framing += _TOKENS_PER_MESSAGE
        texts += [message.get("content") or "", message.get("reasoning_content") or ""]
        for call in message.get("tool_calls") or []:
            texts += [call["function"]["name"], call["function"]["arguments"]]
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return framing + round(size / BYTES_PER_TOKEN)


def corrected_estimate(estimate: int, *, last_estimate: int, last_count: int) -> int:
    """Set right by what the provider counted for the request before."""
    if not (last_estimate and last_count):
        return estimate
    # Part of the error is a fixed overhead, so it shrinks more slowly than the prompt does.
    correction = (last_count - last_estimate) * min(1, 2 * estimate / last_estimate)
    # Some servers leave the cached part out of their count.
    return round(max(estimate + correction, estimate * 0.7))
