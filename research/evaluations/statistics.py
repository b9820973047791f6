"""How much a count of resolved instances can be trusted, and how finely to show a figure."""

import math
from statistics import NormalDist

from agents.models.budgets import dollars

SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson interval, which holds with few trials, and when none or all succeed."""
    middle = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    low, high = ((middle + sign * spread) / (trials + _Z**2) for sign in (-1, 1))
    return (low if successes else 0.0), (high if successes < trials else 1.0)


def chance_of_split(only_first: int, only_second: int) -> float:
    """McNemar's exact test: how often two equally good runs would differ at least this much."""
    differing = only_first + only_second
    ways = sum(math.comb(differing, count) for count in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * ways / 2**differing)


def percent(share: float) -> str:
    """A share as a percentage, never rounded to 0 or 100, which would claim too much."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def mean_dollars(amount: float) -> str:
    """A mean cost, finer than whole cents, which would show 1.0 and 1.4 cents as equal."""
    return f"${amount:.3f}" if 0.01 <= amount < 0.1 else dollars(amount)
