"""Figures as charts. Sizes are percentages for SVG attributes, since no style may be inline."""

from dataclasses import dataclass
from datetime import date

from django.utils.dateformat import format as format_date

from agents.features.insights.queries import Insights, Rate, Spend, Waiting
from agents.models.budgets import dollars
from agents.web.rendering.text import duration

FEW = 5  # With a smaller sample, a rate is drawn faintly.


@dataclass(frozen=True)
class Point:
    name: str
    value: float
    shown: str
    sample: str
    is_uncertain: bool = False
    is_empty: bool = False


@dataclass(frozen=True)
class Mark:
    point: Point
    size: float
    offset: float


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    headings: tuple[str, str, str]
    points: list[Point]
    if_empty: str
    over_time: bool = False
    top: float = 0  # The value of a full bar, if not the largest.
    top_label: str = ""

    @property
    def has_data(self) -> bool:
        return not all(point.is_empty for point in self.points)

    @property
    def column_width(self) -> float:
        return round(80 / len(self.points), 2)

    @property
    def marks(self) -> list[Mark]:
        top = self.top or _largest(self.points) or 1
        return [
            Mark(
                point,
                size=round(max(100 * point.value / top, 1 if point.value else 0), 2),
                offset=round((index + 0.1) * 100 / len(self.points), 2),
            )
            for index, point in enumerate(self.points)
        ]


def charts_of(figures: Insights) -> list[Chart]:
    step = "day" if figures.days_per_step == 1 else "week"
    when = "Day" if figures.days_per_step == 1 else "Week from"
    spend = [_spent(each, _day(each.name)) for each in figures.spend_over_time]
    waiting = [_waited(each, _day(each.name)) for each in figures.waiting_over_time]
    no_calls = "No model was called in this period."
    no_waits = "No approval was decided and no question answered in this period."
    return [
        Chart(
            f"Spend by {step}",
            "A faint column has calls whose price is unknown.",
            (when, "Spend", "Sample"),
            spend,
            no_calls,
            over_time=True,
            top_label=dollars(_largest(spend)) if _largest(spend) else "No known price",
        ),
        Chart(
            "Spend by model",
            "Every call counts, in whichever role.",
            ("Model", "Spend", "Sample"),
            [_spent(each, each.name) for each in figures.spend_by_model],
            no_calls,
        ),
        Chart(
            f"Waiting for people by {step}",
            "The median time from asking to a decision or an answer.",
            (when, "Median", "Sample"),
            waiting,
            no_waits,
            over_time=True,
            top_label=duration(_largest(waiting)),
        ),
        Chart(
            "Waiting for people by model",
            "Commits by the model that wrote them. Plans, set-ups and questions stand apart.",
            ("Model", "Median", "Sample"),
            [_waited(each, each.name) for each in figures.waiting_by_model],
            no_waits,
        ),
        _rates(
            "Approval rate by model",
            "Of its commits that a person decided, those that were approved.",
            figures.approval_by_model,
            "No commit was decided in this period.",
        ),
        _rates(
            "Rework rate by model",
            "Of its approved commits, those that a check, a reviewer or a person had sent back.",
            figures.rework_by_model,
            "No commit was approved in this period.",
        ),
        _rates(
            "Rework asked for, by reviewing model",
            "Of the reviews that it gave, those that sent the work back.",
            figures.sent_back_by_reviewer,
            "No model reviewed a change in this period.",
        ),
    ]


def headlines_of(figures: Insights) -> list[Point]:
    return [
        _spent(figures.spend, "Spend"),
        _waited(figures.waiting, "Median wait"),
        _share(_total("Approval rate", figures.approval_by_model)),
        _share(_total("Rework rate", figures.rework_by_model)),
    ]


def _largest(points: list[Point]) -> float:
    return max((point.value for point in points), default=0)


def _day(iso: str) -> str:
    return format_date(date.fromisoformat(iso), "M j")


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spent(spend: Spend, name: str) -> Point:
    shown, sample = dollars(spend.priced_usd), _counted(spend.calls, "call")
    if spend.unpriced_calls == spend.calls > 0:
        shown = dollars(None)
    elif spend.unpriced_calls:
        shown, sample = f"{shown} + unknown", f"{sample}, {spend.unpriced_calls:,} unpriced"
    return Point(name, spend.priced_usd, shown, sample, spend.unpriced_calls > 0, not spend.calls)


def _waited(waiting: Waiting, name: str) -> Point:
    middle = waiting.median_seconds
    shown = "none" if middle is None else duration(middle)
    return Point(name, middle or 0, shown, _counted(waiting.waits, "wait"), is_empty=middle is None)


def _total(name: str, rates: list[Rate]) -> Rate:
    return Rate(name, sum(rate.count for rate in rates), sum(rate.out_of for rate in rates))


def _share(rate: Rate) -> Point:
    share = rate.count / rate.out_of if rate.out_of else 0
    shown = f"{share:.0%}" if rate.out_of else "none"
    return Point(rate.name, share, shown, f"{rate.count:,} of {rate.out_of:,}", rate.out_of < FEW)


def _rates(title: str, explanation: str, rates: list[Rate], if_empty: str) -> Chart:
    points = [_share(rate) for rate in rates]
    return Chart(title, explanation, ("Model", "Rate", "Sample"), points, if_empty, top=1)
