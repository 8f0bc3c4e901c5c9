import gzip
import itertools
import secrets
import threading

import pytest

from pipeline_defs.catalog.discovery import crawl, reads, sitemap_files, stages
from pipeline_defs.catalog.discovery.stages import import_sitemaps
from pipeline_defs.clients.web.response import MIB
from testkit.stand_ins.sites import Reply, html_page, sitemap_index, urlset

ROW_VERSIONS = "SELECT url, xmin::text, xmax::text, ctid::text FROM pages ORDER BY url"


@pytest.fixture
def site(catalog):
    site = catalog.site()
    site.index("/a.xml", "/b.xml")
    site.sitemap("/p/1", "/p/2", at="/a.xml")
    site.sitemap("/p/3", at="/b.xml")
    return site


def test_files_are_known_by_their_content_and_not_their_name_or_label(catalog, site):
    def body(path):
        return urlset([site.url(path)]).encode()

    site.index(
        site.page("/plain.xml.gz", body("/p/1")),
        site.page("/twice.gz", gzip.compress(gzip.compress(body("/p/2"))),
                  headers={"Content-Encoding": "gzip"}),
        site.page("/labelled", body("/p/3"), content_type="text/html"),
        site.page("/products.xml?from=1&to=9", body("/p/4")),
        site.page("/lines.gz", gzip.compress(site.url("/p/5").encode())),
    )  # fmt: skip
    catalog.read()
    assert catalog.pages() == {f"/p/{n}" for n in range(1, 6)}
    assert catalog.ending() == ("listed", True, None)


def test_only_the_sites_own_urls_are_kept_as_text_wherever_the_sitemap_is(catalog, site):
    odd = ["/a\\N'; --", "/日本", "/%s"]
    foreign = ["http://shop.example.net/x", "http://shop.example:81/x", "http://x.shop.example/x"]
    bad = ["http://[x/", "http://u:p@shop.example/x", "/" + "日" * 999, "/nul\0byte"]
    cdn = catalog.internet.site("cdn.example")
    urls = map(site.url, [*odd, *foreign, *bad, "https://WWW.shop.example:443/b", "/c#x", "/c"])
    site.index(cdn.page("/s.xml", urlset(urls)))
    catalog.read()
    assert catalog.pages() == {*odd, "/b", "/c"}


def test_loops_and_second_routes_fetch_nothing_twice(catalog, site):
    site.index("/sitemap.xml", "/alias.xml", "/nested.xml", "/a.xml", "/b.xml", "/up.xml")
    site.index("/sitemap.xml", "/b.xml", at="/nested.xml")
    site.redirect("/alias.xml", "/a.xml")
    site.redirect("/up.xml", "/nested.xml")
    catalog.read()
    assert [site.hits(path) for path in ("/sitemap.xml", "/a.xml", "/b.xml")] == [1, 1, 1]
    assert (catalog.pages(), catalog.ending().complete) == ({"/p/1", "/p/2", "/p/3"}, True)


def test_indexes_without_end_stop_at_the_depth_limit(catalog, site):
    site.index("/a.xml", "/deep")
    site.fallback = lambda request: Reply(200, sitemap_index([site.url(f"{request.path}/x")]))
    catalog.read()
    assert sum(path.startswith("/deep") for path in site.paths) == reads.MAX_DEPTH
    assert catalog.ending() == ("listed", False, "Its sitemap indexes nest more than 4 deep.")


def test_past_the_file_limit_products_are_read_first(catalog, site, monkeypatch):
    monkeypatch.setattr(reads, "MAX_FILES", 2)
    site.index("/a.xml", site.sitemap("/kettle", at="/product-sitemap.xml"))
    catalog.read()
    assert catalog.pages() == {"/kettle"}
    assert "more than 2 sitemap files" in catalog.ending().reason


def test_a_site_keeps_no_more_urls_than_the_limit_however_they_rotate(catalog, site, monkeypatch):
    monkeypatch.setattr(sitemap_files, "MAX_URLS", 2)
    monkeypatch.setattr(stages, "MAX_URLS", 2)
    for day in range(2):
        site.sitemap(*(f"/p/{day}-{n}" for n in range(3)), at="/a.xml")
        catalog.read()
        catalog.pass_days()
        assert catalog.pages() == {"/p/0-0", "/p/0-1"}
        assert catalog.ending().reason == sitemap_files.TOO_MANY_URLS
    assert site.hits("/b.xml") == 0


@pytest.mark.parametrize("body", [itertools.repeat(bytes(MIB)), gzip.compress(bytes(MIB)) * 999],
                         ids=["endless", "bomb"])  # fmt: skip
def test_a_file_over_the_size_limit_is_refused_and_the_others_are_read(catalog, site, body):
    site.page("/a.xml", body)
    catalog.read()
    assert (catalog.pages(), catalog.ending().complete) == ({"/p/3"}, False)
    assert "50 MiB" in catalog.ending().reason


def test_an_unchanged_site_rewrites_no_page_whatever_its_dates_and_order(catalog, site):
    site.sitemap("/p/3", at="/b.xml", etag='"b"')
    site.index("/a.xml", "/b.xml", etag='"index"')
    catalog.run()
    before = catalog.rows(ROW_VERSIONS)
    shuffled = urlset(map(site.url, ["/p/2", "/p/1"]))
    site.page("/a.xml", shuffled.replace("</loc>", "</loc><lastmod>2026-08-18</lastmod>"))
    catalog.pass_days()
    catalog.run()
    assert catalog.rows(ROW_VERSIONS) == before
    assert [r.headers.get("if-none-match") for r in site.requests if r.path == "/b.xml"] == [
        None,
        '"b"',
    ]


def test_urls_that_come_go_move_and_return_are_recorded(catalog, site, clock):
    catalog.read()
    first_day = clock()
    site.sitemap("/p/4", at="/a.xml")
    site.index("/a.xml", site.sitemap("/p/2", at="/c.xml"))
    catalog.pass_days()
    catalog.read()
    assert catalog.rows("SELECT first_seen_at, gone_at FROM pages ORDER BY url") == [
        (first_day, clock()),
        (first_day, None),
        (first_day, clock()),
        (clock(), None),
    ]
    site.index("/a.xml", "/b.xml")
    catalog.pass_days()
    catalog.read()
    assert catalog.pages() == {"/p/3", "/p/4"}


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/b.xml", Reply(500)),
        ("/b.xml", Reply(404)),
        ("/b.xml", Reply(200, "<urlset><url><loc>http://shop.example/p/")),
        ("/b.xml", Reply(200, html_page("Back soon"))),
        ("/sitemap.xml", Reply(403)),
        ("/sitemap.xml", Reply(404)),
        ("/robots.txt", Reply(500)),
    ],
)
def test_a_partial_or_failed_read_removes_nothing(catalog, site, path, reply):
    site.robots("")
    catalog.read()
    site.sitemap("/p/1", at="/a.xml")
    site.serve(path, reply)
    catalog.pass_days()
    catalog.read()
    assert (catalog.gone(), catalog.ending().complete) == (set(), False)

    site.robots("")
    site.index("/a.xml", site.sitemap("/p/3", at="/b.xml"))
    catalog.pass_days()
    catalog.read()
    assert catalog.gone() == {"/p/2"}


@pytest.mark.parametrize("reply", [Reply(403), Reply(200, html_page("Back soon"))])
def test_a_sitemap_is_still_read_when_robots_txt_fails_to_name_it(catalog, reply):
    site = catalog.site()
    site.page("/", html_page("Home"))
    site.robots(f"Sitemap: {site.sitemap('/p/1', at='/unusual.xml')}")
    catalog.read()
    site.serve("/robots.txt", reply)
    site.sitemap("/p/1", "/p/2", at="/unusual.xml")
    catalog.pass_days()
    catalog.read()
    assert (catalog.pages(), catalog.gone()) == ({"/", "/p/1", "/p/2"}, set())


def test_a_home_page_that_redirects_to_an_overlong_url_still_gives_its_links(catalog):
    site = catalog.site()
    site.redirect("/", f"/welcome?session={secrets.token_urlsafe(3000)}")
    site.page("/welcome", html_page("Home", links=[site.url("/products/a"), "/products/b"]))
    catalog.read()
    assert catalog.pages() == {"/products/a", "/products/b"}


def test_a_file_that_is_missing_for_a_week_is_taken_as_deleted(catalog, site):
    catalog.read()
    site.remove("/b.xml")
    for days, gone in ((1, set()), (7, {"/p/3"})):
        catalog.pass_days(days)
        catalog.read()
        assert catalog.gone() == gone


def test_a_site_that_goes_down_midway_is_not_asked_for_every_file(catalog, site):
    site.index("/a.xml", *(f"/more/{n}" for n in range(50)))
    site.fallback = Reply(403)
    catalog.read()
    assert sum(path.startswith("/more") for path in site.paths) == reads.MAX_FAILED_FILES
    assert catalog.ending()[:2] == ("listed", False)


def test_a_waiting_import_lets_others_finish_and_goes_on_where_it_stopped(catalog, site):
    pause = Reply(429, headers={"Retry-After": "600"})
    site.serve("/b.xml", pause, Reply(200, urlset([site.url("/p/3")])))
    catalog.site("other.example").sitemap("/other")
    catalog.read()
    assert catalog.pages() == {"/p/1", "/p/2", "/other"}
    waiting = "SELECT attempts FROM work_items WHERE due_at > now() + interval '9 minutes'"
    assert catalog.rows(waiting) == [(0,)]

    catalog.execute("UPDATE work_items SET due_at = now()")
    catalog.execute("UPDATE site_paces SET held_until = NULL")
    catalog.run(import_sitemaps)
    assert "/p/3" in catalog.pages()
    assert site.paths[:6] == ["/robots.txt", "/sitemap.xml", "/a.xml", "/b.xml", "/b.xml", "/"]


def test_child_sitemaps_are_fetched_within_the_sites_rate_limit(catalog, site):
    site.robots("User-agent: *\nCrawl-delay: 0.2")
    catalog.read()
    assert site.requests[-1].at - site.requests[0].at >= 0.55


def test_with_no_sitemap_the_home_pages_links_are_followed_two_levels_deep(catalog, monkeypatch):
    monkeypatch.setattr(crawl, "MAX_PAGES_OPENED", 2)
    site = catalog.site()
    links = ["/cart", "/a", "/bb", "collections/all#top", "mailto:a@b.c", "http://other.example/"]
    site.page("/", html_page("Home", links=links))
    site.page("/collections/all", html_page("All", links=["../products/kettle"]))
    site.page("/products/kettle", html_page("Kettle", links=["/too-deep"]))
    catalog.read()
    assert catalog.pages() == {"/", "/cart", "/a", "/bb", "/collections/all", "/products/kettle"}
    assert (site.hits("/collections/all"), site.hits("/products/kettle")) == (1, 0)
    assert catalog.ending()[:2] == ("no_sitemap", True)


def test_a_file_that_takes_long_to_read_keeps_no_other_site_waiting(catalog, site, monkeypatch):
    other, other_is_done = catalog.site("other.example"), threading.Event()
    parse_sitemap = sitemap_files.parse_sitemap

    def slow_on_one_file(data, url):
        if url == site.url("/a.xml"):
            reading.set()
            assert other_is_done.wait(20)
        elif url == other.url("/2.xml"):
            other_is_done.set()
        return parse_sitemap(data, url)

    reading = threading.Event()
    other.index(other.serve("/1.xml", lambda _: reading.wait(20) and Reply(404)), "/2.xml")
    other.sitemap("/other", at="/2.xml")
    monkeypatch.setattr(sitemap_files, "parse_sitemap", slow_on_one_file)
    catalog.read()
    assert (catalog.pages(), site.hits("/a.xml")) == ({"/p/1", "/p/2", "/p/3", "/other"}, 1)
