import json

import pytest

from pipeline_defs.companies.home_page import read_careers_page, read_home_page
from testkit.stand_ins.sites import html_page

HOME = "https://www.acme.example/"


def read(title="Acme", body="", **parts):
    return read_home_page(html_page(title, body, **parts).encode(), HOME)


def test_a_declared_name_and_profiles_are_read_from_json_ld():
    firm = {"@type": "Organization", "name": "Acme Ltd", "sameAs": "//de.linkedin.com/company/Acme"}
    customer = {"@type": "Review", "author": {"@type": "Organization", "name": "Birch"}}
    data = json.dumps({"@graph": [customer, firm, 7, {"@type": "WebSite", "sameAs": [None]}]})
    page = read("Anvils", head=f'<script type="application/ld+json">{data}</script>')
    assert (page.name, page.linkedin_slugs) == ("Acme Ltd", ("acme",))


def test_the_sites_publisher_is_its_firm():
    firm = {"@type": "Organization", "sameAs": ["https://linkedin.com/company/acme"]}
    data = json.dumps({"@type": "WebSite", "publisher": firm})
    page = read(head=f'<script type="application/ld+json">{data}</script>')
    assert page.linkedin_slugs == ("acme",)


def test_a_slogan_is_no_part_of_the_name():
    assert read(head='<meta property="og:site_name" content="Anvils | Acme">').name == "Acme"


def test_share_buttons_people_and_broken_links_identify_no_company():
    links = [
        "https://www.linkedin.com/shareArticle?url=https://www.linkedin.com/company/birch",
        "https://www.facebook.com/sharer/sharer.php?u=x",
        "https://www.linkedin.com/in/someone",
        "https://notlinkedin.com/company/birch",
        "http://[broken",
        "http://[a]@/",
        "http://acme.example:port/",
        "javascript:void(0)",
    ]
    page = read(links=links)
    assert page.social_links == ("https://www.linkedin.com/in/someone",)
    assert page.linkedin_slugs == ()


def test_pricing_links_are_known_by_their_text_or_address():
    body = '<a href="/buy#top"><b>Plans</b> &amp; Pricing</a><a href="/angebot">Preise</a>'
    links = ["/de/tarife.html", "/floor-plans", "/blog/our-new-pricing", "//birch.example/pricing"]
    assert read(body=body, links=links).pricing_links == (
        f"{HOME}de/tarife.html",
        f"{HOME}buy",
        f"{HOME}angebot",
    )


@pytest.mark.parametrize(
    ("head", "platform"),
    [
        ('<link href="/wp-content/plugins/woocommerce/a.css">', "woocommerce"),
        ('<script type="text/x-magento-init">{}</script>', "magento"),
        ('<link href="https://cdn11.bigcommerce.com/s-abc/a.css">', "bigcommerce"),
        ("<script>var prestashop = {};</script>", "prestashop"),
        ("<script>window.salesChannelId = 'a';</script>", "shopware"),
        ('<meta name="generator" content="Wix.com Website Builder">', "wix"),
        ("<script>Static.SQUARESPACE_CONTEXT = {};</script>", "squarespace"),
        ('<meta name="description" content="Apps for Shopify and WooCommerce">', None),
    ],
)
def test_the_platform_is_known_by_its_source_and_not_by_prose(head, platform):
    assert read(head=head).platform == platform


@pytest.mark.parametrize(
    ("title", "body", "is_parked"),
    [
        ("acme.com is for sale", "", True),
        ("acme.de", "<p>Diese Domain steht zum Verkauf!</p>", True),
        ("", '<script>window.location.href="/lander"</script>', True),
        ("Acme", "<p>Every anvil is for sale.</p>", False),
        ("Acme Names", "<p>Buy this domain.</p>" + "<p>Hosting for all of us.</p>" * 80, False),
    ],
)
def test_a_parked_domain_is_distinguished_from_a_site(title, body, is_parked):
    assert read(title, body).is_parked is is_parked


@pytest.mark.parametrize("body", [b"", b"\x00\xff\xfe%PDF", b"<div>" * 5000, b"<frameset>"])
def test_what_is_no_page_says_nothing(body):
    page = read_home_page(body, HOME)
    assert (page.name, page.pricing_links, page.is_parked) == (None, (), False)


def read_careers(body):
    return read_careers_page(f"<body>{body}</body>".encode(), "https://careers.acme.example/")


@pytest.mark.parametrize(
    ("job", "body"),
    [
        ("vp-r-d", "<li>VP R&amp;D</li>"),
        ("anvil-tester", "<a><span>Anvil Tester</span><span>Leeds</span></a>"),
        ("anvil-tester", "<h3><b>Anvil</b> Tester</h3>"),
        ("anvil-tester", "<div hidden><p>Anvil Tester – Leeds (hybrid)</p></div>"),
        ("bäcker-m-w-d", "<h2>Bäcker (w/m/d)</h2>"),
        ("vp-r-d", '<script>window.data = {"jobs": [{"title": "VP R\\u0026D"}]}</script>'),
    ],
)
def test_a_job_is_found_as_pages_write_it(job, body):
    assert read_careers(body).lists(job)


@pytest.mark.parametrize(
    "body",
    [
        "<li>Senior Anvil Tester</li>",
        "<p>Sam Roe, Anvil Tester</p>",
        "<p>You will report to an anvil tester.</p>",
        "",
    ],
)
def test_another_title_or_a_mention_is_no_listing(body):
    assert not read_careers(body).lists("anvil-tester")
    assert not read_careers(body).lists("🚀")


def test_only_the_firms_own_pages_and_its_job_board_are_followed():
    page = read_careers(
        '<a href="https://www.acme.example/all">See all open roles</a><a href="/blog">Blog</a>'
        '<a href="https://www.lever.co/">Our integration</a>'
        '<a href="https://indeed.com/jobs">Jobs</a><a href="https://jobs.lever.co/acme">Apply</a>'
    )
    assert page.career_links == ("https://jobs.lever.co/acme", "https://www.acme.example/all")
