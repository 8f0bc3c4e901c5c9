"""A shop's addresses change, while its sitemap is read and its pages are chosen every day."""

from datetime import timedelta

import pytest

from pipeline_defs.catalog.controls import track_url
from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.config.stages import Stage
from pipeline_defs.work.queue import enqueue
from testkit.stand_ins.sites import Reply, html_page

OLD, NEW, JUG = "/products/kettle", "/products/steel-kettle", "/products/jug"


def whole_day(shop):
    shop.db.clock.advance(timedelta(days=1))
    shop.db.transact(enqueue, Stage.DOMAIN_SITEMAP, shop.domain_id)
    for stage in (discover_sitemaps, import_sitemaps, curate_pages):
        stage(shop.worker, shop.web())
    shop.check()


def items(shop):
    rows = shop.sql("SELECT url, state FROM tracked_items")
    return {url.removeprefix(shop.site.origin): state for url, state in rows}


@pytest.fixture
def store(shop):
    shop.sell("20.00", sku="K1", path=OLD)
    shop.sell("9.00", name="Jug", sku="J1", path=JUG)
    shop.site.sitemap(OLD, JUG)
    whole_day(shop)
    return shop


def move_kettle(shop, status=301):
    shop.site.redirect(OLD, NEW, status)
    shop.sell("22.00", name="Steel kettle", sku="K1", path=NEW)


@pytest.mark.parametrize("listed", [NEW, OLD])
def test_a_product_that_moves_is_one_item_with_one_history(store, listed):
    move_kettle(store)
    store.site.sitemap(listed, JUG)
    for _ in range(5):
        whole_day(store)
    assert items(store) == {NEW: "active", JUG: "active"}
    assert store.changes == [("price_up", "20.00", "22.00")]
    assert (len(store.sql("SELECT id FROM offers")), len(store.amounts)) == (2, 12)
    assert set(store.rounds) == {("completed", 2, 2, 0)}
    again = store.db.transact(track_url, store.site.url(OLD), store.db.now())
    assert again.url == store.site.url(NEW)


def test_a_new_address_that_was_checked_first_gives_way_to_the_older_history(store):
    store.sell("20.00", sku="K1", path=NEW)
    store.site.sitemap(OLD, NEW, JUG)
    whole_day(store)
    [first] = store.column(f"SELECT id FROM tracked_items WHERE url LIKE '%{OLD}'")
    store.site.redirect(OLD, NEW)
    whole_day(store)
    whole_day(store)
    assert items(store) == {NEW: "active", JUG: "active", OLD: "retired"}
    assert store.column(f"SELECT id FROM tracked_items WHERE url LIKE '%{NEW}'") == [first]
    assert store.changes == []


def test_a_temporary_redirect_changes_no_address(store):
    move_kettle(store, 302)
    store.next_day()
    assert (set(items(store)), len(store.changes)) == ({OLD, JUG}, 1)


@pytest.mark.parametrize(
    ("target", "reason"),
    [("/collections/kitchen", "a list of"), ("/products", "a list of"), (JUG, "another tracked")],
)
def test_a_product_that_redirects_to_its_category_or_another_product_is_gone(store, target, reason):
    for path in ("/collections/kitchen", "/products"):
        store.site.page(path, html_page("Kitchen", "<p>All for your kitchen.</p>"))
    store.site.redirect(OLD, target)
    assert [store.next_day()["gone"] for _ in range(2)] == [1, 1]
    assert reason in store.column("SELECT reason FROM tracked_items WHERE outcome = 'gone'")[0]
    assert store.changes == [("offer_withdrawn", "20.00", None)]
    assert store.standing == [("Jug", "9.00", "USD")]


def test_a_new_item_that_redirects_to_a_tracked_product_is_not_stored_twice(store):
    store.site.redirect("/products/pitcher", JUG)
    store.track("/products/pitcher")
    assert (store.check(), len(store.standing)) == ({"gone": 1}, 2)


def test_a_product_that_the_sitemap_omits_stays_until_its_own_page_goes(store):
    store.configure(max_items_per_site=2)
    store.sell("5.00", name="Cup", path="/products/cup")
    store.site.sitemap(JUG, "/products/cup")
    for _ in range(7):
        whole_day(store)
    assert items(store) == {OLD: "active", JUG: "active"}
    store.site.remove(OLD)
    for _ in range(4):
        whole_day(store)
    assert items(store) == {OLD: "retired", JUG: "active", "/products/cup": "active"}


def test_an_outage_retires_nothing(store):
    for path in ("/", "/sitemap.xml", OLD, JUG):
        store.site.serve(path, Reply(404))
    for _ in range(3):
        whole_day(store)
        store.db.clock.advance(timedelta(days=7))
    assert (items(store), store.changes) == ({OLD: "active", JUG: "active"}, [])


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("/p/1", "/p/1/?utm_source=mail&gclid=7#top", True),
        ("/p/1?utm_source=old", "/p/1", True),
        ("/view?id=1", "/view?UTM_Medium=x&id=1", True),
        ("/view?id=1", "/view?id=2&utm_medium=x", False),
    ],
)
def test_tracking_parameters_make_no_second_item(shop, first, second, is_same):
    item_id = shop.track(first)
    again = shop.db.transact(track_url, shop.site.url(second), shop.db.now())
    assert (again.item_id == item_id) is is_same
    assert is_same or again.url == shop.site.url("/view?id=2")
