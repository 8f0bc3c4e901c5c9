"""Price lists that nothing announces, and figures that only look like them."""

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.plans.reader import read_plans

PLAIN = "<h3>{}</h3><p>{}</p>"
CARD = PLAIN + "<a href='/go'>Get started</a>"
TILE = "<a href='/more'><img src='p.jpg'></a>" + PLAIN
WALKS = (("Stroll", "$18"), ("Ramble", "$25"), ("Hike", "$45"))
NAMES = [name for name, _ in WALKS]


def deck(template, *entries):
    return "<div>" + "".join(f"<div>{template.format(*e)}</div>" for e in entries) + "</div>"


def names(html, path="/walks"):
    reading = read_plans(parse_page(html, f"https://acme.example{path}"))
    return [offer.name for offer in reading.offers] if reading else []


MONTHLY = deck(CARD, *((name, f"{price}/mo") for name, price in WALKS))
OFFERED = {
    "no heading": deck(PLAIN, *WALKS),
    "a table of rates": "<table>" + "".join(f"<tr><td>{n}<td>{p}/hour" for n, p in WALKS),
    "lines under services": "<h2>Our services</h2>" + deck("{}: {}", *WALKS),
    "a cart in the menu": "<title>Services</title><a href='/cart'></a>" + deck(PLAIN, *WALKS),
    "linked pictures": "<h2>Our services</h2>" + deck(TILE.replace("<p>", "<p>From "), *WALKS),
    "a slogan about results": f"<h2>Get results without the wait</h2>{MONTHLY}",
    "a teaser above": f"<div><h1>Dog walks</h1><p>From $18/mo</p></div>{MONTHLY}",
    "own plans compared": f"<h2>Basic vs bespoke</h2>{MONTHLY}",
    "a rival's section": f"<title>Acme vs Globex</title><h2>Acme</h2>{MONTHLY}<h2>Globex</h2>"
    + deck(CARD, ("Basic", "$5/mo"), ("Pro", "$9/mo")),
    "with and without": deck(CARD, ("Without Acme", "$900/mo"), ("With Acme", "$30/mo"))
    + f"<h2>Pricing</h2>{MONTHLY}",
}
NOT_OFFERED = {
    "goods": deck(PLAIN + "<p>In stock</p>", *WALKS),
    "a shop": "<a href='/cart'></a>" + deck(PLAIN, *WALKS),
    "case studies": deck(PLAIN + "<p>new revenue</p>", *WALKS),
    "awards": deck(PLAIN, ("Crash", "$950,000"), ("Fall", "$425,000"), ("Bite", "$60,000")),
    "a benchmark": deck(PLAIN, *WALKS, ("National average", "$40")),
    "a round-up": deck(PLAIN + "<a href='/out'>Visit site</a>", *WALKS),
    "a directory": "<h2>Our services</h2>"
    + deck(TILE.replace("<p>", "<p>From ") + "<p>12 reviews</p>", *WALKS),
    "a cost guide": "<h2>What does it cost?</h2>" + deck("{}: {} - $90", *WALKS),
    "fees that are waived": deck(CARD, ("Cards", "$0"), ("Bills", "$0"), ("Travel", "$0")),
    "a screenshot": deck("<p>{}</p><p>{}/month</p>", *WALKS),
    "outcomes": "<h2>Graduate outcomes</h2>" + deck(PLAIN, *WALKS),
}


@pytest.mark.parametrize("kind", OFFERED)
def test_reads_a_firms_own_price_list(kind):
    assert names(OFFERED[kind]) == NAMES


@pytest.mark.parametrize("kind", NOT_OFFERED)
def test_gives_no_offer_for_a_lookalike(kind):
    assert names(NOT_OFFERED[kind]) == []


def test_an_unannounced_list_gives_way_to_a_set_of_tiers():
    tiers = deck(CARD, ("Basic", "$5/mo"), ("Pro", "$9/mo"))
    html = f"<h2>On the go</h2>{deck(PLAIN, *WALKS)}<h2>Pricing</h2>{tiers}"
    assert names(html) == ["Basic", "Pro"]


@pytest.mark.parametrize(("path", "read"), [("/", NAMES), ("/services/walks", NAMES), ("/top", [])])
def test_a_firms_own_page_may_be_titled_like_an_article(path, read):
    assert names(f"<title>Best dog walks in 2026</title>{MONTHLY}", path) == read
