import pytest

from pipeline_defs.catalog import controls
from pipeline_defs.db.tables.catalog import ItemKind, pages
from pipeline_defs.links.tracked_urls import ensure_item
from pipeline_defs.runtime.errors import InputError
from testkit.stand_ins.sites import Reply, product_page

PRODUCTS = ["/products/a", "/products/b", "/products/c"]


def item_for_page(conn, page_id, now):
    """The item of a page that curation may not have chosen."""
    page = conn.execute(pages.select().filter_by(id=page_id)).one()
    return ensure_item(conn, page.domain_id, page.url, ItemKind.PRODUCT, now).id


def decide(catalog, action, path):
    [(page_id,)] = catalog.rows(f"SELECT id FROM pages WHERE url = 'http://shop.example{path}'")
    with catalog.db.begin() as conn:
        action(conn, item_for_page(conn, page_id, catalog.db.now()))
    catalog.run()


@pytest.fixture
def chosen(catalog):
    """The one page chosen of a shop that lists each product under two URLs."""
    catalog.site().sitemap(*PRODUCTS, *(f"{path}?variant=1" for path in PRODUCTS), "/blog/x")
    catalog.configure(max_items_per_site=1)
    catalog.run()
    [path] = catalog.tracked()
    return path


def test_a_pinned_page_stays_over_the_limit_and_without_a_price_until_unpinned(catalog, chosen):
    decide(catalog, controls.pin, "/blog/x")
    catalog.execute("UPDATE tracked_items SET days_without_price = 99 WHERE pinned")
    catalog.pass_days()
    catalog.run()
    assert catalog.tracked() == {chosen, "/blog/x"}
    decide(catalog, controls.unpin, "/blog/x")
    assert catalog.tracked() == {chosen}


def test_an_excluded_page_gives_its_slot_to_another_product_for_good(catalog, chosen):
    decide(catalog, controls.exclude, chosen)
    catalog.pass_days(99)
    catalog.run()
    [other] = catalog.tracked()
    assert other in set(PRODUCTS) - {chosen}
    assert catalog.reasons()[chosen] == "excluded"


def test_a_paused_page_keeps_its_slot_and_is_checked_when_resumed(catalog, chosen):
    catalog.execute("DELETE FROM work_items WHERE stage = 'price_check'")
    decide(catalog, controls.pause, chosen)
    assert catalog.tracked() == set()
    decide(catalog, controls.resume, chosen)
    assert catalog.tracked() == {chosen}
    assert catalog.rows("SELECT key FROM work_items WHERE stage = 'price_check'") == [(1,)]


def test_a_choice_made_while_the_site_is_being_curated_is_not_overwritten(catalog, db):
    def exclude_then_answer(_):
        with db.begin() as conn:
            controls.exclude(conn, item_for_page(conn, 1, db.now()))
        return Reply(200, product_page("Thing", "5.00"))

    site = catalog.site()
    site.sitemap("/products/a", site.serve("/thing", exclude_then_answer))
    catalog.run()
    assert (catalog.tracked(), catalog.reasons()) == ({"/thing"}, {"/products/a": "excluded"})


def test_a_typed_url_finds_the_page_as_the_site_spells_it(catalog, chosen, db):
    tracked = db.transact(controls.track_url, f"www.shop.example{chosen}/", db.now())
    assert (tracked.url, tracked.item_id) == (f"http://shop.example{chosen}", 1)
    assert catalog.rows("SELECT pinned FROM tracked_items") == [(True,)]


def test_an_item_that_does_not_exist_is_named(db):
    with pytest.raises(InputError, match="no tracked item 7"):
        db.transact(controls.pause, 7)
