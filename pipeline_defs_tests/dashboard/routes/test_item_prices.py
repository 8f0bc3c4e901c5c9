"""How plans, add-ons, bare signs and doubtful readings are shown."""

from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
import sqlalchemy as sa

from pipeline_defs.cli.display import print_summary
from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.reporting import exchange_rates
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import (
    Billing,
    Kind,
    Method,
    Offer,
    PageOutcome,
    Period,
    Reading,
)
from pipeline_defs.reporting.changes import load_changes
from pipeline_defs.tracking.checks import FetchInfo, Observation, conclude
from pipeline_defs.tracking.pages import load_pages
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.versions import PageVersion
from testkit.stand_ins.plans import card, pricing_page

URL = "https://acme.test/pricing"
PRO = Offer(
    name="Pro",
    amount=Decimal(20),
    symbol="$",
    period=Period.MONTH,
    kind=Kind.PLAN,
    includes=("5 <users>",),
    method=Method.PLAN_CARD,
    evidence="Pro: $20",
)
SETUP = replace(PRO, name="Set-up", amount=Decimal(5), period=None, kind=Kind.ADD_ON, one_time=True)


@pytest.fixture
def template():
    return "migrated"


@pytest.fixture
def check(db):
    """Stores a check of an item, whose page shows the given offers."""
    now = db.now()
    with db.begin() as conn:
        conn.execute(domains.insert(), {"site": "acme.test", "url": URL, "created_at": now})
        item = {"domain_id": 1, "url": URL, "kind": "pricing", "created_at": now}
        conn.execute(tracked_items.insert(), item)

    def store(*offers, best_reading=None, item=1):
        html = pricing_page(*(card(offer.name, f"${offer.amount}") for offer in offers))
        finding = Observation(
            outcome=CheckOutcome.PRICED if offers else CheckOutcome.NO_PRICE,
            offers=offers,
            source=FetchInfo(url=URL, fetched_at=now),
            version=PageVersion(parse_page(html, URL)),
            best_reading=best_reading,
        )
        db.transact(record, [conclude(db.transact(load_pages, [item])[item], finding, now)])

    return store


def test_an_add_on_is_never_the_lead_price_and_stands_apart(check, call, page):
    check(SETUP)
    assert call("GET /api/tracked-items/1").json()["price"] is None
    check(SETUP, PRO)
    price = call("GET /api/tracked-items/1").json()["price"]
    assert (price["name"], price["kind"], price["includes"]) == ("Pro", "plan", ["5 <users>"])
    page.goto("/items/1")
    assert page.locator(".offer h3").all_inner_texts() == ["Pro", "Set-up"]
    assert page.locator("#add-ons header small").first.inner_text() == "one-time"
    assert page.locator(".offer li").first.text_content() == "5 <users>"


def add_company(db, **values):
    company = {"name": "Acme", "name_key": "acme", "website_status": "given"} | values
    with db.begin() as conn:
        conn.execute(companies.insert().values(domain_id=1, created_at=db.now(), **company))


def plan(name, amount, **terms):
    return replace(PRO, name=name, amount=None if amount is None else Decimal(amount), **terms)


def test_a_pricing_page_is_shown_as_plan_cards_and_as_a_paid_range(check, page, db):
    add_company(db)
    check(
        plan("Hobby", 0),
        plan("Pro", 20),
        plan("Pro", 192, period=Period.YEAR),
        plan("Max", 50, availability="out_of_stock"),
        plan("Max", 45, billed=Billing.ANNUALLY),
        plan("Enterprise", None),
        SETUP,
    )
    page.goto("/companies/1")
    cards = [" ".join(text.split()) for text in page.locator(".plan").all_inner_texts()]
    assert [text.partition(" 5 <users>")[0] for text in cards] == [
        "Hobby Free",
        "Pro $20.00 per month $192.00 Saves 20% per year The yearly rate comes to $16.00 a month.",
        "Max Unavailable $50.00 per month $45.00 Saves 10% per month, billed annually",
        "Enterprise Contact sales",
    ]
    assert "$5.00" in page.get_by_role("region", name="Add-ons").inner_text()
    page.goto("/items")
    assert page.locator("td.number").inner_text() == "$20.00 – $50.00\nper month"


def test_a_yearly_rate_never_passes_for_a_monthly_one_in_a_range(check, page):
    check(plan("Hobby", 0), plan("Pro", 192, period=Period.YEAR), plan("Max", 50))
    page.goto("/items")
    assert page.locator("td.number").inner_text() == (
        "$16.00 – $50.00\nper month\nbilled annually\nterms vary by plan"
    )


def test_sorting_by_price_respects_currency_and_period(check, call, db):
    def product(amount, currency, period=None):
        terms = {"currency": currency, "symbol": currency or "$", "period": period}
        return plan("Box", amount, kind=Kind.PRODUCT, **terms)

    pages = [
        ("pricing", [plan("Hobby", 0), plan("Pro", 30), plan("Pro", 12, billed=Billing.ANNUALLY)]),
        ("product", [product(1000, "JPY")]),  # 10 USD
        (
            "pricing",
            [plan("Pro", 240, period=Period.YEAR, currency="USD", symbol="US$")],
        ),  # 20 USD a month
        ("product", [product(20, "EUR")]),  # 40 USD
        ("product", [product(1, "KES")]),  # No rate.
        ("product", [product(60, "USD", Period.YEAR)]),  # 5 USD a month
        ("product", [product(35, None)]),
    ]
    with db.begin() as conn:
        for code, rate in {"USD": 2, "JPY": 200, "CAD": 20}.items():
            conn.execute(exchange_rates.insert().values(day=date.max, currency=code, per_euro=rate))
        for number, (kind, _) in enumerate(pages[1:]):
            item = {"domain_id": 1, "url": f"{URL}/{number}", "kind": kind, "created_at": db.now()}
            conn.execute(tracked_items.insert(), item)
    for item, (_, offers) in enumerate(pages, 1):
        check(*offers, item=item)

    def order(direction):
        found = call(f"GET /api/tracked-items?sort=price&order={direction}").json()
        return [item["id"] for item in found["items"]]

    assert (order("asc"), order("desc")) == ([6, 2, 3, 1, 7, 4, 5], [4, 7, 1, 3, 2, 6, 5])
    add_company(db, currency="CAD")  # A bare $ is now a tenth of a US dollar.
    assert order("asc") == [1, 7, 6, 2, 3, 4, 5]
    for _ in range(2):  # A change this large has to be confirmed.
        check(plan("Hobby", 0), plan("Pro", 150))  # 15 USD
        check(product(None, "USD"), item=6)
    assert order("asc") == [7, 2, 1, 3, 4, 5, 6]
    assert call("GET /api/tracked-items?sort=price&q=nothing").json()["total"] == 0


def test_search_finds_plans_and_skus_among_items_and_changes(check, call):
    check(plan("Größe", 5, sku="XL-100%"), plan("Team", 10))
    check(plan("Größe", 6, sku="XL-100%"), plan("Team", 12))
    for words, items, changes in [
        ("team", 1, ["Team"]),
        ("acme xl-100%", 1, ["Größe"]),
        ("größe", 1, ["Größe"]),
        ("t%m", 0, []),
    ]:
        assert call("GET /api/tracked-items", params={"q": words}).json()["total"] == items
        found = call("GET /api/changes", params={"q": words}).json()["items"]
        assert [change["name"] for change in found] == changes


def test_a_bare_sign_is_shown_as_the_page_writes_it(check, page, db, settings, capsys):
    check(PRO)
    check(replace(PRO, amount=Decimal(25)))
    for path in ("/items", "/items/1", "/changes"):
        page.goto(path)
        assert page.locator("strong.amount").first.inner_text() == "$25.00"
    with db.begin() as conn:
        [change] = load_changes(conn, sa.true())
    assert change.clause() == "Pro rose from $20 to $25 a month (+25%)"
    print_summary(settings, db, [], {})
    assert "$25" in capsys.readouterr().out


def test_a_doubtful_reading_is_shown_as_not_stored_until_a_sure_one(check, call, page):
    doubt = Reading(outcome=PageOutcome.PRICED, offers=(PRO,), confidence=0.42, doubtful=True)
    check(best_reading=doubt)
    item = call("GET /api/tracked-items/1").json()
    best = item["best_reading"]
    assert (item["price"], best["stored"], best["confidence"]) == (None, False, 0.42)
    assert best["offers"] == [PRO.json_fields()]
    page.goto("/items/1")
    shown = page.locator("#best-reading").inner_text()
    assert all(text in shown for text in ("Not stored", "42% confidence", "$20.00"))
    check(PRO)
    assert call("GET /api/tracked-items/1").json()["best_reading"] is None


def test_a_page_that_no_longer_gives_a_price_shows_its_age_and_the_overview_says_so(
    check, call, db, clock
):
    check(PRO)
    assert "All is well" in call("GET /").text
    clock.advance(timedelta(days=3))
    add_company(db)
    with db.begin() as conn:
        blocked = {"outcome": "blocked", "reason": "It answers 403.", "last_checked_at": db.now()}
        conn.execute(tracked_items.update().values(blocked))
    assert call("GET /api/companies/1").json()["reason"] == (
        "The prices are from 4 Aug 2026 (UTC), and the last check found none: It answers 403."
    )
    assert "as of 4 Aug" in call("GET /items?outcome=unread").text
    assert call("GET /api/overview").json()["unread_items"] == 1
    assert "All is well" not in call("GET /").text
    assert "1 page without a price" in call("GET /scheduler").text
