"""How add-ons, bare signs and doubtful readings are shown."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
import sqlalchemy as sa

from pipeline_defs.cli.summary import print_summary
from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Kind, Method, Offer, PageOutcome, Period, Reading
from pipeline_defs.reporting.changes import load_changes
from pipeline_defs.tracking.checks import Finding, Source, conclude
from pipeline_defs.tracking.pages import load_pages
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.versions import PageVersion
from pipeline_defs_tests.stand_ins.plans import card, pricing_page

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
    """Stores a check of item 1, whose page shows the given offers."""
    now = db.now()
    with db.begin() as conn:
        conn.execute(domains.insert(), {"site": "acme.test", "url": URL, "created_at": now})
        item = {"domain_id": 1, "url": URL, "kind": "pricing", "created_at": now}
        conn.execute(tracked_items.insert(), item)

    def store(*offers, best_reading=None):
        html = pricing_page(*(card(offer.name, f"${offer.amount}") for offer in offers))
        finding = Finding(
            outcome=CheckOutcome.PRICED if offers else CheckOutcome.NO_PRICE,
            offers=offers,
            source=Source(url=URL, fetched_at=now),
            version=PageVersion(parse_page(html, URL)),
            best_reading=best_reading,
        )
        db.transact(record, [conclude(db.transact(load_pages, [1])[1], finding, now)])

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
    with db.begin() as conn:
        company = {"name": "Acme", "name_key": "acme", "website_status": "given"}
        conn.execute(companies.insert().values(domain_id=1, created_at=db.now(), **company))
        blocked = {"outcome": "blocked", "reason": "It answers 403.", "last_checked_at": db.now()}
        conn.execute(tracked_items.update().values(blocked))
    assert call("GET /api/companies/1").json()["reason"] == (
        "The prices are from 4 Aug 2026 (UTC), and the last check found none: It answers 403."
    )
    assert "as of 4 Aug" in call("GET /items?outcome=unread").text
    assert call("GET /api/overview").json()["unread_items"] == 1
    assert "All is well" not in call("GET /").text
    assert "1 page without a price" in call("GET /scheduler").text
