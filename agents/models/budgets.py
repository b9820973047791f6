"""Whether a budget has room for a call that has not been made yet."""

import math
from dataclasses import dataclass
from enum import StrEnum

from agents.adapters.providers.traits import Price


class Unit(StrEnum):
    TOKENS = "tokens"
    USD = "usd"


TASK_SETTINGS = {Unit.TOKENS: "TASK_MAX_TOKENS", Unit.USD: "TASK_MAX_COST_USD"}
# For a task where nobody has set a limit: dollars of priced calls, and tokens of the others.
DEFAULT_LIMITS = {Unit.TOKENS: 5_000_000, Unit.USD: 10.0}


@dataclass(frozen=True)
class Budget:
    unit: Unit
    limit: float
    spent: float
    shared: bool = False  # A user's for the day or an evaluation's, where the others are a task's.
    is_default: bool = False

    def __str__(self) -> str:
        return self.in_words(self.limit)

    def counts(self, price: Price | None) -> bool:
        return self.unit == Unit.TOKENS or price is not None

    def binds(self, price: Price | None, *, waived: bool) -> bool:
        """Whether this budget limits a call at `price`.

        An unknown price blocks a money budget only if someone set that budget, and has not `waived`
        it.
        """
        if self.is_default:
            return (price is None) == (self.unit == Unit.TOKENS)
        return self.counts(price) or not waived

    def charge(self, prompt_tokens: int, completion_tokens: int, price: Price | None) -> float:
        if self.unit == Unit.TOKENS:
            return prompt_tokens + completion_tokens
        return price.of(prompt_tokens, completion_tokens) if price else math.inf

    def longest_reply(self, prompt_tokens: int, price: Price | None) -> float:
        """How many tokens the reply may have, once the prompt is paid for."""
        if not self.counts(price):
            return 0
        prompt, token = self.charge(prompt_tokens, 0, price), self.charge(0, 1, price)
        left = self.limit - self.spent - prompt
        if prompt and left < 0:
            return 0
        return max(0, left / token) if token else math.inf

    def in_words(self, amount: float) -> str:
        return f"{amount:,.0f} tokens" if self.unit == Unit.TOKENS else dollars(amount)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
