"""What is known of a model, and how large a request to it is."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from agents.faults import Fault

LONGEST_REPLY = 8192
LONGEST_REPLY_OF_ANY_MODEL = 131_072
SMALLEST_WINDOW = 2048
# Code takes more tokens than prose, which has about four bytes to one.
BYTES_PER_TOKEN = 3.5
_TOKENS_PER_MESSAGE = 4
_PIXELS_PER_TOKEN = 750  # Anthropic's figure. OpenAI's and Google's are near it or lower.
_TOKENS_PER_IMAGE = 85


class ToolCalls(StrEnum):
    AUTO = "auto"  # Native, until the provider refuses.
    NATIVE = "native"
    TEXT = "text"


class Effort(StrEnum):
    """How much a model reasons before it answers."""

    NONE = "none"
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


@dataclass(frozen=True)
class Price:
    """A model's prices, in US dollars for one token."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return prompt_tokens * self.prompt + completion_tokens * self.completion


@dataclass(frozen=True)
class Traits:
    """What is known of a model. A field that is None is unknown."""

    tool_calls: ToolCalls = ToolCalls.AUTO
    window: int | None = None
    price: Price | None = None
    price_is_given: bool = False  # By an admin, or Ollama's 0. It wins over litellm's.
    effort: Effort | None = None  # As someone chose it.
    sees_images: bool | None = None


def effort_setting(role: str = "") -> str:
    return f"{role.upper()}_REASONING_EFFORT".lstrip("_")


def chosen_effort(
    role: str, environment: Mapping[str, str], of_profile: Effort | None
) -> Effort | None:
    """The reasoning effort in force: the role's, else the model profile's, else the common one."""

    def read(name: str) -> Effort | None:
        text = environment.get(name, "").strip()
        try:
            return Effort(text.lower()) if text else None
        except ValueError:
            raise Fault(f"{name} is {text!r}: set it to one of {', '.join(Effort)}.") from None

    return read(effort_setting(role)) or of_profile or read(effort_setting())


def reply_room(window: int | None) -> int:
    return min(LONGEST_REPLY, window // 4) if window else LONGEST_REPLY


def prompt_room(window: int) -> int:
    """The tokens that a prompt may take, leaving room for the reply and for estimation error."""
    return min(window - reply_room(window), window * 85 // 100)


def estimate_tokens(
    messages: Iterable[Mapping[str, Any]], tools: Iterable[Mapping[str, Any]] = ()
) -> int:
    texts = [json.dumps(tool) for tool in tools]
    framing = 0
    for message in messages:
        framing += _TOKENS_PER_MESSAGE + sum(map(_tokens_of_image, message.get("images") or ()))
        texts += [message.get("content") or "", message.get("reasoning_content") or ""]
        for call in message.get("tool_calls") or []:
            texts += [call["function"].get(part) or "" for part in ("name", "arguments")]
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return framing + round(size / BYTES_PER_TOKEN)


def _tokens_of_image(image: Mapping[str, Any]) -> int:
    return _TOKENS_PER_IMAGE + image.get("width", 0) * image.get("height", 0) // _PIXELS_PER_TOKEN


def corrected_estimate(estimate: int, *, last_estimate: int, last_count: int) -> int:
    """Correct an estimate of tokens by what the provider counted for the request before."""
    if not (last_estimate and last_count):
        return estimate
    # Part of the error is a fixed overhead, so it shrinks more slowly than the prompt does.
    correction = (last_count - last_estimate) * min(1, 2 * estimate / last_estimate)
    # Some servers leave the cached part out of their count.
    return round(max(estimate + correction, estimate * 0.7))
