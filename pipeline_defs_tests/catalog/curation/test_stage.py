import gzip
import json
import zlib

import pytest

from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery import stages
from pipeline_defs.clients.web.client import WebClient
from testkit.stand_ins.sites import Reply, html_page, product_page

PRODUCTS = [f"/products/thing-{n}" for n in range(30)]
PROSE = "<p>Words and more words.</p>" * 40


def serve_products(site, paths):
    for path in paths:
        site.page(path, product_page("Thing", "5.00"))
    return paths


def test_a_small_site_with_arbitrary_urls_and_no_home_page_has_every_product_tracked(catalog):
    site = catalog.site()
    paths = serve_products(site, ["/x-0580.html", "/p/1", "/a-name", "/b/c/d", "/view?id=3"])
    site.sitemap(*paths, site.page("/story", html_page("Story", PROSE)), "/missing", "/")
    catalog.run()
    assert catalog.tracked() == set(paths)
    assert catalog.reasons() == {"/story": "no_offer", "/missing": "gone", "/": "home_page"}
    checks = "SELECT lane FROM work_items WHERE stage = 'price_check'"
    assert catalog.rows(checks) == [("shop.example",)] * 5


def test_every_priced_page_of_the_corpus_is_tracked(catalog, corpus):
    site, priced = catalog.site(), set()
    folder = corpus / "products-recent"
    labels = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
    for label in labels:
        path = f"/{label['id']}.html"
        site.page(path, gzip.decompress((folder / f"{label['id']}.html.gz").read_bytes()))
        priced |= {path} if label["prices"] else set()
    site.sitemap(*(f"/{label['id']}.html" for label in labels))
    catalog.run()
    assert len(priced) == 40
    assert priced <= catalog.tracked()


def test_a_shape_of_products_alone_is_known_from_a_sample(catalog):
    site = catalog.site()
    site.sitemap(*serve_products(site, [f"/thing-{n}.html" for n in range(60)]))
    catalog.run()
    assert len(catalog.tracked()) == 60
    assert sum(path.startswith("/thing") for path in site.paths) <= 10


def test_a_page_whose_canonical_link_names_a_listed_page_is_an_alias(catalog):
    site = catalog.site()
    site.page("/copy", product_page("Thing", "5.00", head='<link rel="canonical" href="/thing">'))
    site.sitemap("/copy", *serve_products(site, ["/thing"]))
    catalog.run()
    assert (catalog.tracked(), catalog.reasons()) == ({"/thing"}, {"/copy": "alias"})


def test_the_choice_is_stable_as_the_shop_grows_but_a_pricing_page_comes_first(catalog):
    site = catalog.site()
    catalog.configure(max_items_per_site=5)
    site.sitemap(*PRODUCTS[:8])
    catalog.run()
    first = catalog.tracked()
    site.sitemap(*reversed(PRODUCTS))
    catalog.pass_days()
    catalog.run()
    assert catalog.tracked() == first
    assert set(catalog.reasons().values()) == {"over_limit"}
    site.sitemap(*PRODUCTS, site.page("/pricing", html_page("Pricing")))
    catalog.pass_days()
    catalog.run()
    assert (catalog.tracked() - first, len(catalog.tracked())) == ({"/pricing"}, 5)


def test_a_page_that_keeps_showing_no_price_gives_up_its_slot_for_a_while(catalog):
    site = catalog.site()
    catalog.configure(max_items_per_site=1)
    site.sitemap(*PRODUCTS[:2])
    catalog.run()
    [first] = catalog.tracked()
    for days, keeps_it in ((2, True), (3, False)):
        catalog.execute("UPDATE tracked_items SET days_without_price = :days", days=days)
        catalog.pass_days()
        catalog.run()
        assert (catalog.tracked() == {first}) is keeps_it
    assert (len(catalog.tracked()), catalog.reasons()) == (1, {first: "kept_showing_no_price"})
    catalog.configure(max_items_per_site=2)
    for days, count in ((1, 1), (30, 2)):
        catalog.pass_days(days)
        catalog.run()
        assert len(catalog.tracked()) == count


def test_a_page_that_leaves_the_sitemap_is_checked_for_three_more_days(catalog):
    site = catalog.site()
    site.sitemap(*PRODUCTS[:2])
    catalog.run()
    site.sitemap(PRODUCTS[0])
    for days, count in ((1, 2), (3, 1)):
        catalog.pass_days(days)
        catalog.run()
        assert catalog.tracked() == set(PRODUCTS[:count])


@pytest.mark.parametrize("listed", [[], ["http://staging.example/products/thing-0"]])
def test_a_sitemap_that_lists_nothing_of_the_site_for_days_retires_no_item(catalog, listed):
    site = catalog.site()
    site.page("/", html_page("Home"))
    site.sitemap(*PRODUCTS[:2])
    catalog.run()
    site.sitemap(*listed)
    for days in (1, 3):
        catalog.pass_days(days)
        catalog.run()
    assert catalog.tracked() == set(PRODUCTS[:2])


def test_with_no_sitemap_an_item_outlasts_its_link_and_follows_a_move(catalog, monkeypatch):
    monkeypatch.setattr(stages, "USUAL_PATHS", ())
    site = catalog.site()
    site.page("/", html_page("Home", links=[*PRODUCTS[:2], "/about"]))
    catalog.run()
    site.page("/", html_page("Home", links=[f"{PRODUCTS[1]}/"]))
    for days in (1, 3):
        catalog.pass_days(days)
        catalog.run()
    assert catalog.tracked() == {PRODUCTS[0], f"{PRODUCTS[1]}/"}
    assert catalog.gone() == {"/about", PRODUCTS[1]}

    catalog.execute("UPDATE tracked_items SET days_without_price = 3, outcome = 'gone'")
    for _ in range(2):
        catalog.pass_days()
        catalog.run()
    assert PRODUCTS[0] in catalog.gone() - catalog.tracked()


def test_items_keep_their_history_when_the_site_moves_to_www(catalog):
    site = catalog.site()
    site.sitemap("/products/a")
    catalog.run()
    site.sitemap("http://www.shop.example/products/a/")
    catalog.pass_days()
    catalog.run()
    assert catalog.rows("SELECT id, url, state FROM tracked_items") == [
        (1, "http://www.shop.example/products/a/", "active")
    ]


def test_disallowed_pages_take_no_slot_from_allowed_ones_and_are_never_asked_for(catalog):
    site = catalog.site()
    catalog.configure(max_items_per_site=2)
    site.robots("User-agent: *\nDisallow: /products/thing\nDisallow: /secret")
    site.sitemap(*PRODUCTS, "/products/a", "/products/b", "/secret")
    catalog.run()
    assert catalog.tracked() == {"/products/a", "/products/b"}
    assert not [path for path in site.paths if path.startswith(("/products", "/secret"))]


def test_a_disallowed_page_takes_no_spare_slot_beside_its_alias(catalog):
    site = catalog.site()
    site.robots("User-agent: *\nDisallow: /products/a$\nDisallow: /products/b")
    site.sitemap("/products/a", "/products/a/", "/products/b", "/products/b?variant=1")
    catalog.run()
    assert catalog.tracked() == {"/products/a/", "/products/b"}


def test_a_site_whose_only_pages_are_disallowed_says_so(catalog):
    site = catalog.site()
    site.robots("User-agent: *\nDisallow: /secret")
    site.sitemap("/secret-1", "/secret-2")
    catalog.run()
    assert (catalog.tracked(), catalog.ending().outcome) == (set(), "disallowed")


def test_a_rate_limit_while_sampling_loses_no_sample_and_delays_no_pricing_page(catalog):
    site = catalog.site()
    paths = serve_products(site, ["/a", "/b", "/long-name"])
    pause = Reply(429, headers={"Retry-After": "600"})
    site.serve("/a", pause, Reply(200, product_page("A", "1.00")))
    site.sitemap(site.page("/pricing", html_page("Pricing")), *paths)
    catalog.run()
    assert "/pricing" in catalog.tracked()
    catalog.execute("UPDATE work_items SET due_at = now()")
    catalog.execute("UPDATE site_paces SET held_until = NULL")
    catalog.run(curate_pages)
    assert catalog.tracked() == {"/pricing", *paths}
    assert site.hits("/long-name") == 1


def test_a_new_limit_applies_at_the_next_run_and_then_nothing_is_left_to_do(catalog):
    catalog.site().sitemap(*PRODUCTS)
    catalog.run()
    catalog.configure(max_items_per_site=3)
    catalog.run(curate_pages)
    assert len(catalog.tracked()) == 3
    retired = "SELECT DISTINCT retired_reason FROM tracked_items WHERE state = 'retired'"
    assert catalog.rows(retired) == [("over_limit",)]
    assert curate_pages(catalog.worker, WebClient(catalog.worker.settings, catalog.db)) == {}


def test_products_that_are_a_minority_of_their_shape_are_found(catalog):
    site = catalog.site()
    site.fallback = Reply(200, html_page("Post", PROSE))
    names = sorted((f"page-{n}" for n in range(10, 50)), key=lambda n: zlib.crc32(n.encode()))
    products = serve_products(site, [f"/{name}" for name in names[8:16]])  # Past the first samples.
    site.sitemap(*(f"/{name}" for name in names))
    catalog.run()
    assert catalog.tracked() == set(products)


def test_a_days_samples_are_limited_and_the_next_day_goes_on(catalog):
    site = catalog.site()
    catalog.configure(max_items_per_site=10)
    site.fallback = Reply(200, html_page("Post", PROSE))
    site.sitemap(*serve_products(site, ["/the-longest-name"]), *(f"/{n}a" for n in range(10, 50)),
                 *(f"/a{n}" for n in range(85)))  # fmt: skip
    counts = []
    for _ in range(2):
        catalog.run()
        counts.append(catalog.rows("SELECT count(look) FROM pages")[0][0])
        catalog.pass_days()
    assert 0 < counts[0] <= 80 < counts[1]
