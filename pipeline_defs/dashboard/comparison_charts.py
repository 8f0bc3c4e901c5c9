"""The geometry of the Compare page's charts, in percent of their box. Templates make the SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from pipeline_defs.dashboard.charts import grid_lines
from pipeline_defs.reporting.comparison import ComparisonRow
from pipeline_defs.reporting.trends import Trend

_MOST_TICKS = 8
# As many as charts.css has colours. The other lines are grey.
_COLOURS = 7


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[Decimal]
    scale: Callable[[Decimal], float]

    def at(self, amount: Decimal) -> float:
        low, high = self.scale(self.ticks[0]), self.scale(self.ticks[-1])
        return round((self.scale(amount) - low) / (high - low) * 100, 2)


@dataclass(frozen=True)
class Line:
    row: ComparisonRow
    path: str
    colour: str
    first: Decimal
    last: Decimal | None


@dataclass(frozen=True)
class LineChart:
    axis: Axis
    dates: list[tuple[int, datetime]]
    # The most telling first: our own company, then those whose price has moved.
    lines: list[Line]


def log_axis(amounts: Sequence[Decimal]) -> Axis:
    """Plans differ by factors, so on a linear axis one dear plan would crowd all the others."""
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
    return Axis(grid_lines(min(amounts), max(amounts)), float)


def line_chart(
    rows: Sequence[ComparisonRow],
    trends: Mapping[int, Trend],
    now: datetime,
    make_axis: Callable[[Sequence[Decimal]], Axis],
) -> LineChart | None:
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
        Line(
            row,
            path(trends[row.company_id]),
            "own" if row.is_own else f"colour-{place % _COLOURS}" if place <= _COLOURS else "",
            known[row.company_id][0],
            trends[row.company_id][-1][1],
        )
        for place, row in enumerate(drawn, start=int(not drawn[0].is_own))
    ]
    marks = (0, 50, 100) if (now - start).days > 1 else (0, 100)
    return LineChart(axis, [(x, start + (now - start) * x / 100) for x in marks], lines)
