import pytest

from pipeline_defs.catalog.discovery.stages import USUAL_PATHS, enqueue_due
from testkit.stand_ins.sites import Reply, html_page, urlset


def test_robots_txt_names_the_sitemaps_in_their_own_case_and_may_name_itself(catalog):
    site = catalog.site()
    site.robots(f"Sitemap: {site.url('/robots.txt')}\nSitemap: {site.url('/A.xml')}\nsitemap: /b")
    site.sitemap("/p/1", at="/A.xml")
    site.sitemap("/p/2", at="/b")
    catalog.read()
    assert site.paths[:4] == ["/robots.txt", "/A.xml", "/b", "/"]
    assert catalog.pages() == {"/p/1", "/p/2"}
    assert catalog.ending() == ("listed", True, None)


def test_the_usual_paths_are_tried_past_soft_404s_and_the_find_is_remembered(catalog):
    site = catalog.site()
    site.fallback = Reply(200, html_page("Welcome"))
    site.redirect("/sitemap.xml", "/")
    site.sitemap("/p/1", at="/xmlsitemap.php")
    catalog.read()
    assert catalog.rows("SELECT url, kind FROM sitemaps") == [
        (site.url("/xmlsitemap.php"), "urlset")
    ]
    site.requests.clear()
    catalog.pass_days()
    catalog.read()
    assert site.paths == ["/robots.txt", "/xmlsitemap.php"]
    assert catalog.pages() == {"/", "/p/1"}


def test_the_usual_paths_are_tried_when_the_named_sitemap_is_missing(catalog):
    site = catalog.site()
    site.robots("Sitemap: /sitemap.xml")
    site.sitemap("/p/1", at="/sitemap_index.xml")
    catalog.read()
    assert site.paths[:4] == ["/robots.txt", "/sitemap.xml", "/sitemap_index.xml", "/"]
    assert catalog.pages() == {"/p/1"}


def test_a_transient_failure_is_retried(catalog):
    site = catalog.site()
    site.serve("/sitemap.xml", Reply(500), Reply(200, urlset([site.url("/p/1")])))
    catalog.read()
    assert (catalog.pages(), catalog.ending().complete) == ({"/p/1"}, True)


@pytest.mark.parametrize(
    ("arrange", "outcome", "words", "most_requests"),
    [
        (lambda site: None, "no_sitemap", "No sitemap", len(USUAL_PATHS) + 6),
        (lambda site: site.redirect("/sitemap.xml", site.page("/x", html_page("Hi"))),
         "no_sitemap", "No sitemap", len(USUAL_PATHS) + 7),
        (lambda site: site.sitemap("http://other.example/p/1"), "no_sitemap", "of its own", 7),
        (lambda site: setattr(site, "fallback", Reply(403)), "blocked", "403", 4),
        (lambda site: setattr(site, "fallback", Reply(200, "<title>Just a moment...</title>")),
         "blocked", "challenge", 4),
        (lambda site: site.robots("User-agent: *\nDisallow: /"), "disallowed", "forbids", 1),
        (lambda site: site.robots("", status=503), "unreachable", "503", 3),
        (lambda site: site.close(), "unreachable", "no connection", 0),
    ],
)  # fmt: skip
def test_the_ways_of_having_no_pages_are_told_apart(
    catalog, arrange, outcome, words, most_requests
):
    site = catalog.site()
    arrange(site)
    catalog.read()
    assert catalog.ending().outcome == outcome
    assert words in catalog.ending().reason
    assert len(site.requests) <= most_requests
    assert catalog.pages() == set()


def test_a_site_is_due_again_after_a_day_and_only_once(catalog, settings):
    catalog.site().sitemap("/p/1")
    catalog.read()
    assert enqueue_due(catalog.db, settings) == 0
    catalog.pass_days()
    assert [enqueue_due(catalog.db, settings) for _ in range(2)] == [1, 0]


def test_a_site_that_was_down_is_read_within_hours_and_a_retired_one_never(catalog, settings):
    site = catalog.site()
    site.robots("", status=503)
    site.sitemap("/p/1")
    catalog.read()
    site.robots("")
    catalog.pass_days(0.2)
    catalog.read()
    assert catalog.pages() == {"/p/1"}
    catalog.execute("UPDATE domains SET status = 'retired'")
    catalog.pass_days()
    assert enqueue_due(catalog.db, settings) == 0
