"""When a check uses the browser. Each rendering asks for /rendered, which the tests count."""

import json
from datetime import timedelta

import pytest

from pipeline_defs.upkeep.retention import prune_tables
from pipeline_defs_tests.chromium import require_chromium
from testkit.stand_ins.scripted_plans import plans_page

SHELL = """<html><title>Kettle</title><div id="root"></div><script>
fetch('/price').then(reply => reply.text()).then(price => root.innerHTML =
    `<h1>Kettle</h1><p class="price">${price}</p><button>Add to cart</button>`)</script>"""
MONTHLY = {("Starter", "monthly", "10"), ("Business", "monthly", "30")}
BOTH = MONTHLY | {("Starter", "annually", "8"), ("Business", "annually", "24")}


@pytest.fixture
def app(shop):
    shop.track()
    shop.site.page("/p/kettle", SHELL, etag='"shell"')
    shop.site.page("/price", "€24.00")
    return shop


@pytest.fixture
def firm(shop):
    shop.track("/pricing", "pricing")
    publish(shop)
    return shop


def publish(firm, script="", **options):
    firm.site.page("/pricing", plans_page(script=f"fetch('/rendered');{script}", **options))


def rates(firm):
    query = "SELECT name, billed, latest_amount::text FROM offers WHERE withdrawn_at IS NULL"
    return {(name, billed or "monthly", amount) for name, billed, amount in firm.sql(query)}


def remove_browser(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: None)


def test_a_rendered_price_is_stored_and_no_304_prolongs_it(app):
    require_chromium()
    app.check()
    assert app.standing == [("Kettle", "24.00", "EUR")]
    assert app.sql("SELECT etag, last_modified FROM check_states") == [(None, None)]


def test_without_a_browser_the_outcome_says_how_to_get_one(app, monkeypatch):
    remove_browser(monkeypatch)
    app.check()
    assert (app.item.outcome, app.rounds) == ("needs_js", [("completed", 1, 0, 1)])
    assert "Install Chrome, Chromium or Edge" in app.item.reason


def test_without_a_sandbox_one_side_is_stored_and_the_item_says_why(firm, monkeypatch):
    require_chromium()
    monkeypatch.setattr("os.geteuid", lambda: 0)
    firm.configure(browser_sandbox=True)
    firm.check()
    assert (firm.item.outcome, rates(firm), firm.site.hits("/rendered")) == ("priced", MONTHLY, 0)
    assert "The reading is incomplete. The browser has no sandbox" in firm.item.reason


def test_both_rates_are_stored_and_an_unchanged_page_is_rendered_weekly(firm):
    require_chromium()
    firm.check()
    assert (rates(firm), firm.item.reason) == (BOTH, None)
    publish(firm, top="<div class=banner>Meet us in Lisbon</div>")
    firm.next_day()
    assert (firm.site.hits("/rendered"), len(firm.amounts)) == (1, 8)
    firm.db.clock.advance(timedelta(days=5))
    firm.next_day()
    assert (firm.site.hits("/rendered"), firm.changes) == (2, [])
    assert prune_tables(firm.db)["page_renderings"] == 0
    firm.db.clock.advance(timedelta(days=8))
    assert prune_tables(firm.db)["page_renderings"] == 1


def test_amounts_that_only_markup_holds_give_way_to_those_that_a_script_shows(firm):
    require_chromium()
    offers = [
        {"@type": "Offer", "name": name, "price": amount, "priceCurrency": "EUR"}
        for name, amount in (("Starter", 15), ("Business", 45))
    ]
    markup = json.dumps({"@type": "Product", "name": "Boards", "offers": offers})
    top = f"<script type='application/ld+json'>{markup}</script>"
    publish(firm, "show('monthly')", control="", opening=("", ""), top=top)
    firm.check()
    assert rates(firm) == MONTHLY


def test_a_new_price_in_fetched_data_is_seen_under_an_unchanged_page(firm):
    require_chromium()
    publish(firm, "fetch('/rates').then(it => it.json()).then(it => rates = it)", rates="null")
    firm.site.page("/rates", '{"monthly": [10, 30], "annually": [8, 24], "at": 1786959000}')
    firm.check()
    firm.site.page("/rates", '{"monthly": [10, 30], "annually": [8, 24], "at": 1787045400}')
    firm.next_day()
    assert (firm.site.hits("/rendered"), firm.site.hits("/rates")) == (1, 2)
    firm.site.page("/rates", '{"monthly": [10, 30], "annually": [9, 24]}')
    firm.next_day()
    assert firm.changes == [("price_up", "8", "9")]


def test_rates_that_only_the_browser_saw_outlast_its_failures(firm, monkeypatch):
    require_chromium()
    firm.check()
    publish(firm, "document.body.textContent = 'Error'", top="<script src=/new.js></script>")
    firm.next_day()
    assert "The reading is incomplete." in firm.item.reason
    remove_browser(monkeypatch)
    publish(firm, opening=(11, 30))
    firm.next_day()
    firm.next_day()
    assert firm.changes == [("price_up", "10", "11")]
    assert {rate for rate in rates(firm) if rate[1] == "annually"} == BOTH - MONTHLY
