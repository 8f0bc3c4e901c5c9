"""A better reading is not a price change. Each test says how its pages are read."""

from datetime import timedelta
from decimal import Decimal

import pytest

from pipeline_defs.db.tables.catalog import CheckOutcome
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.extraction.offers import Billing, Kind, Method, Offer, Period
from pipeline_defs.tracking.checks import FetchInfo, Observation, conclude
from pipeline_defs.tracking.pages import load_pages
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.versions import PageVersion
from pipeline_defs.upkeep.backup import restore_backup
from pipeline_defs_tests.released.pages import BACKUP, PAGES
from testkit.stand_ins.plans import card, pricing_page
from testkit.stand_ins.sites import html_page, product_page


def plan(name, amount, **fields):
    usual = {"period": Period.MONTH, "kind": Kind.PLAN, "method": Method.PLAN_CARD}
    amount = None if amount is None else Decimal(amount)
    return Offer(name=name, amount=amount, evidence=f"{name}: ${amount}", **usual | fields)


def product(name, amount, currency, **fields):
    fields = {"method": Method.BUY_BOX} | fields
    return plan(name, amount, currency=currency, period=None, kind=Kind.PRODUCT, **fields)


def read(shop, path, html, *offers, drawn=None):
    """A day's check that reads these offers, with its second check if it asks for one."""
    shop.db.clock.advance(timedelta(days=1))
    url = shop.site.url(path)
    [(item_id,)] = shop.sql("SELECT id FROM tracked_items WHERE url = :url", url=url)
    for _ in range(2):
        shop.db.clock.advance(timedelta(seconds=10))
        finding = Observation(
            outcome=CheckOutcome.PRICED,
            offers=offers,
            source=FetchInfo(url=url, fetched_at=shop.db.now()),
            version=PageVersion(*(parse_page(each, url) for each in (html, drawn) if each)),
        )
        check = conclude(shop.db.transact(load_pages, [item_id])[item_id], finding, shop.db.now())
        assert shop.db.transact(record, [check])
        if not check.page.state.is_rechecking:
            break
    return shop.db.transact(load_pages, [item_id])[item_id]


def histories(page):
    """For each current offer, the id of its history."""
    return [each.id for each in page.offers if each.is_current]


BASIC, PRO = card("Basic", "$10/month"), card("Pro", "$20/month", "Priority support")
TWO_PLANS = pricing_page(BASIC, PRO)
READING = (plan("Basic", 10), plan("Pro", 20))
ANNUAL = {"billed": Billing.ANNUALLY}


@pytest.fixture
def plans(shop):
    shop.track("/pricing", "pricing")
    return shop


@pytest.mark.parametrize(
    ("pro", "keeps_history"),
    [
        ([plan("Pro plan", 20)], True),
        ([plan("Priority support", 20)], True),
        ([plan("Pro", 20, per_seat=True, **ANNUAL)], True),
        ([plan("Pro", 20, currency="CAD", method=Method.MODEL)], True),
        ([plan("Pro", 20, kind=Kind.ADD_ON, method=Method.RECIPE)], True),
        ([plan("Pro", 16)], True),
        ([plan("Pro", 20), plan("Pro", 16, **ANNUAL)], True),
        ([], False),
    ],
)
@pytest.mark.parametrize("edit", ["", "<p>Read our new blog. We raised $3M.</p>"])
def test_a_page_read_differently_raises_nothing(plans, pro, keeps_history, edit):
    cards = BASIC, card("Pro", "$20/month", "Priority support", "$16/month billed annually")
    first = [plan("Basic", 10, currency="USD"), plan("Pro", 20, currency="USD")]
    before = read(plans, "/pricing", pricing_page(*cards), *first)
    after = read(plans, "/pricing", pricing_page(*cards, below=edit), first[0], *pro)
    assert [each.amount for each in after.current_offers] == [10, *(o.amount for o in pro)]
    assert histories(after)[:2] == histories(before)[: 1 + keeps_history]
    again = read(plans, "/pricing", pricing_page(*cards), *first)
    assert histories(again) == histories(before)
    assert plans.changes == []


EDITS = {
    "a rise": (
        [BASIC, card("Pro", "$25/month")],
        [plan("Basic", 10), plan("Pro", 25)],
        [("price_up", "20", "25")],
    ),
    "a rise under a name that is read differently": (
        [BASIC, card("Pro", "$25/month")],
        [plan("Basic plan", 10), plan("Pro plan", 25)],
        [("price_up", "20", "25")],
    ),
    "a sale": (
        [BASIC, card("Pro", "<del>$20</del> $15/month")],
        [plan("Basic", 10), plan("Pro", 15, list_amount=Decimal(20))],
        [("price_down", "20", "15")],
    ),
    "one plan takes another's old price": (
        [card("Basic", "$20/month"), card("Pro", "$28/month")],
        [plan("Basic", 20), plan("Pro", 28)],
        [("price_up", "20", "28"), ("price_up", "10", "20")],
    ),
    "a withdrawal": ([BASIC], [plan("Basic", 10)], [("offer_withdrawn", "20", None)]),
    "a price becomes a quote": (
        [BASIC, card("Pro", "Contact sales")],
        [plan("Basic", 10), plan("Pro", None, period=None)],
        [("now_quote_only", "20", None)],
    ),
}


@pytest.mark.parametrize(("cards", "offers", "changes"), EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("is_kept", [True, False], ids=["version kept", "none kept"])
def test_an_edit_is_reported_on_the_day_that_the_reader_changes(
    plans, cards, offers, changes, is_kept
):
    read(plans, "/pricing", TWO_PLANS, *READING)
    plans.sql("UPDATE check_states SET read_by = 'an older reader'")
    plans.sql("UPDATE page_versions SET text = NULL WHERE NOT :is_kept", is_kept=is_kept)
    read(plans, "/pricing", pricing_page(*cards), *offers)
    assert plans.changes == changes


def test_a_rise_counts_though_a_stale_table_keeps_the_old_price(plans):
    table = "<table><tr><th>Basic</th><td>$10/month</td><tr><th>Pro</th><td>$20/month</td></table>"
    read(plans, "/pricing", pricing_page(BASIC, PRO, below=table), *READING)
    raised = pricing_page(BASIC, card("Pro", "$25/month"), below=table)
    read(plans, "/pricing", raised, plan("Basic", 10), plan("Pro", 25))
    assert plans.changes == [("price_up", "20", "25")]


def test_a_plan_that_replaces_another_at_its_price_is_renamed(plans):
    read(plans, "/pricing", TWO_PLANS, *READING)
    renamed = pricing_page(BASIC, card("Team", "$20/month"))
    read(plans, "/pricing", renamed, plan("Basic", 10), plan("Team", 20))
    assert plans.changes == [("renamed", None, None)]


def test_a_free_tier_is_withdrawn_though_a_free_trial_stays(plans):
    paid = card("Pro", "$20/month", "Free trial")
    read(plans, "/pricing", pricing_page(card("Free", "$0"), paid), plan("Free", 0), READING[1])
    read(plans, "/pricing", pricing_page(paid), READING[1])
    assert plans.changes == [("offer_withdrawn", "0", None)]


def test_a_lost_offer_that_is_found_at_a_new_price_has_moved(plans):
    read(plans, "/pricing", TWO_PLANS, *READING)
    read(plans, "/pricing", TWO_PLANS, READING[0])
    raised = pricing_page(BASIC, card("Pro", "$25/month"))
    read(plans, "/pricing", raised, READING[0], plan("Pro", 25))
    assert plans.changes == [("price_up", "20", "25")]


def test_an_offer_lost_behind_a_banner_is_not_withdrawn_and_its_next_price_is_a_move(plans):
    banner = "<h3>Pro</h3><h3>Hurry!</h3><p>$25/month</p><h3>Launch offer</h3>"
    read(plans, "/pricing", TWO_PLANS, *READING)
    read(plans, "/pricing", TWO_PLANS.replace("<h3>Pro</h3>", banner), READING[0])
    assert [kind for kind, *_ in plans.changes] == ["page_changed"]
    read(plans, "/pricing", TWO_PLANS.replace("$20", "$25"), READING[0], plan("Pro", 25))
    assert plans.changes[1:] == [("price_up", "20", "25")]


def test_a_browser_that_comes_and_goes_raises_only_what_the_site_edited(plans):
    drawn = pricing_page(BASIC, card("Pro", "$22/month", "$18/month billed annually"))
    seen = (READING[0], plan("Pro", 22), plan("Pro", 18, **ANNUAL))
    read(plans, "/pricing", TWO_PLANS, *READING)
    read(plans, "/pricing", TWO_PLANS, *seen, drawn=drawn)
    read(plans, "/pricing", TWO_PLANS, *READING)
    assert plans.changes == []
    edited, drawn = (page.replace("$10", "$12") for page in (TWO_PLANS, drawn))
    read(plans, "/pricing", edited, plan("Basic", 12), *seen[1:], drawn=drawn)
    drawn = drawn.replace("$18", "$19")
    read(
        plans,
        "/pricing",
        edited,
        plan("Basic", 12),
        seen[1],
        plan("Pro", 19, **ANNUAL),
        drawn=drawn,
    )
    assert plans.changes == [("price_up", "10", "12"), ("price_up", "18", "19")]


def test_an_unchanged_page_stores_no_second_version_or_list_of_features(plans):
    def lists():
        return plans.column("SELECT lines FROM feature_lists ORDER BY id")

    first = read(plans, "/pricing", TWO_PLANS, plan("Pro", 20, includes=("5 users",)))
    with_token = f"{TWO_PLANS}<script>token = 'b7'</script>"
    second = read(plans, "/pricing", with_token, plan("Pro", 20, includes=("5 users",)))
    assert (second.versions, lists()) == (first.versions, [["5 users"]])
    third = read(plans, "/pricing", TWO_PLANS, plan("Pro", 20, includes=("9 users",)))
    assert (third.current_offers[0].includes, len(lists())) == (("9 users",), 2)


def test_an_add_on_and_a_plan_of_one_name_are_two_offers(plans):
    page = pricing_page(card("Pro", "$5/month"), PRO)
    stored = read(plans, "/pricing", page, plan("Pro", 5, kind=Kind.ADD_ON), plan("Pro", 20))
    assert [(o.kind, o.amount) for o in stored.current_offers] == [("plan", 20), ("add_on", 5)]


def test_a_product_is_not_walked_while_its_reader_is_the_same(kettle, monkeypatch):
    monkeypatch.setattr(Document, "page", property(lambda _: pytest.fail("walked")))
    kettle.sell("22.00")
    kettle.next_day()
    assert kettle.changes == [("price_up", "20.00", "22.00")]


@pytest.fixture
def upgraded(shop):
    """The released version's backup, restored, with its pages served again."""
    restore_backup(shop.db, BACKUP, overwrite=True)
    moved = "regexp_replace({0}, '^http://[^/]+', :origin)"
    shop.sql(f"UPDATE tracked_items SET url = {moved.format('url')}", origin=shop.site.origin)
    shop.sql(
        f"UPDATE check_states SET read_url = {moved.format('read_url')}", origin=shop.site.origin
    )
    [written_at] = shop.column("SELECT max(checked_at) FROM price_snapshots")
    shop.db.clock.advance(written_at - shop.db.now())
    for path, page in PAGES.items():
        shop.site.page(path, page, etag='"1"')
    return shop


def test_released_rows_get_a_kind_and_a_symbol(upgraded):
    rows = upgraded.sql("""
        SELECT kind, snapshot.symbol, count(*) FROM offers
        JOIN price_snapshots AS snapshot ON offer_id = offers.id GROUP BY 1, 2 ORDER BY 1, 2
    """)
    assert rows == [("plan", "$", 10), ("plan", None, 7), ("product", None, 2)]


def test_after_an_upgrade_only_the_pages_that_changed_raise_a_change(upgraded):
    sale = PAGES["/plain/pricing"].replace("$20", "<s>$20</s> $15")
    upgraded.site.page("/plain/pricing", sale)
    upgraded.sell("24.00", sku="K-1", path="/products/kettle")
    assert upgraded.next_day().total() >= len(PAGES)
    upgraded.next_day()
    assert sorted(upgraded.changes) == [("price_down", "20", "15"), ("price_up", "20.00", "24.00")]


SEATS = {"per_seat": True, "currency": "CAD", "billed": Billing.MONTHLY}
# A right reading of each page, and which of the released version's offers each offer goes on from.
RIGHT_READINGS = {
    "/quota/pricing": {plan("Starter", 49): 0, plan("Growth", 99): 1},
    "/year/pricing": {plan("Basic", 10, currency="EUR"): 0, plan("Pro", 20, currency="EUR"): 1},
    "/value/pricing": {plan("Basic plan", 9): 0, plan("Pro", 29): None, plan("Team", 59): 1},
    "/seats/pricing": {plan("Basic", 6, **SEATS): 0, plan("Pro", 12, **SEATS): 1},
    "/annual/pricing": {
        plan("Basic", 10): None,
        plan("Basic", 8, **ANNUAL): 0,
        plan("Pro", 20): None,
        plan("Pro", 16, **ANNUAL): 1,
    },
    "/extras/pricing": {
        plan("Basic", 10): 0,
        plan("Pro", 20): 1,
        plan("Extra storage", 5, kind=Kind.ADD_ON): 2,
    },
    "/products/kettle": {product("Kettle, steel", "20.00", "USD"): 0},
}


def test_what_the_released_version_misread_starts_a_new_baseline(upgraded):
    old = {p.url: p for p in upgraded.db.transact(load_pages, range(100)).values()}
    for path, expected in RIGHT_READINGS.items():
        page = read(upgraded, path, PAGES[path], *expected)
        was = histories(old[page.url])
        assert [o.amount for o in page.current_offers] == [o.amount for o in expected], path
        origins = [was.index(each) if each in was else None for each in histories(page)]
        assert (origins, upgraded.changes) == (list(expected.values()), []), path


STOVE = '<p class="price">{}</p><button>Add to cart</button>'
PRODUCT_DAYS = {
    "a sale": ("<del>£50.00</del> £40.00", "40.00", "GBP", "price_down"),
    "a sale in words": ("Was £50.00, now £40.00", "40.00", "GBP", "price_down"),
    "a rise": ("£55.00", "55.00", "GBP", "price_up"),
    "another currency": ("€50.00", "50.00", "EUR", "currency_changed"),
    "another amount of the same page": ("£50.00 (£41.67 net)", "41.67", "GBP", None),
}


@pytest.mark.parametrize(
    ("price", "amount", "code", "kind"), PRODUCT_DAYS.values(), ids=PRODUCT_DAYS
)
def test_a_product_on_the_day_of_the_upgrade(upgraded, price, amount, code, kind):
    page = html_page("Trail stove", STOVE.format(price))
    stored = read(upgraded, "/products/stove", page, product("Trail stove", amount, code))
    assert [offer.amount for offer in stored.current_offers] == [Decimal(amount)]
    assert upgraded.changes == ([(kind, "50.00", amount)] if kind else [])


def test_markup_that_a_new_reader_no_longer_believes_is_no_change(upgraded):
    page = product_page("Kettle", "20.00", sku="K-1").replace("USD 20.00", "USD 18.00")
    read(upgraded, "/products/kettle", page, product("Kettle", "18.00", "USD", sku="K-1"))
    assert upgraded.changes == []


def test_a_rise_is_seen_when_the_annual_rate_takes_the_old_monthly_amount(plans):
    def rates(monthly, annual):
        page = pricing_page(card("Pro", f"${monthly}/month", f"${annual}/month billed annually"))
        return page, plan("Pro", monthly), plan("Pro", annual, **ANNUAL)

    read(plans, "/pricing", *rates(10, 8))
    plans.sql("UPDATE page_versions SET text = NULL")
    read(plans, "/pricing", *rates(12, 10))
    assert plans.changes == [("price_up", "10", "12"), ("price_up", "8", "10")]
