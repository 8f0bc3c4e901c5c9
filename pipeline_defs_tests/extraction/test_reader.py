"""Outcomes: when the reader abstains, and when it asks for help."""

import pytest

from pipeline_defs.extraction.offers import PageOutcome
from pipeline_defs_tests.extraction.pages import BUTTON, cards, first, json_ld, page, product, read

PROSE = "<p>We took it up three mountains and boiled a great deal of water in it.</p>" * 25
LISTED = [{"@type": "Product", "name": f"Mug {n}", "offers": {"price": 10 + n}} for n in range(3)]


def titled(title, body, head=""):
    return f"<html><head><title>{title}</title>{head}</head><body>{body}</body></html>"


def kettles(body, head=""):
    return titled("Kettles | Camp Shop", f"<h1>Kettles</h1>{body}", head)


@pytest.mark.parametrize(
    "html",
    [
        kettles(cards("$10", "$11", "$12")),
        kettles('<div class="price-filter">$10 - $500</div>' + cards("$10", "$11", "$12")),
        kettles("<div><h2>Mug</h2><b class=price>$10</b><button>Add to cart</button></div>" * 4),
        kettles(cards("$10", "$11", "$12"), json_ld(LISTED)),
        kettles(cards("$10", "$11"), json_ld({"@type": "ItemList", "itemListElement": LISTED})),
        kettles(
            cards("$10", "$11", "$12"),
            product({"@type": "AggregateOffer", "lowPrice": 10, "highPrice": 12}, name="Kettles"),
        ),
        titled("A kettle on test", f"<h1>A kettle on test</h1><p>It costs $45.</p>{PROSE}"),
        titled(
            "Trail Kettle review",
            f'<h1>Trail Kettle review</h1>{PROSE}<p>$45</p><a href="//b.example">Buy now</a>',
            json_ld({"@type": "NewsArticle"}) + product(45),
        ),
        kettles("".join(f"<p>Mug</p><p class=price>${n}9</p><p>{BUTTON}</p>" for n in (1, 2, 3))),
        titled("Your cart", '<h1>Your cart</h1><p class="price">$12</p><input name="qty">'),
        titled("About us", f"<h1>About us</h1><p>Free shipping over $50</p>{PROSE}"),
        titled("Cook wanted", f"<h1>Cook wanted</h1><p>$48,000</p>{PROSE}"),
    ],
)
def test_listings_and_articles_give_no_price_and_no_doubt(html):
    reading = read(html, "https://shop.example/kettles")
    assert (reading.outcome, reading.offers, reading.doubtful) == (PageOutcome.NO_PRICE, (), False)
    assert reading.reason


@pytest.mark.parametrize(
    ("html", "outcome"),
    [
        (titled("Just a moment...", "<script>go()</script>"), "blocked"),
        (titled("Shop", "<p>Press &amp; Hold to confirm you are a human</p>"), "blocked"),
        (titled("shop", '<script src="https://ct.captcha-delivery.com/c.js"></script>'), "blocked"),
        (titled("Page not found | Shop", f"<h1>Oops</h1>{cards('$10', '$11')}"), "gone"),
        (titled("Shop", f"<h1>Seite nicht gefunden</h1>{cards('10 €')}"), "gone"),
        (titled("404", ""), "gone"),
        (titled("Shop", '<div id="root"></div><script src="/app.js"></script>'), "needs_js"),
        (titled("Shop", "<noscript>Turn scripts on</noscript><script>go()</script>"), "needs_js"),
        (page(f'<p id="price"></p>{BUTTON}<script src="/p.js"></script>'), "needs_js"),
        (
            page(f'<p class="price">{{{{ item.price }}}}</p>{PROSE}<script>go()</script>'),
            "needs_js",
        ),
        (page("<p>Call us for a price.</p>"), "no_price"),
        (page(BUTTON, head=product(0)), "no_price"),
        ("", "no_price"),
    ],
)
def test_a_page_without_a_price_says_why(html, outcome):
    reading = read(html)
    assert (reading.outcome, reading.offers, reading.doubtful) == (outcome, (), False)


@pytest.mark.parametrize("name", ["404 Jeans", "Access Denied", "Page Not Found T-shirt"])
def test_a_product_may_be_named_like_an_error(name):
    html = titled(name, f'<h1>{name}</h1><p class="price">€45</p>{BUTTON}', product(45, name=name))
    assert first(html) == "45.00 EUR"


def test_sources_that_disagree_unseen_are_doubtful():
    meta = '<meta property="og:price:amount" content="39.00">'
    reading = read(page(BUTTON, head=meta + product(45)))
    assert (reading.offers[0].amount, reading.doubtful) == (45, True)


def test_confidence_falls_with_the_evidence():
    shown = f'<p class="price">$45.00</p>{BUTTON}'
    disputed = '<meta property="og:price:amount" content="39.00">' + product(45)
    pages = [(shown, product(45)), (shown, ""), (BUTTON, product(45)), (BUTTON, disputed)]
    both, text, markup, doubtful = (read(page(*parts)).confidence for parts in pages)
    assert 1 > both > text > markup > doubtful
    assert doubtful <= 0.5


@pytest.mark.parametrize(
    ("shown", "currency", "symbol"),
    [("45,00 zł", "PLN", "zł"), ("$45.00", None, "$"), ("", "USD", None)],
)
def test_every_variant_has_the_currency_as_the_page_writes_it(shown, currency, symbol):
    variants = [{"sku": f"TK-{n}", "price": n, "priceCurrency": currency} for n in (45, 55)]
    html = page(f'<p class="price">{shown}</p>{BUTTON}', product(variants), lang="en")
    assert [offer.symbol for offer in read(html).offers] == [symbol, symbol]


def test_the_page_settles_a_disagreement():
    meta = '<meta property="og:price:amount" content="39.00">'
    reading = read(page(f"<p>$39.00</p>{BUTTON}", head=meta + product(45)))
    assert (reading.offers[0].amount, reading.doubtful) == (39, False)


def test_a_product_whose_price_is_buried_in_prose_is_doubtful():
    story = "Ours for years, and now it can be yours, for the modest sum of $45 or a good trade."
    reading = read(page(f"<p>{story}</p>{BUTTON}"))
    assert (reading.outcome, reading.doubtful) == (PageOutcome.NO_PRICE, True)


PLANS = "".join(
    f'<div class="plan"><h3>{name}</h3><p class="price">${amount}/month</p><a>Start</a></div>'
    for name, amount in [("Starter", 9), ("Pro", 29), ("Business", 99)]
)


def test_a_pricing_page_is_read_for_its_plans_despite_product_markup():
    html = titled("Pricing | Acme", f"<h1>Pricing</h1><div>{PLANS}</div>", product(9, name="Acme"))
    assert [offer.amount for offer in read(html, "https://acme.example/pricing").offers] == [
        9,
        29,
        99,
    ]


def test_care_plans_on_a_product_page_do_not_replace_the_product():
    html = page("<p class=price>$450</p>", product(450), f"<h2>Pricing</h2><div>{PLANS}</div>")
    assert [offer.amount for offer in read(html, "https://shop.example/kettle").offers] == [450]


def test_evidence_quotes_the_page():
    (offer,) = read(page(f"<p>Now $45.00 each</p>{BUTTON}", head=product(45))).offers
    assert offer.json_fields() == {
        "name": "Trail Kettle",
        "sku": None,
        "amount": "45",
        "currency": "USD",
        "list_amount": None,
        "period": None,
        "billed": None,
        "per_seat": False,
        "unit": None,
        "starting_at": False,
        "availability": "in_stock",
        "kind": "product",
        "one_time": False,
        "symbol": "$",
        "includes": [],
        "method": "json_ld",
        "evidence": "Now $45.00 each",
    }
