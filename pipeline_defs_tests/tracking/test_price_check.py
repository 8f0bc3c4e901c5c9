from datetime import timedelta
from decimal import Decimal

import pytest

from testkit.stand_ins.sites import Reply, html_page, product_page

PATH = "/p/kettle"


def sent_etag(shop):
    return shop.site.requests[-1].headers.get("if-none-match")


def test_a_first_sighting_is_a_baseline_with_its_evidence(kettle, clock):
    [snapshot] = kettle.sql("SELECT * FROM price_snapshots")
    assert (snapshot.amount, snapshot.currency) == (Decimal("20.00"), "USD")
    assert (snapshot.method, snapshot.checked_at) == ("json_ld", clock())
    assert "20.00" in snapshot.evidence
    item = kettle.item
    assert (item.outcome, item.title, item.last_priced_at) == ("priced", "Kettle", clock())
    assert kettle.changes == []


def test_a_currency_that_follows_the_visitor_is_no_price_move(kettle):
    kettle.sell("18.00", "EUR")
    kettle.next_day()
    assert kettle.standing == [("Kettle", "18.00", "EUR")]
    kettle.sell("20.00", "USD")
    kettle.next_day()
    assert kettle.standing == [("Kettle", "20.00", "USD")]
    changes = kettle.sql("SELECT kind, old_currency, currency FROM price_changes ORDER BY id")
    assert changes == [("currency_changed", "USD", "EUR"), ("currency_changed", "EUR", "USD")]
    assert kettle.column("SELECT currency FROM offers ORDER BY id") == ["USD", "EUR"]


def test_another_spelling_of_an_amount_is_no_change(kettle):
    kettle.sell("20.0")
    kettle.next_day()
    assert len(kettle.amounts) == 2
    assert kettle.changes == []


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Reply(500), "failed"),
        (Reply(403), "blocked"),
        (Reply(404), "gone"),
        (Reply(body=html_page("Kettle", "<p>Ask in one of our shops.</p>")), "no_price"),
    ],
)
def test_a_bad_day_between_two_good_ones_is_no_change(kettle, reply, outcome):
    priced_at = kettle.item.last_priced_at
    kettle.site.serve(PATH, reply)
    kettle.next_day()
    assert (kettle.item.outcome, kettle.item.last_priced_at) == (outcome, priced_at)
    assert kettle.item.reason
    assert kettle.standing == [("Kettle", "20.00", "USD")]
    kettle.sell("20.00")
    kettle.next_day()
    assert (kettle.item.outcome, kettle.item.reason) == ("priced", None)
    assert kettle.amounts == ["20.00", "20.00"]
    assert kettle.changes == []


def test_the_previous_price_is_the_latest_one(kettle):
    for amount in ("22.00", "25.00", "24.00"):
        kettle.sell(amount)
        kettle.next_day()
    assert kettle.changes == [
        ("price_up", "20.00", "22.00"),
        ("price_up", "22.00", "25.00"),
        ("price_down", "25.00", "24.00"),
    ]


def test_checks_go_on_by_themselves_after_failures_and_downtime(kettle, clock):
    kettle.site.serve(PATH, Reply(500))
    kettle.next_day()
    kettle.sell("21.00")
    clock.advance(timedelta(days=5))
    kettle.check()
    assert kettle.amounts == ["20.00", "21.00"]
    assert kettle.rounds == [("completed", 1, 1, 0), ("completed", 1, 0, 1), ("completed", 1, 1, 0)]


def test_a_transient_failure_is_tried_again(kettle):
    kettle.site.serve(PATH, Reply(502), Reply(body=product_page("Kettle", "21.00")))
    assert kettle.next_day() == {"retried": 1, "priced": 1}


def test_robots_txt_is_obeyed(shop):
    shop.track()
    shop.site.robots("User-agent: *\nDisallow: /p/")
    shop.check()
    assert (shop.item.outcome, shop.site.hits(PATH)) == ("disallowed", 0)


def test_a_large_move_counts_once_a_second_check_confirms_it(kettle):
    kettle.sell("9.00")
    kettle.next_day()
    assert kettle.site.hits(PATH) == 3
    assert kettle.amounts == ["20.00", "9.00"]
    assert kettle.changes == [("price_down", "20.00", "9.00")]
    assert kettle.rounds[-1] == ("completed", 1, 1, 0)


def test_a_move_of_exactly_half_needs_no_second_check(kettle):
    kettle.sell("30.00")
    kettle.next_day()
    assert (kettle.site.hits(PATH), kettle.changes) == (2, [("price_up", "20.00", "30.00")])


def test_a_jump_that_flips_back_leaves_no_trace(kettle):
    replies = [Reply(body=product_page("Kettle", amount)) for amount in ("200.00", "20.00")]
    for _ in range(2):
        kettle.site.serve(PATH, *replies)
        kettle.next_day()
    assert kettle.amounts == ["20.00"] * 3
    assert kettle.changes == []


def test_a_page_that_differs_at_every_request_is_asked_only_twice(kettle):
    kettle.site.serve(PATH, *(Reply(body=product_page("Kettle", n * 100)) for n in range(1, 9)))
    kettle.next_day()
    assert (kettle.site.hits(PATH), kettle.amounts) == (3, ["20.00"])
    assert "second check" in kettle.item.reason


def test_when_the_second_check_fails_the_next_days_confirms(kettle):
    kettle.site.serve(PATH, Reply(body=product_page("Kettle", "90.00")), Reply(403))
    kettle.next_day()
    assert kettle.changes == []
    kettle.sell("90.00")
    kettle.next_day()
    assert kettle.changes == [("price_up", "20.00", "90.00")]


def test_a_second_check_is_not_answered_by_a_304(kettle):
    kettle.sell("90.00", etag='"v2"')
    kettle.next_day()
    assert (sent_etag(kettle), kettle.amounts) == (None, ["20.00", "90.00"])


def test_variants_come_and_go_and_keep_their_identity(shop):
    shop.track()
    shop.sell_variants(("S", "10.00"), ("M", "12.00"), ("L", "14.00"))
    shop.check()
    shop.sell_variants(("L", "14.00"), ("XL", "12.00"), ("S", "10.00"))
    shop.next_day()
    assert shop.changes == [("offer_added", None, "12.00"), ("offer_withdrawn", "12.00", None)]
    current = "SELECT sku FROM offers WHERE withdrawn_at IS NULL ORDER BY position"
    assert shop.column(current) == ["L", "XL", "S"]
    shop.sell_variants(("L", "14.00"), ("XL", "12.00"), ("S", "10.00"), ("M", "13.00"))
    shop.next_day()
    assert shop.changes[2:] == [("offer_added", None, "13.00")]
    assert len(shop.sql("SELECT id FROM offers")) == 4


def test_stock_changes_are_found_across_a_day_that_does_not_tell(shop):
    shop.track()
    for stock in (["InStock"], [], ["OutOfStock"], ["OutOfStock"], ["PreOrder"], ["InStock"]):
        shop.sell_variants(("S", "10.00", *stock))
        shop.next_day()
    assert [kind for kind, *_ in shop.changes] == ["out_of_stock", "back_in_stock"]


def test_a_sku_that_comes_and_goes_and_a_new_name_keep_one_offer(kettle):
    for name, sku in [("Kettle", "K1"), ("Kettle", None), ("Water boiler", None), ("Jug", "K1")]:
        kettle.sell("20.00", name=name, sku=sku)
        kettle.next_day()
    assert kettle.sql("SELECT name, sku FROM offers") == [("Jug", "K1")]
    assert (len(kettle.amounts), kettle.changes) == (5, [])


def test_gone_on_two_different_days_withdraws_the_offers_once(kettle):
    kettle.site.remove(PATH)
    kettle.next_day()
    kettle.check(check_all=True)
    assert (kettle.changes, kettle.item.days_without_price) == ([], 1)
    kettle.next_day()
    kettle.next_day()
    assert kettle.changes == [("offer_withdrawn", "20.00", None)]
    assert (kettle.standing, kettle.item.days_without_price) == ([], 3)
    kettle.sell("21.00")
    kettle.next_day()
    assert kettle.changes[1:] == [("offer_added", None, "21.00")]
    assert kettle.item.days_without_price == 0


@pytest.mark.parametrize(
    ("target", "name", "reason"),
    [
        ("/", "Toaster", "home page"),
        ("/en-us/", "Toaster", "home page"),
        ("/p/2", "Kettle 2", "another"),
    ],
)
def test_a_redirect_to_something_else_is_gone(kettle, target, name, reason):
    kettle.site.redirect(PATH, target)
    kettle.sell("24.00", name=name, path=target)
    kettle.next_day()
    assert (kettle.item.outcome, kettle.item.title) == ("gone", "Kettle")
    assert reason in kettle.item.reason
    assert (kettle.amounts, kettle.changes) == (["20.00"], [])


def test_a_product_that_moved_keeps_its_history(kettle):
    kettle.site.redirect(PATH, "/shop/kettle")
    kettle.sell("24.00", path="/shop/kettle")
    kettle.next_day()
    kettle.sell("24.00", name="Jug", path="/shop/kettle")
    kettle.next_day()
    assert kettle.changes == [("price_up", "20.00", "24.00")]
    assert kettle.standing == [("Jug", "24.00", "USD")]


def test_last_modified_is_sent_back(shop):
    shop.track()
    date = "Mon, 17 Aug 2026 06:00:00 GMT"
    shop.site.page(PATH, product_page("Kettle", "20.00"), headers={"Last-Modified": date})
    shop.check()
    shop.next_day()
    assert shop.site.requests[-1].headers["if-modified-since"] == date


def test_no_304_is_asked_for_after_a_reading_without_a_price(kettle):
    kettle.site.page(PATH, html_page("Kettle", "<p>Ask in our shops.</p>"), etag='"v2"')
    kettle.next_day()
    kettle.next_day()
    assert (sent_etag(kettle), kettle.item.outcome) == (None, "no_price")
    assert kettle.amounts == ["20.00"]


def test_a_304_from_where_the_page_now_redirects_is_not_believed(kettle):
    kettle.sell("20.00", etag='"1"')
    kettle.next_day()
    kettle.site.redirect(PATH, "/")
    kettle.site.page("/", html_page("Welcome", "<p>To our shop.</p>"), etag='"1"')
    kettle.next_day()
    assert (kettle.item.outcome, len(kettle.amounts)) == ("gone", 2)


def test_hostile_text_is_stored_as_text(shop):
    shop.track()
    shop.sell("20.00", name="K'); DROP TABLE offers;-- \\u0000 \x00 :rows", sku="é" * 3000)
    assert shop.check() == {"priced": 1}
    assert "DROP TABLE offers" in shop.standing[0].name


def test_a_page_with_money_is_not_said_to_show_no_price(shop):
    shop.track("/about")
    shop.site.page("/about", html_page("About us", "<p>Our staff gave $4,000 to a school.</p>"))
    shop.check()
    assert (shop.item.outcome, shop.item.reason[:22]) == ("no_price", "The page shows amounts")
