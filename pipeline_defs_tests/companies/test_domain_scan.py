from datetime import timedelta

import pytest

from pipeline_defs.catalog.controls import track_url
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from testkit.stand_ins.sites import Reply, html_page


def test_the_home_page_is_recorded_and_the_sitemap_search_queued(world):
    site = world.net.site("acme.example")
    site.redirect("/", "/en/")
    head = '<meta name="description" content="Anvils."><script src="/cdn/shop/t.js"></script>'
    links = ["/en/pricing", "https://x.com/acme"]
    site.page("/en/", html_page("Anvils that last | Acme", links=links, head=head))
    link = world.link(website="https://acme.example/plans")
    world.run()
    domain = world.domain("acme.example")
    assert (domain.status, domain.url) == ("ok", "http://acme.example/en/")
    assert (domain.name, domain.description) == ("Acme", "Anvils.")
    assert (domain.language, domain.platform) == ("en", "shopify")
    assert domain.social_links == ["https://x.com/acme"]
    assert domain.pricing_links == ["http://acme.example/en/pricing", "http://acme.example/plans"]
    assert world.company(link).name == "Acme"
    assert world.queued(Stage.DOMAIN_SITEMAP) == [domain.id]
    assert world.run() == {}


def test_a_site_that_answers_only_with_www_is_found(world):
    world.site("www.acme.example")
    world.link("Acme", "https://acme.example")
    world.run()
    assert world.domain("acme.example").url == "http://www.acme.example/"


def test_a_site_in_a_folder_is_read_there(world):
    site = world.net.site()
    world.link("Acme", site.page("/shop/", html_page("Acme Shop")))
    world.run()
    [domain] = world.rows(domains)
    assert (domain.url, domain.name) == (site.url("/shop/"), "Acme Shop")


def test_two_sites_that_redirect_to_one_are_one_company(world):
    world.site("acme.example")
    for name in ("old.example", "older.example"):
        world.net.site(name).redirect("/", "http://acme.example/")
    links = [world.link("Acme", "http://old.example"), world.link("Acme", "http://older.example")]
    links.append(world.link("Acme"))
    world.resolve()
    world.read_domains()
    links.append(world.link("Acme Holdings", "http://old.example"))
    world.run()
    assert {world.website(link) for link in links} == {("acme.example", "given")}
    assert len(world.rows(companies, companies.c.state == "active")) == 1
    target = world.domain("acme.example")
    assert world.domain("old.example").redirects_to_id == target.id
    assert world.queued(Stage.DOMAIN_SITEMAP) == [target.id]


def test_sites_that_redirect_to_each_other_leave_one_standing(world):
    one, two = world.net.site("one.example"), world.net.site("two.example")
    one.redirect("/", two.page("/home", html_page("Two")))
    two.redirect("/", one.page("/home", html_page("One")))
    links = [world.link("One", one.url()), world.link("Two", two.url())]
    world.run()
    assert sorted(row.status for row in world.rows(domains)) == ["ok", "redirected"]
    assert world.domain(world.company(links[0]).site).status == "ok"


@pytest.mark.parametrize(
    ("target", "title", "reason"),
    [("sedo.com", "Welcome", "parked"), ("facebook.com", "Acme", "not its own site")],
)
def test_a_redirect_to_nobodys_site_merges_nothing(world, target, title, reason):
    world.site(target, title)
    for name in ("acme", "birch"):
        world.net.site(f"{name}.example").redirect("/", f"http://{target}/")
        world.link(name, f"http://{name}.example")
    world.run()
    assert len(world.rows(companies)) == 2
    assert world.domain("acme.example").status == "unreachable"
    assert reason in world.domain("acme.example").reason
    assert world.queued(Stage.DOMAIN_SITEMAP) == []


def test_a_later_redirect_does_not_separate_a_site_from_its_history(world, clock):
    site = world.site("acme.example")
    link = world.link("Acme", site.url())
    world.run()
    item = {"url": site.url("/p"), "kind": "product", "created_at": clock()}
    with world.db.begin() as conn:
        conn.execute(tracked_items.insert().values(domain_id=world.company(link).domain_id, **item))
    site.redirect("/", world.site("status.example").url())
    clock.advance(timedelta(days=7))
    world.run()
    assert world.website(link) == ("acme.example", "given")
    assert "status.example" in world.domain("acme.example").reason


@pytest.mark.parametrize(
    ("path", "reply", "status"),
    [
        ("/", Reply(403), "blocked"),
        ("/", Reply(404), "ok"),
        ("/", Reply(500), "unreachable"),
        ("/robots.txt", Reply(body="User-agent: *\nDisallow: /$"), "disallowed"),
    ],
)
def test_an_unreadable_home_page_may_still_have_sitemaps(world, path, reply, status):
    site = world.site("acme.example")
    site.serve(path, reply)
    world.link("Acme", site.url())
    world.run()
    domain = world.domain("acme.example")
    assert domain.status == status
    assert "acme.example" in domain.reason
    assert world.queued(Stage.DOMAIN_SITEMAP) == [domain.id]


def test_a_dead_site_is_tried_again_daily(world, clock):
    world.link("Acme", "http://acme.example")
    assert world.run()["unreachable"] == 1
    assert "cannot be found" in world.domain("acme.example").reason
    assert world.queued(Stage.DOMAIN_SITEMAP) == []
    world.site("acme.example")
    clock.advance(timedelta(hours=6))
    assert world.run() == {}
    clock.advance(timedelta(hours=18))
    assert world.run() == {"ok": 1}
    assert world.domain("acme.example").reason is None


def test_a_site_tracked_directly_gets_a_company_from_its_home_page(world, clock):
    site = world.site("acme.example", "Home - Acme")
    world.db.transact(track_url, site.url(), clock())
    world.run()
    [company] = world.rows(companies)
    assert (company.name, company.website_status) == ("Acme", "chosen")
    link = world.link(hint="acme-inc")
    world.run()
    assert world.company(link).id == company.id


def test_tracking_one_page_does_not_take_on_its_whole_site(world, clock):
    site = world.site("acme.example")
    world.db.transact(track_url, site.url("/products/anvil"), clock())
    assert world.run() == {}
    link = world.link("Acme", site.url())
    world.run()
    assert world.company(link).name == "Acme"
    assert world.queued(Stage.DOMAIN_SITEMAP) == [world.domain("acme.example").id]
