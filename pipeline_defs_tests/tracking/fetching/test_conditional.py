from testkit.stand_ins.sites import html_page

PLANS = "".join(
    f"<section><h2>{name}</h2><p>${amount} per month</p><a href='/join'>Sign up</a></section>"
    for name, amount in (("Basic", 10), ("Pro", 20), ("Business", 40))
)


def sell_all(shop, amount, count=10):
    for n in range(count):
        shop.sell(amount, path=f"/p/{n}", etag='"v1"')


def stocked(shop, count=10):
    for n in range(count):
        shop.track(f"/p/{n}")
    sell_all(shop, "20.00", count)
    shop.check()
    return shop


def asked_next_day(shop):
    """The paths that were asked for conditionally, and those asked for whole."""
    shop.site.requests.clear()
    shop.next_day()
    requests = shop.site.requests
    conditional = [each.path for each in requests if "if-none-match" in each.headers]
    return conditional, [each.path for each in requests if "if-none-match" not in each.headers]


def test_an_honest_shops_304s_are_checks_and_its_pages_rotate_through_the_sample(shop, clock):
    stocked(shop)
    (conditional, first), (_, second) = asked_next_day(shop), asked_next_day(shop)
    assert (len(conditional), len(first), len({*first, *second})) == (10, 3, 6)
    assert (shop.amounts, shop.item.last_priced_at) == (["20.00"] * 30, clock())
    assert shop.sql("SELECT * FROM stale_caches") == []


def test_a_shop_whose_304s_lie_is_found_that_day_and_believed_no_more(shop):
    sell_all(stocked(shop), "22.00")
    shop.next_day()
    assert shop.changes == [("price_up", "20.00", "22.00")] * 10
    conditional, whole = asked_next_day(shop)
    assert (conditional, len(whole)) == ([], 10)


def test_a_page_that_no_sample_reaches_is_read_whole_after_a_week(shop, monkeypatch):
    monkeypatch.setattr("pipeline_defs.tracking.fetching.conditional._SAMPLE_SIZE", 0)
    sell_all(stocked(shop, 1), "22.00", 1)
    for _ in range(7):
        shop.next_day()
    assert shop.amounts[-2:] == ["20.00", "22.00"]
    assert shop.column("SELECT url FROM stale_caches") == [shop.item.url]


def test_a_pricing_page_is_always_read_whole(shop):
    shop.track("/pricing", "pricing")
    shop.site.page("/pricing", html_page("Pricing", PLANS), etag='"v1"')
    assert shop.check() == {"priced": 1}
    assert asked_next_day(shop) == ([], ["/pricing"])
