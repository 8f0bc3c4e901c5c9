from datetime import timedelta

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.page_kinds import is_holding_page
from pipeline_defs.reporting.prices import latest_prices
from testkit.stand_ins.sites import Reply, html_page

PATHS = ("/p/kettle", "/p/jug")
MAINTENANCE = html_page("Acme", "<p>We are down for scheduled maintenance.</p>")
GATE = html_page("Acme", '<form><input type="password"><button>Enter</button></form>')


def open_shop(shop):
    shop.site.page("/", html_page("Welcome", "<p>To our shop.</p>"))
    for path in PATHS:
        shop.sell("20.00", name=path[3:], path=path)


def close_shop(shop, reply):
    for path in ("/", *PATHS):
        shop.site.serve(path, reply)


def current(shop):
    return len(shop.db.transact(lambda conn: conn.execute(latest_prices()).all()))


@pytest.fixture
def store(shop):
    for path in PATHS:
        shop.track(path)
    open_shop(shop)
    shop.site.page("/closed", MAINTENANCE)
    shop.site.page("/password", html_page("Acme", "<p>Sign up for our news.</p>"))
    shop.check()
    return shop


@pytest.mark.parametrize(
    ("reply", "days"),
    [
        (Reply(404), 3),
        (Reply(302, headers={"Location": "/closed"}), 3),
        (Reply(302, headers={"Location": "/password"}), 3),
        (Reply(body=GATE), 8),
        (Reply(401), 2),
    ],
    ids=["404", "maintenance", "password-address", "password-form", "401"],
)
def test_a_site_that_is_down_is_one_outage_and_loses_nothing(store, clock, reply, days):
    close_shop(store, reply)
    for _ in range(days):
        assert store.next_day()["failed"] == 2
    assert "The whole site is down" in store.item.reason
    assert (store.item.days_without_price, current(store)) == (0, 2)
    open_shop(store)
    assert store.next_day() == {"priced": 2}
    assert (store.changes, len(store.amounts)) == ([], 4)
    outages = store.sql("SELECT started_at, ended_at FROM site_outages")
    assert outages == [(clock() - timedelta(days=days), clock())]


def test_after_30_days_its_prices_are_not_current_and_checks_go_on(store, clock):
    close_shop(store, Reply(404))
    store.next_day()
    clock.advance(timedelta(days=28))
    store.next_day()
    assert current(store) == 2
    store.next_day()
    assert (current(store), store.sql("SELECT * FROM check_retries")) == (0, [])
    open_shop(store)
    store.next_day()
    assert (current(store), store.changes) == (2, [])


@pytest.mark.parametrize("alive", ["/", "/p/jug"])
def test_a_page_is_gone_if_the_home_page_or_another_page_answers(store, alive):
    for path in {"/", *PATHS} - {alive}:
        store.site.remove(path)
    store.next_day()
    store.next_day()
    assert (store.item.outcome, store.changes[0][0]) == ("gone", "offer_withdrawn")
    assert store.sql("SELECT * FROM site_outages") == []


def test_only_a_settled_outage_goes_without_quick_retries(store):
    close_shop(store, Reply(500))
    assert store.next_day() == store.check(check_all=True) == {"retried": 8, "failed": 2}
    assert store.next_day() == {"failed": 2}


def test_the_home_page_is_asked_once_for_all_failing_pages_and_never_for_healthy_ones(store):
    assert store.site.hits("/") == 0
    close_shop(store, Reply(404))
    store.next_day()
    assert store.site.hits("/") == 1


@pytest.mark.parametrize(
    ("title", "body", "is_holding"),
    [
        ("Opening soon – Acme", "", True),
        ("Acme", "<p>Wegen Wartungsarbeiten geschlossen.</p>", True),
        ("Acme", "<p>This store is currently unavailable.</p>", True),
        ("Welcome to nginx!", "", True),
        ("Garden maintenance | Acme", "<p>We do lawn maintenance.</p>", False),
        ("Acme", "<p>Our new range is coming soon.</p>", False),
        ("Acme", '<input type="email"><input type="password">', False),
        ("Acme", "<p>Files can be password protected.</p>" + "<p>More words.</p>" * 100, False),
    ],
)
def test_holding_pages_are_told_from_ordinary_ones(title, body, is_holding):
    document = parse_page(html_page(title, body), "https://acme.example/")
    assert is_holding_page(document) is is_holding
