"""Reviewing and correcting readings, and the proof of a change. No test here has a Gemini key."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.dashboard.routes.corrections import OfferForm
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking import price_check
from pipeline_defs.tracking.price_check import check_prices
from testkit.stand_ins.plans import card, pricing_page
from testkit.stand_ins.sites import html_page

DOUBTFUL = html_page("Pricing", "<p>Starter is $15 a month, and Studio is $40 a month.</p>")


@pytest.fixture
def template():
    return "migrated"


@pytest.fixture
def publish(site, call, worker, clock):
    """Puts a page on the site, tracks it, and runs the next day's checks."""

    def and_check(html, path="/pricing"):
        call("POST /api/tracked-items", json={"url": site.page(path, html)}).raise_for_status()
        clock.advance(timedelta(days=1))
        check_prices(worker, WebClient(worker.settings, worker.db))

    return and_check


@pytest.fixture
def in_doubt(monkeypatch):
    monkeypatch.setattr(price_check, "read_page", lambda it: replace(read_page(it), doubtful=True))


def prose(amount):
    return html_page(
        "Pricing",
        "<p>We raised $2,000,000 last spring, and clients saved $300 on average.</p>"
        f"<p>If you would like us to keep your books, we ask ${amount} and nothing more.</p>"
        "<p>&lt;img src=x onerror=alert(1)&gt;</p>",
    )


def fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_page_corrected_by_hand_reports_its_next_change_with_before_and_after(
    page, publish, call, find
):
    publish(prose(49))
    assert call("GET /api/exports/prices?format=jsonl").text == ""
    page.goto("/items/1")
    page.get_by_role("link", name="Correct", exact=True).click()
    expect(page.locator("mark")).to_have_text(["$2,000,000", "$300", "$49"])
    page.get_by_label("Name").fill("Bookkeeping")
    page.get_by_label("Amount").fill("$49")
    page.get_by_label("Currency").fill("usd")
    page.get_by_label("Period").select_option("month")
    page.get_by_role("button", name="Add offer").click()
    expect(page.locator("#offers summary")).to_have_text("Bookkeeping · $49.00 · per month")
    assert fits_a_phone(page)
    assert call("GET /api/changes").json()["total"] == 0

    publish(prose(59))

    change = find("changes")
    told = [change[name] for name in ("name", "kind", "old_amount", "new_amount", "currency")]
    assert told == ["Bookkeeping", "price_up", "49", "59", "USD"]
    page.goto("/changes")
    page.get_by_role("link", name="Before and after").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Bookkeeping")
    expect(page.locator(".diff del mark")).to_have_text("$49")
    expect(page.locator(".diff ins mark")).to_have_text("$59")
    expect(page.locator(".diff")).to_contain_text("<img src=x onerror=alert(1)>")
    assert fits_a_phone(page)
    saved = call(f"GET /api/page-versions/{change['old_version_id']}/html")
    assert "we ask $49" in saved.text
    assert saved.headers["Content-Type"].startswith("text/plain")
    assert saved.headers["Content-Disposition"].startswith("attachment")


def test_a_change_shows_each_screenshot_that_was_taken(publish, call, db):
    publish(prose(49))
    publish(prose(59))
    assert "Screenshot after" not in call("GET /changes/1").text
    with db.begin() as conn:
        conn.exec_driver_sql("UPDATE page_versions SET screenshot = 'JPEG' WHERE id = 2")
    path, html = "/api/page-versions/2/screenshot", call("GET /changes/1").text
    assert (f'<img src="{path}"' in html, html.count("None was taken.")) == (True, 1)
    assert call(f"GET {path}").content == b"JPEG"


@pytest.mark.usefixtures("in_doubt")
def test_the_queue_is_worked_by_keyboard_and_an_acceptance_is_undone(page, publish, call):
    for path in ("/pricing", "/plans"):
        publish(DOUBTFUL, path)
    page.goto("/")
    page.get_by_role("link", name="2 doubtful readings to review").click()
    expect(page.locator("mark").first).to_be_visible()
    assert fits_a_phone(page)
    with page.expect_navigation():
        page.keyboard.press("j")
    expect(page.locator(".heading").last).to_contain_text("/plans")
    for left in ("1 page with a reading", "Nothing to review"):
        with page.expect_navigation():
            page.keyboard.press("a")
        expect(page.get_by_role("main")).to_contain_text(left)
    assert call("GET /api/tracked-items/1").json()["price"]["amount"] == "15"

    page.get_by_role("link", name="Corrections").click()
    page.get_by_role("button", name="Undo").first.click()
    expect(page.locator(".badge")).to_have_text("Undone")
    assert call("GET /api/tracked-items/1").json()["price"] is None


@pytest.mark.usefixtures("in_doubt")
def test_a_reading_that_a_later_check_replaced_is_not_accepted_unseen(publish, call, find):
    publish(DOUBTFUL)
    seen = {"checked_at": find("reading-reviews")["best_reading"]["checked_at"]}
    publish(DOUBTFUL.replace("$15", "$18"))
    refusal = call("POST /api/tracked-items/1/reading/accept", params=seen)
    assert (refusal.status_code, "read again" in refusal.json()["detail"]) == (400, True)


def test_offers_are_fixed_ignored_and_joined_and_each_is_undone(page, publish, call, find):
    def plans(team):
        prices = {"Solo": "$10/month", "Team": f"${team}/month", "Crew": "$50/month"}
        return pricing_page(*(card(name, price) for name, price in prices.items()))

    def listed():
        offers = call("GET /api/tracked-items/1/offers").json()["items"]
        return [(offer["name"], offer["per_seat"]) for offer in offers]

    def opened(name):
        page.locator("#offers summary").filter(has_text=name).click()
        return page.locator("#offers details[open]")

    publish(plans(20))
    publish(plans(24))
    as_read, rise = listed(), find("changes")["id"]
    page.goto("/items/1/correct")
    form = opened("Solo")
    form.get_by_label("Name").fill("Single")
    form.get_by_label("Per seat").check()
    form.get_by_label("Amount").fill("ten")
    form.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("'ten' is not clear as an amount")
    form.get_by_label("Amount").fill("10")
    form.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_be_visible()
    opened("Team").get_by_role("button", name="Ignore").click()
    expect(page.locator("#offers summary")).to_have_count(2)
    assert listed() == [("Single", True), ("Crew", False)]
    assert call(f"GET /changes/{rise}").status_code == 410
    form = opened("Crew")
    form.get_by_label("The same offer as").select_option(index=1)
    form.get_by_role("button", name="Join").click()
    expect(page.locator("#offers summary")).to_have_count(1)

    made = call("GET /api/corrections?item=1").json()["items"]
    assert [each["kind"] for each in made] == ["join", "ignore", "fix"]
    for each in made:
        assert call(f"POST /api/corrections/{each['id']}/undo").json()["undone_at"]
    assert (listed(), find("changes")["id"]) == (as_read, rise)


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        ("$49", "49"),
        ("49,90 €", "49.90"),
        ("1,299.00", "1299"),
        ("1.299,50", "1299.5"),
        ("1 299", "1299"),
        ("0.015", "0.015"),
    ],
)
def test_an_amount_is_read_as_people_type_it(typed, amount):
    assert OfferForm(amount=typed, kind="plan").offer_fields().amount == Decimal(amount)


@pytest.mark.parametrize("typed", ["1,299", "-5", "49 or 59", "1e9", "NaN", "$"])
def test_an_unclear_amount_is_refused(typed):
    with pytest.raises(InputError, match="not clear as an amount"):
        OfferForm(amount=typed, kind="plan").offer_fields()
