"""The geometry of price charts, in percent of their box. Templates turn it into SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby

from pipeline_defs.dashboard.queries.history import Point

_GRID_STEPS = (1, 2, 5, 10)
_GRID_LINES = 3
_DATE_LABELS = 4
# A price stands until the next check, but a longer silence than this is shown as a gap.
_LONGEST_SILENCE = timedelta(days=7)


@dataclass(frozen=True)
class Spell:
    """Checks in a row that found the same price and the same stock."""

    first: Point
    last: Point
    left: float
    right: float
    y: float


@dataclass(frozen=True)
class Chart:
    line: str
    area: str
    spells: list[Spell]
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
    steps = [
        f"H{index * width:.1f}V{height(amount)}"
        for index, amount in enumerate(amounts[1:], 1)
        if amount != amounts[index - 1]
    ]
    return Sparkline(f"M0 {height(amounts[0])}{''.join(steps)}H100", height(amounts[-1]))


def chart(points: Sequence[Point]) -> Chart | None:
    """A step chart of points in time order. None if no point has an amount."""
    amounts = [point.amount for point in points if point.amount is not None]
    if not amounts:
        return None
    grid = grid_lines(min(amounts), max(amounts))
    height = _scale(grid[0], grid[-1])
    start, length = points[0].checked_at, points[-1].checked_at - points[0].checked_at

    def across(when: datetime) -> float:
        return round((when - start) / length * 100, 2) if length else 100

    stretches = [_spells(stretch, across, height) for stretch in _unbroken(points)]
    lines = [_steps(spells) for spells in stretches]
    areas = [f"{line}V100H{spells[0].left}Z" for line, spells in zip(lines, stretches, strict=True)]
    gaps = min(length.days, _DATE_LABELS - 1)
    days = [round(length.days * step / gaps) for step in range(gaps)]
    labelled = [start + timedelta(day) for day in days] + [start + length]
    return Chart(
        line="".join(lines),
        area="".join(areas),
        spells=[spell for spells in stretches for spell in spells],
        grid=[(height(amount), amount) for amount in grid],
        dates=[(across(when), when) for when in labelled],
        low=min(amounts),
        high=max(amounts),
    )


def _unbroken(points: Sequence[Point]) -> list[list[Point]]:
    """Splits the points wherever the price is unknown."""
    stretches: list[list[Point]] = [[]]
    for point in points:
        current = stretches[-1]
        is_late = current and point.checked_at - current[-1].checked_at > _LONGEST_SILENCE
        if point.amount is None or is_late:
            stretches.append([])
        if point.amount is not None:
            stretches[-1].append(point)
    return [stretch for stretch in stretches if stretch]


def _spells(
    points: list[Point], across: Callable[[datetime], float], height: Callable[[Decimal], float]
) -> list[Spell]:
    runs = [list(run) for _, run in groupby(points, lambda p: (p.amount, p.availability))]
    ends = [run[0] for run in runs[1:]] + [points[-1]]
    return [
        Spell(run[0], run[-1], across(run[0].checked_at), across(end.checked_at), height(amount))
        for run, end in zip(runs, ends, strict=True)
        if (amount := run[0].amount) is not None
    ]


def _steps(spells: list[Spell]) -> str:
    moves = "".join(f"V{spell.y}H{spell.right}" for spell in spells)
    return f"M{spells[0].left} {spells[0].y}{moves}"


def _scale(low: Decimal, high: Decimal) -> Callable[[Decimal], float]:
    return lambda amount: (
        round(float((high - amount) / (high - low)) * 100, 2) if high > low else 50
    )


def grid_lines(low: Decimal, high: Decimal) -> list[Decimal]:
    """Round amounts that enclose the prices, with room above and below."""
    rough = ((high - low) or abs(high) / 10 or Decimal(1)) / _GRID_LINES
    power = Decimal(10) ** rough.adjusted()
    step = next(power * size for size in _GRID_STEPS if power * size >= rough)
    first = math.ceil(low / step) - 1 if low else 0
    return [step * line for line in range(first, math.floor(high / step) + 2)]
