"""Plots cost against resolve rate, in percentages for SVG attributes: no style may be inline."""

import math
from dataclasses import dataclass

from research.evaluations.comparing import Entrant
from research.evaluations.statistics import mean_dollars

_STEPS = 4


@dataclass(frozen=True)
class Dot:
    entrant: Entrant
    cost: str
    x: float
    y: float
    top: float
    bottom: float


@dataclass(frozen=True)
class Plot:
    in_dollars: bool  # Else in tokens, since a price is unknown.
    dots: list[Dot]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def plot_of(entrants: list[Entrant]) -> Plot | None:
    """Plot each run's mean cost per scored instance, which exists even if it resolves none."""
    entrants = [entrant for entrant in entrants if entrant.figures.scored]
    if not entrants:
        return None
    in_dollars = all(entrant.figures.cost_usd is not None for entrant in entrants)
    costs = [
        (each.figures.priced_usd if in_dollars else each.figures.tokens) / each.figures.scored
        for each in entrants
    ]
    step = _round_up((max(costs) or (0.01 if in_dollars else 1) * _STEPS) / _STEPS)
    dots = []
    for entrant, cost in zip(entrants, costs, strict=True):
        rate, interval = entrant.figures.rate, entrant.figures.interval
        assert rate is not None and interval
        shown = mean_dollars(cost) if in_dollars else f"{cost:,.0f} tokens"
        heights = (round(100 - 100 * each, 2) for each in (rate, interval[1], interval[0]))
        dots.append(Dot(entrant, shown, round(100 * cost / (step * _STEPS), 2), *heights))
    ticks = [(index, 100 * index / _STEPS) for index in range(_STEPS + 1)]
    return Plot(
        in_dollars,
        dots,
        [(place, _tick(index * step, in_dollars)) for index, place in ticks],
        [(100 - place, f"{place:.0f}%") for _, place in ticks],
    )


def _round_up(amount: float) -> float:
    power = 10.0 ** math.floor(math.log10(amount))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= amount)


def _tick(amount: float, in_dollars: bool) -> str:
    if in_dollars:
        return f"${amount:,.8f}".rstrip("0").rstrip(".")
    return f"{amount / 1000:,g}k" if amount >= 1000 else f"{amount:g}"
