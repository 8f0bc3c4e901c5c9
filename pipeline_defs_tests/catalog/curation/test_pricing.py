"""Invented companies that keep their prices in each of the usual places."""

import pytest

from pipeline_defs.catalog.controls import track_url
from pipeline_defs.catalog.discovery import stages
from pipeline_defs.catalog.site import Website
from pipeline_defs_tests.chromium import require_chromium
from testkit.stand_ins.sites import Reply, html_page

PROSE = "<p>Words and more words.</p>" * 40
PLANS = "".join(
    f'<div class="plan"><h3>{name}</h3><p class="price">${amount}/month</p>'
    "<ul><li>Projects</li><li>Support</li></ul><button>Get started</button></div>"
    for name, amount in (("Starter", 9), ("Pro", 29), ("Business", 79))
)


def plans(title="Acme"):
    return html_page(title, f"<section><h2>Pricing</h2>{PLANS}</section>")


def menu(links, body=PROSE):
    anchors = "".join(f'<a href="{url}">{label}</a>' for label, url in links.items())
    return html_page("Acme", f"<nav>{anchors}</nav>{body}")


def pricing_urls(catalog):
    active = "SELECT url FROM tracked_items WHERE state = 'active' AND kind = 'pricing'"
    return {url for (url,) in catalog.rows(active)}


@pytest.fixture
def site(catalog):
    site = catalog.site("acme.example", language="en")
    site.page("/", menu({}))
    site.sitemap("/")
    return site


@pytest.mark.parametrize(
    ("label", "path"),
    [
        ("料金プラン", "/x7"),
        ("Τιμές", "/about/x7"),
        ("What it costs", "/docs/x7"),
        ("Hosting", "/x7"),
    ],
)
def test_a_page_that_the_sitemap_omits_is_found_by_its_link(catalog, site, label, path):
    site.page("/", menu({"Story": site.page("/story", menu({})), label: site.page(path, plans())}))
    catalog.run()
    assert catalog.tracked() == {path}


def test_the_usual_paths_are_tried_past_a_dead_link_and_soft_404s(catalog, site):
    home = menu({"Pricing": site.page("/old", "", status=404)})
    site.fallback = Reply(200, home)
    site.page("/", home)
    site.page("/prices", plans())
    catalog.run()
    assert catalog.tracked() == {"/prices"}
    assert "/pricing" not in catalog.pages()


def test_a_meta_refresh_leads_to_the_home_page(catalog, site):
    site.page("/", '<meta http-equiv="Refresh" content="0; url=en/">')
    site.page("/en/", menu({"Pricing": site.page("/en/x7", plans())}))
    catalog.run()
    assert catalog.tracked() == {"/en/x7"}


def test_a_menu_that_scripts_draw_is_followed(catalog, site):
    require_chromium()
    draw = "document.querySelector('nav').innerHTML = '<a href=/x' + '7>Pricing</a>'"
    site.page("/", menu({}, f"{PROSE}<script>{draw}</script>"))
    site.page("/x7", plans())
    catalog.run()
    assert catalog.tracked() == {"/x7"}


def test_the_same_path_on_two_subdomains_is_two_pages_and_other_companies_are_left(catalog, site):
    hosts = ("cloud.acme.example", "other.example", "notacme.example")
    cloud, *others = (catalog.internet.site(host).page("/pricing", plans()) for host in hosts)
    own = site.page("/pricing", plans())
    site.page("/", menu(dict(zip("abcd", [*others, own, cloud], strict=True))))
    catalog.run()
    assert pricing_urls(catalog) == {own, cloud}


def test_the_docs_menu_is_searched_but_not_a_customers_subdomain(catalog, site):
    docs, customer = (catalog.internet.site(f"{name}.acme.example") for name in ("docs", "bob"))
    billing = docs.page("/billing", plans())
    site.page("/", menu({"Bob": customer.url(), "Docs": docs.page("/", menu({"Plans": billing}))}))
    catalog.run()
    assert (pricing_urls(catalog), customer.paths) == ({billing}, [])


@pytest.mark.parametrize(
    ("host", "is_own"), [("docs.acme.com", True), ("bob.acme.com", False), ("docs.co.uk", False)]
)
def test_only_a_section_of_a_companys_site_counts_its_parent_as_its_own(host, is_own):
    parent = f"https://{host.partition('.')[2]}/pricing"
    assert bool(Website(1, host, f"https://{host}/").company_urls([parent])) is is_own


def test_beside_a_pricing_page_no_translation_copy_comparison_or_brochure_is_tracked(catalog, site):
    site.fallback = Reply(200, plans())
    site.page("/", menu({"Pricing": "/pricing", "Plans": "/#plans", "Rival": "/rival"}, PLANS))
    site.page("/products/crm", menu({}))
    site.redirect("/plans", "/pricing")
    others = ["/de/preise", "/plans", "/products/crm", *(f"/for/team-{n}" for n in range(200))]
    site.sitemap("/", "/pricing/", "/products/crm/pricing", "/rival", *others)
    catalog.run()
    assert catalog.tracked() == {"/pricing/", "/products/crm/pricing"}
    assert [catalog.reasons()[path] for path in others[:3]] == [
        "other_locale",
        "alias",
        "no_products_of_this_shape",
    ]
    assert len(site.requests) <= 15


def test_plans_on_the_home_page_of_a_site_with_no_sitemap_are_tracked(catalog, monkeypatch):
    monkeypatch.setattr(stages, "USUAL_PATHS", ())
    home = catalog.site().page("/", plans())
    catalog.run()
    assert pricing_urls(catalog) == {home}


def test_of_pages_that_nothing_links_to_a_service_is_tracked_and_no_cost_guide(catalog, site):
    guide = site.page("/guide", plans("How much does hosting cost?"))
    site.sitemap("/", guide, site.page("/hosting", plans()))
    catalog.run()
    assert catalog.tracked() == {"/hosting"}


def test_a_pricing_page_with_no_price_is_kept_and_the_pages_under_it_are_searched(catalog, site):
    site.page("/", menu({"Plans": "/plans"}))
    site.page("/plans", menu({"Gold": site.page("/plans/gold", plans())}))
    catalog.run()
    assert catalog.tracked() == {"/plans", "/plans/gold"}


def test_a_page_whose_money_cannot_be_read_is_tracked(catalog, site):
    text = f"<p>Last year we saved a client $4,000, and asked $300 of it.</p>{PROSE}"
    site.page("/", menu({"Work": site.page("/work", html_page("Our fees", text))}))
    catalog.run()
    assert pricing_urls(catalog) == {site.url("/work")}


def test_a_pinned_pricing_page_ends_the_search(catalog, site):
    site.page("/", plans())
    catalog.db.transact(track_url, site.page("/pricing", plans()), catalog.db.now())
    catalog.run()
    assert catalog.tracked() == {"/pricing"}


def test_links_are_followed_weekly_and_outlast_a_failing_home_page(catalog, site):
    site.page("/", menu({"Pricing": site.page("/x7", plans())}))
    catalog.run()
    site.page("/", "", status=403)
    for days, hits in ((1, 1), (7, 2), (4, 3)):
        catalog.pass_days(days)
        catalog.run()
        assert (site.hits("/"), catalog.tracked(), catalog.gone()) == (hits, {"/x7"}, set())
    assert catalog.ending() == ("listed", True, None)
