from datetime import date, timedelta
from decimal import Decimal

import pytest

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.reporting import exchange_rates
from pipeline_defs.db.tables.tracking import check_states, offers
from pipeline_defs.reporting.comparison import compare, rank_own
from pipeline_defs.reporting.trends import entry_prices, price_indices
from pipeline_defs.runtime.errors import InputError

RATE_DATE = date(2099, 3, 2)


@pytest.fixture(autouse=True)
def rates(rows):
    for currency, rate in (("USD", "1.25"), ("CAD", "2"), ("GBP", "0.8")):
        rows.add(exchange_rates, day=RATE_DATE, currency=currency, per_euro=Decimal(rate))


class Vendor:
    def __init__(self, rows, name="Acme", currency="USD", symbol=None, **company):
        self.rows, self.money = rows, {"currency": currency, "symbol": symbol}
        self.site = rows.site(f"{name.lower()}.test")
        self.id = rows.company(self.site, name, **company)
        self.page = rows.item(self.site, kind="pricing", url=f"https://{name.lower()}.test/pricing")

    def plan(self, name, amount, **terms):
        terms = {"kind": "plan", "period": "month"} | terms
        offer = self.rows.offer(self.page, name, amount, **terms, **self.money)
        self.rows.snapshot(offer, amount, **self.money)
        return offer

    def product(self, amount, **snapshot):
        offer = self.rows.offer(self.rows.item(self.site), amount=amount)
        self.rows.snapshot(offer, amount, **self.money | snapshot)
        return offer


def row(db, *names, currency="USD"):
    [found] = db.transact(compare, currency)
    values = (found.fields()[name] for name in names)
    return [str(value) if isinstance(value, Decimal) else value for value in values]


def test_a_row_gives_the_cheapest_and_dearest_plan_per_month_in_one_currency(db, rows):
    acme = Vendor(rows, currency="GBP")
    acme.plan("Free", "0")
    acme.plan("Team", "12", billed="annually", per_seat=True)
    acme.plan("Team", "16", billed="monthly", per_seat=True)
    acme.plan("Business", "480", period="year")
    acme.plan("Enterprise", None, period=None)
    acme.plan("Extra storage", "2", kind="add_on")
    acme.plan("Messages", "1", kind="usage")
    acme.plan("Lifetime", "900", period=None, one_time=True)
    assert row(db, "entry_plan", "entry_monthly", "top_monthly") == ["Team", "25.00", "62.50"]
    assert row(db, "currency", "rate_date", "entry_amount") == ["USD", RATE_DATE, "16"]
    assert row(db, "annual_discount_percent", "reason") == ["25.0", None]
    assert row(db, "free_tier", "per_seat", "quote_only_tier") == [True, True, True]
    assert row(db, "entry_monthly", "rate_date", currency="gbp") == ["16.00", None]


@pytest.mark.parametrize(
    ("vendor", "expected"),
    [
        ({"currency": None, "symbol": "$"}, ["USD", "40.00", True, None]),
        ({"currency": "CAD"}, ["USD", "25.00", False, None]),
        ({"currency": "NGN"}, ["USD", None, False, "no rate from NGN to USD"]),
        ({"currency": None, "symbol": "kr"}, ["USD", None, False, "which currency"]),
    ],
)
def test_a_doubtful_currency_is_marked(db, rows, vendor, expected):
    Vendor(rows, **vendor).plan("Pro", "40")
    *figures, note = row(db, "currency", "entry_monthly", "currency_assumed", "note")
    assert figures == expected[:3]
    assert expected[3] in note if note else expected[3] is None


@pytest.mark.parametrize(
    ("amount", "terms", "reason"),
    [
        ("0", {}, "Only free plans were found."),
        (None, {}, "It gives prices only on request."),
        ("5", {"kind": "usage"}, "It charges by usage."),
        ("5", {"kind": "add_on"}, "Only its add-ons have a price."),
        ("5", {"period": None, "one_time": True}, "Its prices are paid once."),
        ("5", {"period": "hour"}, "It charges by the hour or the day."),
        ("5", {"period": None}, "Its page does not say how often its prices are paid."),
    ],
)
def test_a_company_with_no_paid_plan_says_why_and_is_never_zero(db, rows, amount, terms, reason):
    Vendor(rows).plan("Only", amount, **terms)
    assert row(db, "entry_monthly", "top_monthly", "reason") == [None, None, reason]


@pytest.mark.parametrize("cause", ["in doubt", "needs a browser", "marked wrong"])
def test_a_paid_plan_that_was_not_stored_does_not_make_prices_on_request(db, rows, cause):
    acme = Vendor(rows)
    acme.plan("Enterprise", None)
    if cause == "in doubt":
        rows.add(check_states, item_id=acme.page, revision=1, best_reading={"offers": []})
    elif cause == "needs a browser":
        rows.item(acme.site, "needs_js", kind="pricing")
    else:
        rows.set(offers, acme.plan("Pro", "40"), latest_snapshot_id=None)
    assert row(db, "reason")[0].endswith("was not read in full.")


def test_an_amount_with_no_rate_is_given_only_beside_its_own_currency(db, rows):
    Vendor(rows, "A", currency="NGN").plan("Pro", "9000")
    Vendor(rows, "B", currency="NGN").product("500")
    vendor, shop = (each.row for each in db.transact(compare, "USD"))
    assert (vendor.top_monthly, vendor.entry_amount, vendor.entry_currency) == (None, 9000, "NGN")
    assert "no rate from NGN to USD" in vendor.reason
    assert (shop.median_price, shop.median_amount, shop.median_currency) == (None, 500, "NGN")


def test_a_plans_annual_or_regional_rate_on_another_page_is_no_cheaper_plan(db, rows):
    acme = Vendor(rows)
    acme.plan("Pro", "10", billed="monthly")
    acme.plan("Pro", "8", billed="annually")
    acme.page = rows.item(acme.site, kind="pricing")
    acme.plan("Pro", "8")
    acme.page, acme.money = rows.item(acme.site, kind="pricing"), {"currency": "CAD"}
    acme.plan("Pro", "12")
    assert row(db, "entry_monthly", "top_monthly", "rate_date") == ["10.00", "10.00", None]


def test_a_company_that_was_never_read_gives_its_outcomes_reason(db, rows):
    rows.company(website_status="not_found")
    assert row(db, "entry_monthly", "free_tier", "reason") == [None, None, "No website was found."]


def test_prices_outlast_a_failed_check_and_say_so(db, rows):
    acme = Vendor(rows)
    acme.plan("Pro", "40")
    rows.set(tracked_items, acme.page, outcome="failed")
    assert row(db, "entry_monthly", "note") == [
        "40.00",
        "The last check found no price; these are older.",
    ]


def test_a_shop_has_a_summary_in_place_of_plans(db, rows):
    shop = Vendor(rows, currency="EUR")
    for amount in ("4", "10", "100"):
        shop.product(amount)
    shop.product("15", list_amount=Decimal(20))
    assert row(db, "products", "median_price", "on_sale_percent") == [4, "15.63", "25.0"]
    assert row(db, "entry_monthly", "rate_date") == [None, RATE_DATE]


def test_a_group_keeps_our_own_company_and_no_archived_one(db, rows):
    Vendor(rows, "Rival", groups=["CRM", "Email"])
    Vendor(rows, "Other", groups=["Email"])
    Vendor(rows, "Gone", groups=["CRM"], state="archived")
    Vendor(rows, "Us", is_own=True)
    assert [each.row.company for each in db.transact(compare, "USD", group="CRM")] == [
        "Rival",
        "Us",
    ]


def test_any_real_currency_can_be_asked_for(db, rows):
    Vendor(rows, currency="NGN").plan("Pro", "9000")
    assert row(db, "entry_monthly", "note", currency="NGN") == ["9000.00", None]
    with pytest.raises(InputError, match="'XYZ' is not a currency's code"):
        db.transact(compare, "xyz")


def test_our_own_company_is_ranked_among_those_in_its_currency(db, rows):
    for name, amount in (("A", "10"), ("B", "20"), ("C", "35"), ("D", "90")):
        Vendor(rows, name).plan("Pro", amount)
    Vendor(rows, "Naira", currency="NGN").plan("Pro", "5")
    Vendor(rows, "Us", is_own=True).plan("Pro", "20")
    rank = rank_own([each.row for each in db.transact(compare, "USD")], "entry_monthly")
    assert (rank.place, rank.out_of, rank.median_of_others) == (2, 5, Decimal("27.5"))


def test_entry_prices_follow_confirmed_changes_and_no_exchange_rate(db, rows, clock):
    acme, start = Vendor(rows, currency="EUR"), clock.now
    team, solo = acme.plan("Team", "24"), acme.plan("Solo", "8")
    days = [start + timedelta(days=number) for number in range(5)]
    rows.set(offers, solo, withdrawn_at=days[3])
    rows.change(team, "20", "24", "price_up", changed_at=days[1])
    rows.change(solo, None, "8", "offer_added", changed_at=days[2])
    rows.change(solo, "8", None, "offer_withdrawn", changed_at=days[3])
    rows.change(team, "2", "24", "price_up", changed_at=days[4], retracted_at=days[4])
    rows.add(exchange_rates, day=days[1].date(), currency="USD", per_euro=Decimal(9))
    trend = db.transact(entry_prices, [acme.id], "USD", start - timedelta(days=9))[acme.id]
    assert trend == list(zip(days, [25, 30, 10, 30], strict=False))


def test_a_shops_index_moves_with_prices_and_not_with_its_range(db, rows, clock):
    shop, start = Vendor(rows), clock.now
    kettle, _ = shop.product("121"), shop.product("5")
    assert db.transact(price_indices, [shop.id], start) == {shop.id: [(start, 100)]}
    clock.advance(timedelta(days=1, microseconds=1))
    rows.change(kettle, "100", "121", "price_up")  # The square root of 1.21 is 1.1.
    clock.advance(timedelta(days=1))
    lamp = shop.product("640")
    clock.advance(timedelta(days=1))
    rows.change(lamp, "1250", "640")  # The cube root of 0.512 is 0.8.
    index = db.transact(price_indices, [shop.id], start)[shop.id]
    assert [((when - start).days, level) for when, level in index] == [(0, 100), (1, 110), (3, 88)]


def test_each_shop_has_its_own_index_with_one_point_a_day(db, rows, clock):
    first, second, start = Vendor(rows), Vendor(rows, "Zed"), clock.now
    kettle, lamp, mug = first.product("20"), first.product("5"), second.product("10")
    clock.advance(timedelta(days=2))
    since = clock.now - timedelta(days=1)
    rows.set(offers, lamp, withdrawn_at=start + timedelta(hours=1))
    rows.change(kettle, "10", "15", "price_up")
    clock.advance(timedelta(minutes=1))
    rows.change(kettle, "15", "20", "price_up")
    rows.change(mug, "20", "10")
    assert db.transact(price_indices, [first.id, second.id], since) == {
        first.id: [(since, 100), (clock.now, 200)],
        second.id: [(since, 100), (clock.now, 50)],
    }
    assert db.transact(price_indices, [], since) == {}
