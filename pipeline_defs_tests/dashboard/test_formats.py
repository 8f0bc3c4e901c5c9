from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from pipeline_defs.dashboard.charts import chart, sparkline
from pipeline_defs.dashboard.formats import Calendar
from pipeline_defs.dashboard.queries.history import Point
from pipeline_defs.dashboard.wording import choices, page_name
from pipeline_defs.reporting.wording import percent_change, price_tag

START = datetime(2026, 8, 1, 8, tzinfo=UTC)


def points(amounts_by_day):
    return [
        Point(START + timedelta(day), amount and Decimal(amount), None)
        for day, amount in amounts_by_day.items()
    ]


@pytest.mark.parametrize(
    ("amount", "currency", "shown"),
    [
        ("1249", "EUR", "€1,249.00"),
        ("0.000015", "USD", "$0.000015"),
        ("19.9000", "CAD", "CA$19.90"),
        ("1200", "JPY", "¥1,200"),
        ("5", "CHF", "CHF\u00a05.00"),
        ("0", None, "0.00"),
    ],
)
def test_money_is_never_rounded_or_given_the_wrong_sign(amount, currency, shown):
    assert price_tag(Decimal(amount), currency) == shown


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [("100", "80", "−20%"), ("1000", "1000.01", "+<0.1%"), ("0", "5", None), ("5", "5", None)],
)
def test_percent_change(old, new, shown):
    assert percent_change(Decimal(old), Decimal(new)) == shown


def test_a_filter_on_availability_has_words_that_suit_plans_too():
    assert choices(["out_of_stock"]) == [("out_of_stock", "Unavailable")]


def test_days_are_those_of_the_schedulers_time_zone():
    now = datetime(2026, 10, 24, 22, 30, tzinfo=UTC)
    calendar = Calendar(now, ZoneInfo("Europe/Berlin"))
    assert calendar.moment(now) == "Today 00:30"
    assert calendar.moment(now - timedelta(hours=1)) == "Yesterday 23:30"
    assert calendar.moment(now + timedelta(hours=24)) == "Today 23:30"  # A day of 25 hours.
    assert calendar.moment(now + timedelta(hours=25)) == "Tomorrow 00:30"
    assert calendar.moment(now - timedelta(days=365)) == "25 Oct 2025 00:30"
    assert calendar.moment(None) == "Never"


@pytest.mark.parametrize(
    ("title", "name"),
    [("Mug | Acme", "Mug"), ("Acme", "Acme"), ("Mug - blue", "Mug - blue"), (None, "a.example/m")],
)
def test_a_page_is_named_without_its_company(title, name):
    assert page_name(title, "https://www.a.example/m", "ACME") == name


def test_a_price_holds_until_the_check_that_found_another():
    drawn = chart(points({0: "10", 1: "10", 3: "20", 4: "20"}))
    assert [level for _, level in drawn.grid] == [5, 10, 15, 20, 25]
    assert [(each.left, each.right, each.y) for each in drawn.spells] == [
        (0, 75, 75),
        (75, 100, 25),
    ]


def test_the_line_breaks_where_the_price_is_unknown():
    assert chart(points({0: "10", 1: None, 2: "10", 3: "10", 20: "10"})).line.count("M") == 3
    assert chart(points({0: None})) is None


@pytest.mark.parametrize("amount", ["0", "0.000015", "99", "123456789012345678901234567890"])
def test_a_lone_price_stands_inside_its_grid(amount):
    drawn = chart(points({0: amount}))
    assert 0 <= drawn.grid[0][1] <= Decimal(amount) < drawn.grid[-1][1]
    assert 2 <= len(drawn.grid) <= 6


def test_a_sparkline_needs_two_prices():
    assert sparkline([Decimal(1)]) is None
    assert sparkline([Decimal(1), Decimal(1)]).end_y == 50
    assert sparkline([Decimal(1), Decimal(2)]).end_y == 0
