from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from pipeline_defs.dashboard.web.charts import PricePoint, price_chart, sparkline

START = datetime(2026, 8, 1, 8, tzinfo=UTC)


def points(amounts_by_day):
    return [
        PricePoint(START + timedelta(day), amount and Decimal(amount), None)
        for day, amount in amounts_by_day.items()
    ]


def test_a_price_is_drawn_up_to_the_check_that_found_another():
    drawn = price_chart(points({0: "10", 1: "10", 3: "20", 4: "20"}))
    assert [level for _, level in drawn.grid] == [5, 10, 15, 20, 25]
    assert [(each.left, each.right, each.y) for each in drawn.steps] == [
        (0, 75, 75),
        (75, 100, 25),
    ]


def test_the_line_breaks_where_the_price_is_unknown():
    assert price_chart(points({0: "10", 1: None, 2: "10", 3: "10", 20: "10"})).line.count("M") == 3
    assert price_chart(points({0: None})) is None


@pytest.mark.parametrize("amount", ["0", "0.000015", "99", "123456789012345678901234567890"])
def test_a_lone_price_stands_inside_its_grid(amount):
    drawn = price_chart(points({0: amount}))
    assert 0 <= drawn.grid[0][1] <= Decimal(amount) < drawn.grid[-1][1]
    assert 2 <= len(drawn.grid) <= 6


def test_a_sparkline_needs_two_prices():
    assert sparkline([Decimal(1)]) is None
    assert sparkline([Decimal(1), Decimal(1)]).end_y == 50
    assert sparkline([Decimal(1), Decimal(2)]).end_y == 0
