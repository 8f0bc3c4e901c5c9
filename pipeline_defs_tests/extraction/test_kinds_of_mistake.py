"""Mistakes that price trackers are known to make, each on the smallest page that invites it."""

from decimal import Decimal

import pytest

from pipeline_defs.extraction.offers import Availability, Method
from pipeline_defs_tests.extraction.pages import BUTTON, URL, cards, first, page, product, read


def price(text):
    return f'<p class="price">{text}</p>{BUTTON}'


def variant(number, amount):
    return {
        "@type": "Offer",
        "sku": f"TK-{number}",
        "price": amount,
        "priceCurrency": "USD",
        "url": f"{URL}?variant={number}",
    }


@pytest.mark.parametrize("lang", ["de", "en"])
def test_a_thousands_dot_is_not_a_decimal_point(lang):
    assert first(page(price("1.226 €"), lang=lang)) == "1226.00 EUR"


def test_three_decimals_are_not_thousands():
    assert read(page(price("3.350 KWD"))).offers[0].amount == Decimal("3.350")


@pytest.mark.parametrize(
    "split",
    [
        "68<sup>50</sup> €",
        "<span>68</span><span>50</span>€",
        '<span>68,</span> <span class="small">50 €</span>',
        '68<span class="cents">,50</span> €',
        "68<sup>€50</sup>",
        "<div>68</div><div>50</div><div>€</div>",
        '€<span class="whole">68<span>.</span></span><span class="fraction">50</span>',
    ],
)
def test_cents_in_their_own_element_are_cents(split):
    assert first(page(f'<div class="price">{split}</div>{BUTTON}', lang="de")) == "68.50 EUR"


def test_an_amount_in_cents_is_scaled():
    state = """<script>Shopify.currency = {"active":"USD"};
    var meta = {"product":{"variants":[{"id":71,"price":4995,"sku":"TK"}]}};</script>"""
    assert first(page(BUTTON, head=state)) == "49.95 USD"


def test_cents_in_json_ld_are_put_right_by_the_page():
    assert first(page(price("$49.95"), head=product(4995))) == "49.95 USD"


@pytest.mark.parametrize("noisy", [34.992001, "34.992001", 34.989999999999995])
def test_float_noise_is_rounded_away(noisy):
    assert read(page(BUTTON, head=product(noisy))).offers[0].amount == Decimal("34.99")


def test_a_quantity_is_not_the_price():
    (offer,) = read(page(price("2 pairs from $349"))).offers
    assert (offer.amount, offer.starting_at) == (349, True)


def test_the_free_shipping_threshold_is_not_the_price():
    box = f'<p>Free shipping over <b class="price">$75</b></p><p>$32.00</p>{BUTTON}'
    assert first(page(box)) == "32.00 USD"


@pytest.mark.parametrize("markup", ["", product(24.96)])
def test_an_instalment_is_not_the_price(markup):
    box = '<p class="price">$24.96/mo</p>' + price("$599.00")
    assert first(page(box, head=markup)) == "599.00 USD"


def test_the_price_per_kilo_is_not_the_pack_price():
    box = '<p class="price">15,96 €/kg</p>' + price("3,99 €")
    assert first(page(box, lang="de")) == "3.99 EUR"


def test_a_sale_overrules_markup_that_kept_the_regular_price():
    reading = read(page(price("<del>$80.00</del> $60.00"), head=product(80, sku="TK")))
    (offer,) = reading.offers
    assert (offer.amount, offer.list_amount, offer.sku) == (60, 80, "TK")
    assert offer.method is Method.BUY_BOX
    assert not reading.doubtful


def test_the_list_price_may_come_first_in_a_specification():
    specification = [
        {"price": "80", "priceCurrency": "USD", "priceType": "https://schema.org/ListPrice"},
        {"price": "60", "priceCurrency": "USD"},
    ]
    (offer,) = read(page(head=product({"priceSpecification": specification}))).offers
    assert (offer.amount, offer.list_amount, offer.currency) == (60, 80, "USD")


@pytest.mark.parametrize("shown", ["£120.00", "£120.00 inc. VAT (£100.00 ex. VAT)"])
def test_the_price_with_vat_overrules_markup_without_it(shown):
    reading = read(page(price(shown), head=product({"price": "100.00", "priceCurrency": "GBP"})))
    assert (reading.offers[0].amount, reading.doubtful) == (120, False)


def test_the_vat_is_recognised_far_down_the_box_and_added_to_every_variant():
    box = "<p>Colour</p>" * 36 + price("$33.00")
    offers = read(page(box, head=product([variant(1, 30), variant(2, 40)]))).offers
    assert [offer.amount for offer in offers] == [33, 44]


def test_the_variant_that_the_url_names_comes_first():
    html = page(price("$30.00"), head=product([variant(1, 30), variant(2, 35), variant(3, 40)]))
    offers = read(html, f"{URL}?variant=3&utm_source=mail").offers
    assert [(o.sku, o.amount) for o in offers] == [("TK-3", 40), ("TK-1", 30), ("TK-2", 35)]


def test_open_graph_may_hold_another_variants_price():
    meta = '<meta property="og:price:amount" content="30.00">'
    html = page(price("$35.00"), head=meta + product([variant(1, 30), variant(2, 35)]))
    assert first(html, f"{URL}?variant=2") == first(html) == "35.00 USD"
    assert first(page(price("$35.00"), head=meta)) == "35.00 USD"


def test_an_alternative_to_a_sold_out_product_is_not_its_price():
    box = '<p>Out of stock</p><h2>Try this instead</h2><p>Camp Pot</p><p class="price">$19.00</p>'
    assert first(page(box)) is None
    assert first(page(box.replace("Try this instead", "Camp Pot"))) is None
    assert first(page("<p>Out of stock</p>", below=cards("$19.00", "$21.00"))) is None
    (offer,) = read(page(box, head=product(45))).offers
    assert (offer.amount, offer.availability) == (45, Availability.OUT_OF_STOCK)


def test_another_sellers_offer_does_not_replace_the_main_one():
    sellers = [
        {"price": 41, "priceCurrency": "USD", "seller": {"name": "Bargain Barn"}},
        {"price": 45, "priceCurrency": "USD", "seller": {"name": "Camp Shop"}},
    ]
    box = price("$45.00") + '<p>Other sellers from <span class="price">$41.00</span></p>'
    assert [offer.amount for offer in read(page(box, head=product(sellers))).offers] == [45]
    assert first(page(box)) == "45.00 USD"


@pytest.mark.parametrize("label", ["Apply $10 coupon", "Apply 20% coupon", "$40.00 with coupon"])
def test_a_tick_box_coupon_is_a_second_offer(label):
    box = f'<p class="price">$50.00</p><label><input type="checkbox">{label}</label>{BUTTON}'
    offers = read(page(box, head=product(50))).offers
    assert [(o.name, o.amount) for o in offers] == [
        ("Trail Kettle", 50),
        ("Trail Kettle (with coupon)", 40),
    ]


def test_the_currency_never_falls_back_to_dollars():
    assert first(page(price("45,00 €"), head=product({"price": 45}))) == "45.00 EUR"
    assert first(page(price("45,00 €"), head=product(45))) == "45.00 EUR"
    assert first(page(head=product({"price": 45}))) == "45.00 None"
    assert first(page(price("$45.00"), lang="en")) == "45.00 None"


OFFER = '"offers": {"price": "45.00", "priceCurrency": "USD"}'


@pytest.mark.parametrize(
    "block",
    [
        '{"@type": "Product", "name": "Trail Kettle", OFFER,}',
        '{"@type": "Product", "description": "two\nlines", OFFER};',
        '{"@type": "Product", "description": "a 5" spout", OFFER}',
        '{"@type": "Product", "description": "it\\\'s light", OFFER}',
        '{"@type": "Product" "name": "Trail Kettle" OFFER}',
        '{"@type": "Product", "sku": , OFFER}',
        '/*<![CDATA[*/ {"@type": "Product", // the kettle\n OFFER} /*]]>*/',
        '<!-- {"@type": "Product", OFFER} -->',
        '{"@type": "WebSite"}{"@type": "Product", OFFER}',
        '{"@type": "Product", OFFER, "review": [{"body": "cut sho',
        "{'@type': 'Product', offers: {price: 45.00, priceCurrency: 'USD'}}",
        '{"@type": "Product", OFFER}'.replace("OFFER", OFFER).replace('"', "&quot;"),
    ],
)
def test_malformed_json_ld_keeps_its_offer(block):
    script = f'<script type="application/ld+json">{block.replace("OFFER", OFFER)}</script>'
    assert first(page(head=script)) == "45.00 USD"


def test_a_bad_block_does_not_cost_its_siblings():
    bad = '<script type="application/ld+json">{"@type": "Product", ]]} price</script>'
    assert first(page(head=bad + product(45) + bad)) == "45.00 USD"
