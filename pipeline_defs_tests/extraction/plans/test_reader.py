"""Which pages, and which parts of them, are taken for plans."""

import gzip
import json
import re
from decimal import Decimal

import pytest

from benchmarks.plans_scaling import SHAPES, read_every_way
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import PageOutcome
from pipeline_defs.extraction.plans import reader
from pipeline_defs.extraction.plans.reader import read_plans
from pipeline_defs.extraction.reader import read_page

PRICING = "https://acme.example/pricing"


def read(html, url="https://acme.example/"):
    return read_plans(parse_page(html, url))


def boxes(template, *entries):
    return "<div>" + "".join(template.format(*entry) for entry in entries) + "</div>"


CARD = "<div><h3>{}</h3><p>{}</p><a href='/go'>Get started</a></div>"
TILE = "<div><a href='/p'><img src='p.jpg'></a><h3><a href='/p'>{}</a></h3><p>{}</p></div>"
OWN = "<h2>Pricing</h2>" + boxes(CARD, ("Basic", "$5/mo"), ("Pro", "$9/mo"))
RIVALS = boxes(CARD, ("Globex", "$30/mo"), ("Initech Pro", "$40/mo"))
NOT_PLANS = {
    "listing": "<h1>Low prices</h1>" + boxes(TILE, ("Kettle Pro", "$40"), ("Toaster Plus", "$25")),
    "flats to let": "<h1>Flats</h1>" + boxes(TILE, ("Elm St", "$900/mo"), ("Oak St", "$950/mo")),
    "related": "<h2>Related packages</h2>" + boxes(CARD, ("Kettle", "$40"), ("Toaster", "$25")),
    "cart buttons": "<h2>Best prices</h2>"
    + boxes("<div><h3>{}</h3>{}<button>Add to cart</button></div>", ("Pan", "$4"), ("Pot", "$5")),
    "calculator": f"<h2>Calculate your savings</h2>{RIVALS}",
    "competitors": f"<h2>Acme vs the competition</h2>{RIVALS}",
    "round-up": f"<title>7 best CRMs</title><h2>Pricing</h2>{RIVALS}",
    "blog post": f'<script type="application/ld+json">{{"@type":"BlogPosting"}}</script>{OWN}',
    "logos of competitors": "<h2>Pricing</h2><table><tr><th><th><img src=a><th>Globex"
    "<tr><td>Monthly cost<td>$15/mo<td>$30/mo</table>",
    "questions": "<h2>FAQ</h2><h3>What do extras cost?</h3><p>$6/mo</p><h3>Refunds</h3><p>$10</p>",
    "screenshot": "<h2>Track your costs in real time</h2>"
    + boxes("<div><span>{}</span><span>{}</span></div>", ("Rent", "$900"), ("Lunch", "$12")),
    "testimonial": "<blockquote><h3>Pro</h3><p>$900 per month</p></blockquote>",
    "figures": "<h2>Cut costs</h2>" + boxes(CARD, ("Raised", "$40M"), ("Processed", "$2 billion")),
    "menu": "<nav>" + boxes(CARD, ("Basic", "$5/mo"), ("Pro", "$9/mo")) + "</nav>",
    "past prices": "<h2>Price history</h2><ul><li>March: $40</li><li>April: $38</li></ul>",
    "donations": "<h2>Donate</h2>" + boxes(CARD, ("Friend", "$5/mo"), ("Patron", "$9/mo")),
    "instalments": "<h1>Sofa</h1><p>$900</p><p>or $75/mo</p><button>Add to cart</button>",
    "salaries": "<h2>Open jobs</h2>"
    + boxes("<div><h3>{}</h3>{}<a>Apply</a></div>", ("Cook", "$20/hour"), ("Chef", "$30/hour")),
    "results": "<h2>How we lowered costs</h2>"
    + boxes(
        "<div><h3>{1}</h3><p>{0}</p></div>", ("Cost per lead", "$12"), ("New sales", "$90,000")
    ),
}


@pytest.mark.parametrize("kind", NOT_PLANS)
def test_other_named_amounts_are_not_plans(kind):
    assert read(NOT_PLANS[kind], "https://acme.example/page") is None


@pytest.mark.parametrize("kind", ["calculator", "competitors", "questions", "testimonial"])
def test_a_pricing_page_gives_only_its_own_plans(kind):
    reading = read(f"<section>{OWN}</section><section>{NOT_PLANS[kind]}</section>", PRICING)
    assert [offer.name for offer in reading.offers] == ["Basic", "Pro"]


def test_a_table_against_competitors_gives_only_the_firms_own_price():
    table = "<table><tr><th><th>Acme<th>Globex<tr><td>Price<td>$5/mo<td>$30/mo</table>"
    assert [(o.name, o.amount) for o in read(f"<h2>Pricing</h2>{table}").offers] == [("Acme", 5)]


def test_a_blog_address_rules_plans_out():
    assert read(OWN, "https://acme.example/blog/globex-pricing") is None


def test_a_product_page_is_not_even_read(monkeypatch):
    monkeypatch.delattr(reader, "price_page")
    assert read(f'<meta property="og:price:amount" content="5">{OWN}') is None
    assert read("<h1>Kettle</h1><p>$40</p><button>Add to cart</button>") is None


def test_a_page_of_quoted_plans_is_quote_only():
    reading = read(boxes(CARD, ("Team", "Contact sales"), ("Enterprise", "Custom")), PRICING)
    assert reading.outcome is PageOutcome.QUOTE_ONLY
    assert [(o.name, o.amount) for o in reading.offers] == [("Team", None), ("Enterprise", None)]


def test_a_pricing_page_in_prose_is_doubtful():
    reading = read("<h1>Pricing</h1><p>Most teams will pay us about $40 a month.</p>", PRICING)
    assert (reading.outcome, reading.offers, reading.doubtful) == (PageOutcome.NO_PRICE, (), True)


def test_a_plan_whose_price_was_not_understood_is_doubtful():
    odd = ("Max", "We would usually ask large teams for about $90")
    reading = read(boxes(CARD, ("Basic", "$5/mo"), odd, ("Pro", "$9/mo")), PRICING)
    assert ([offer.name for offer in reading.offers], reading.doubtful) == (["Basic", "Pro"], True)


def test_a_pricing_page_with_no_money_is_left_to_other_readers():
    assert read("<h1>Pricing</h1><div id='app'></div>", PRICING) is None


def test_zeros_that_a_script_has_yet_to_fill_are_not_prices():
    reading = read(boxes(CARD, ("Basic", "$0/mo"), ("Pro", "$0/mo"), ("Max", "$0/mo")), PRICING)
    assert (reading.outcome, reading.offers) == (PageOutcome.NEEDS_JS, ())


def test_reads_a_lone_plan():
    html = "<h2>One simple price</h2><div><h3>Everything</h3><p>$49/month</p><a>Sign up</a></div>"
    assert [(offer.name, offer.amount) for offer in read(html).offers] == [("Everything", 49)]


def test_a_teaser_is_not_another_plan():
    teaser = "<div><h1>Accounting made easy</h1><a href='#plans'>Plans from $4 per month</a></div>"
    assert [offer.name for offer in read(f"{teaser}<section>{OWN}</section>").offers] == [
        "Basic",
        "Pro",
    ]


@pytest.mark.parametrize("shape", SHAPES)
def test_no_shape_of_page_breaks_a_reader_or_yields_an_amount_that_it_lacks(shape):
    html = SHAPES[shape](12)
    read_every_way(html)
    reading = read(html, PRICING)
    amounts = {offer.amount for offer in reading.offers if offer.amount is not None}
    assert all(f"${amount}" in html for amount in amounts)


def _squashed(name):
    return re.sub(r"\W+", "", name or "").casefold()


def _is_same(plan, offer):
    wanted, found = _squashed(plan["plan"]), _squashed(offer.name)
    return (
        Decimal(plan["amount"]) == offer.amount
        and bool(found)
        and (wanted in found or found in wanted)
        and plan["period"] in (None, offer.period)
        and plan["billed"] in (None, offer.billed)
    )


def test_the_corpus_is_read_with_an_f1_of_at_least_85_percent(corpus):
    right = wrong = missed = 0
    folder = corpus / "plans"
    for label in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
        html = gzip.decompress((folder / f"{label['id']}.html.gz").read_bytes())
        offers = [
            o for o in read_page(parse_page(html, label["url"])).offers if o.amount is not None
        ]
        plans = [plan for plan in label["plans"] if plan["amount"] is not None]
        for plan in sorted(plans, key=lambda plan: bool(plan.get("optional"))):
            match = next((offer for offer in offers if _is_same(plan, offer)), None)
            if match:
                offers.remove(match)
            if not plan.get("optional"):
                right += match is not None
                missed += match is None
        wrong += len(offers)
    assert 2 * right / (2 * right + wrong + missed) >= 0.85
