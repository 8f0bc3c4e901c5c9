"""Computes the coordinates of the dashboard's charts, in percent. Templates draw them as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from pipeline_defs.reporting.comparison import ComparisonRow
from pipeline_defs.reporting.trends import Trend

_GRID_STEPS = (1, 2, 5, 10)
_GRID_LINES = 3
_DATE_LABELS = 4
# A price is drawn up to the next check. If that is further away than this, the line breaks.
_LONGEST_GAP = timedelta(days=7)
_MOST_TICKS = 8
# As many as charts.css has colours. The other lines are grey.
_COLOURS = 7


class PricePoint(NamedTuple):
    checked_at: datetime
    amount: Decimal | None
    availability: str | None


@dataclass(frozen=True)
class ChartStep:
    """Consecutive checks that found the same price and the same stock."""

    first: PricePoint
    last: PricePoint
    left: float
    right: float
    y: float


@dataclass(frozen=True)
class PriceChart:
    line: str
    area: str
    steps: list[ChartStep]
    grid: list[tuple[float, Decimal]]
    dates: list[tuple[float, datetime]]
    low: Decimal
    high: Decimal


@dataclass(frozen=True)
class Sparkline:
    line: str
    end_y: float


def sparkline(amounts: Sequence[Decimal]) -> Sparkline | None:
    if len(amounts) < 2:
        return None
    height = _scale(min(amounts), max(amounts))
    width = 100 / (len(amounts) - 1)
    moves = [
        f"H{index * width:.1f}V{height(amount)}"
        for index, amount in enumerate(amounts[1:], 1)
        if amount != amounts[index - 1]
    ]
    return Sparkline(f"M0 {height(amounts[0])}{''.join(moves)}H100", height(amounts[-1]))


def price_chart(points: Sequence[PricePoint]) -> PriceChart | None:
    """A step chart of points in time order. None if no point has an amount."""
    amounts = [point.amount for point in points if point.amount is not None]
    if not amounts:
        return None
    grid = _grid_lines(min(amounts), max(amounts))
    height = _scale(grid[0], grid[-1])
    start, length = points[0].checked_at, points[-1].checked_at - points[0].checked_at

    def across(when: datetime) -> float:
        return round((when - start) / length * 100, 2) if length else 100

    stretches = [_steps(stretch, across, height) for stretch in _unbroken(points)]
    lines = [_path(steps) for steps in stretches]
    areas = [f"{line}V100H{steps[0].left}Z" for line, steps in zip(lines, stretches, strict=True)]
    gaps = min(length.days, _DATE_LABELS - 1)
    days = [round(length.days * step / gaps) for step in range(gaps)]
    labelled = [start + timedelta(day) for day in days] + [start + length]
    return PriceChart(
        line="".join(lines),
        area="".join(areas),
        steps=[step for steps in stretches for step in steps],
        grid=[(height(amount), amount) for amount in grid],
        dates=[(across(when), when) for when in labelled],
        low=min(amounts),
        high=max(amounts),
    )


def _unbroken(points: Sequence[PricePoint]) -> list[list[PricePoint]]:
    """Splits the points wherever the price is unknown."""
    stretches: list[list[PricePoint]] = [[]]
    for point in points:
        current = stretches[-1]
        is_late = current and point.checked_at - current[-1].checked_at > _LONGEST_GAP
        if point.amount is None or is_late:
            stretches.append([])
        if point.amount is not None:
            stretches[-1].append(point)
    return [stretch for stretch in stretches if stretch]


def _steps(
    points: list[PricePoint],
    across: Callable[[datetime], float],
    height: Callable[[Decimal], float],
) -> list[ChartStep]:
    runs = [list(run) for _, run in groupby(points, lambda p: (p.amount, p.availability))]
    ends = [run[0] for run in runs[1:]] + [points[-1]]
    return [
        ChartStep(run[0], run[-1], across(run[0].checked_at), across(end.checked_at), height(level))
        for run, end in zip(runs, ends, strict=True)
        if (level := run[0].amount) is not None
    ]


def _path(steps: list[ChartStep]) -> str:
    moves = "".join(f"V{step.y}H{step.right}" for step in steps)
    return f"M{steps[0].left} {steps[0].y}{moves}"


def _scale(low: Decimal, high: Decimal) -> Callable[[Decimal], float]:
    return lambda amount: (
        round(float((high - amount) / (high - low)) * 100, 2) if high > low else 50
    )


def _grid_lines(low: Decimal, high: Decimal) -> list[Decimal]:
    """Round amounts that enclose the prices, with room above and below."""
    rough = ((high - low) or abs(high) / 10 or Decimal(1)) / _GRID_LINES
    power = Decimal(10) ** rough.adjusted()
    step = next(power * size for size in _GRID_STEPS if power * size >= rough)
    first = math.ceil(low / step) - 1 if low else 0
    return [step * line for line in range(first, math.floor(high / step) + 2)]


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[Decimal]
    scale: Callable[[Decimal], float]

    def at(self, amount: Decimal) -> float:
        low, high = self.scale(self.ticks[0]), self.scale(self.ticks[-1])
        return round((self.scale(amount) - low) / (high - low) * 100, 2)


@dataclass(frozen=True)
class TrendLine:
    row: ComparisonRow
    path: str
    colour: str
    first: Decimal
    last: Decimal | None


@dataclass(frozen=True)
class TrendChart:
    axis: Axis
    dates: list[tuple[int, datetime]]
    # Our own company comes first, then those whose price has changed.
    lines: list[TrendLine]


def log_axis(amounts: Sequence[Decimal]) -> Axis:
    """On a linear axis, one expensive plan would push all the others together."""
    low, high = min(amounts, default=Decimal(1)), max(amounts, default=Decimal(1))
    powers = [Decimal(10) ** power for power in range(low.adjusted() - 1, high.adjusted() + 2)]
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [power * Decimal(step) for power in powers for step in steps]
        first, last = max(t for t in ticks if t < low), min(t for t in ticks if t > high)
        ticks = [tick for tick in ticks if first <= tick <= last]
        if len(ticks) <= _MOST_TICKS:
            break
    return Axis(ticks, math.log)


def linear_axis(amounts: Sequence[Decimal]) -> Axis:
    return Axis(_grid_lines(min(amounts), max(amounts)), float)


def trend_chart(
    rows: Sequence[ComparisonRow],
    trends: Mapping[int, Trend],
    now: datetime,
    make_axis: Callable[[Sequence[Decimal]], Axis],
) -> TrendChart | None:
    """A step line for each company that has a trend."""
    known = {key: [value for _, value in trend if value] for key, trend in trends.items()}
    drawn = [row for row in rows if known.get(row.company_id)]
    if not drawn:
        return None
    drawn.sort(key=lambda row: (not row.is_own, len(trends[row.company_id]) == 1))
    axis = make_axis([value for values in known.values() for value in values])
    start = min(trend[0][0] for trend in trends.values())
    # A first day's prices would otherwise be lines of no length.
    across = (lambda when: (when - start) / (now - start)) if (now - start).days else lambda _: 0

    def path(trend: Trend) -> str:
        ends = [*(across(when) for when, _ in trend[1:]), 1]
        steps, is_joined = [], False
        for (when, value), end in zip(trend, ends, strict=True):
            if value:
                move = "V" if is_joined else f"M{across(when) * 100:.2f} "
                steps.append(f"{move}{100 - axis.at(value):.2f}H{end * 100:.2f}")
            is_joined = bool(value)
        return "".join(steps)

    lines = [
        TrendLine(
            row,
            path(trends[row.company_id]),
            "own" if row.is_own else f"colour-{place % _COLOURS}" if place <= _COLOURS else "",
            known[row.company_id][0],
            trends[row.company_id][-1][1],
        )
        for place, row in enumerate(drawn, start=int(not drawn[0].is_own))
    ]
    marks = (0, 50, 100) if (now - start).days > 1 else (0, 100)
    return TrendChart(axis, [(x, start + (now - start) * x / 100) for x in marks], lines)
