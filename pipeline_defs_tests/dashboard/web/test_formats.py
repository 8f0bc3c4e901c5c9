from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from pipeline_defs.dashboard.web.formats import LocalCalendar, choices, page_name
from pipeline_defs.reporting.wording import percent_change, price_tag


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
    calendar = LocalCalendar(now, ZoneInfo("Europe/Berlin"))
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
