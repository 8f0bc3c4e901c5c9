"""Each source of markup, on pages that show no price of their own."""

import json

import pytest

from pipeline_defs_tests.extraction.pages import first, json_ld, page, product, read

OFFER = {"@type": "Offer", "price": "45.00", "priceCurrency": "EUR"}
KETTLE = {"@type": "Product", "name": "Trail Kettle"}
MUG = {"@type": "Product", "name": "Enamel Mug", "offers": {"price": 9}}
IN_STATE = {"name": "Trail Kettle", "price": {"amount": "45.00", "currencyCode": "EUR"}}


@pytest.mark.parametrize(
    "data",
    [
        {"@graph": [KETTLE | {"offers": {"@id": "#offer"}}, OFFER | {"@id": "#offer"}]},
        {"@type": "WebPage", "mainEntity": KETTLE | {"offers": [OFFER]}},
        {"@type": "product", "name": "Trail Kettle", "Offers": OFFER},
        {"@type": ["http://schema.org/Product"], "schema:offers": OFFER},
        KETTLE | {"offers": {"@type": "AggregateOffer", "lowPrice": 1, "offers": [OFFER]}},
        KETTLE | {"offers": {"lowPrice": 45, "highPrice": 60, "priceCurrency": "EUR"}},
        KETTLE | {"offers": {"0": OFFER}},
        KETTLE | {"offers": OFFER | {"price": "45,00 €"}},
        KETTLE | {"offers": [OFFER | {"price": 20, "itemCondition": "UsedCondition"}, OFFER]},
        KETTLE | {"offers": OFFER, "isRelatedTo": [MUG]},
        OFFER | {"itemOffered": KETTLE},
        [MUG, KETTLE, KETTLE | {"offers": OFFER}],
    ],
)
def test_json_ld_in_its_many_shapes(data):
    assert first(page(head=json_ld(data))) == "45.00 EUR"


def test_another_products_markup_is_not_borrowed():
    assert first(page(head=json_ld([KETTLE, MUG | {"url": "/products/mug"}]))) is None


@pytest.mark.parametrize(("price", "read_as"), [("1.299E7", "12990000.00 IDR"), ("1e400", None)])
def test_a_price_with_an_exponent(price, read_as):
    assert first(page(head=product({"price": price, "priceCurrency": "IDR"}))) == read_as


@pytest.mark.parametrize(("price", "read_as"), [("45,50", "45.50"), ("1,299.00", "1299.00")])
def test_a_price_with_a_comma_and_no_quotes_is_read_whole(price, read_as):
    markup = product("PRICE").replace('"PRICE"', price)
    assert first(page(head=markup)) == f"{read_as} USD"


def test_markup_that_copied_the_pages_thousands_dot():
    assert first(page(head=product({"price": "24.990", "priceCurrency": "CLP"}))) == "24990.00 CLP"


@pytest.mark.parametrize(
    ("markup", "method"),
    [
        (
            """<div itemscope itemtype="https://schema.org/Product">
            <div itemprop="brand" itemscope itemtype="https://schema.org/Brand">
            <meta itemprop="name" content="Camp"></div><meta itemprop="name" content="Trail Kettle">
            <div itemprop="offers" itemscope itemtype="https://schema.org/Offer">
            <meta itemprop="price" content="45.00"><meta itemprop="priceCurrency" content="EUR">
            <link itemprop="availability" href="https://schema.org/OutOfStock"></div></div>""",
            "microdata",
        ),
        (
            """<div vocab="https://schema.org/" typeof="Product">
            <div property="offers" typeof="Offer"><meta property="price" content="45.00">
            <meta property="priceCurrency" content="EUR">
            <link property="availability" href="https://schema.org/SoldOut"></div></div>""",
            "microdata",
        ),
        (
            """<meta property="product:price:amount" content="60.00">
            <meta property="product:sale_price:amount" content="45,00">
            <meta property="product:price:currency" content="EUR">
            <meta property="product:availability" content="out of stock">""",
            "meta",
        ),
    ],
)
def test_annotated_elements(markup, method):
    (offer,) = read(page(markup)).offers
    assert (offer.name, offer.amount, offer.currency) == ("Trail Kettle", 45, "EUR")
    assert (offer.method, offer.availability) == (method, "out_of_stock")


def next_data(value):
    return f'<script id="__NEXT_DATA__" type="application/json">{json.dumps(value)}</script>'


def flight(value):
    row = f"5:{json.dumps(value)}\n"
    chunks = (json.dumps(chunk) for chunk in (row[:30], row[30:]))
    return "".join(f"<script>self.__next_f.push([1,{chunk}])</script>" for chunk in chunks)


@pytest.mark.parametrize(
    "script",
    [
        next_data({"related": [{"name": "Enamel Mug", "price": 9}], "product": IN_STATE}),
        next_data(IN_STATE | {"price": {"centAmount": 4500, "currencyCode": "EUR"}}),
        next_data({"title": "Trail Kettle", "price_cents": 4500, "currency": "EUR"}),
        next_data(IN_STATE | {"price": {"value": 4500, "precision": 2, "currency": "EUR"}}),
        next_data({"title": "Trail Kettle", "variants": {"edges": [{"node": IN_STATE}]}}),
        next_data(
            [{"product": 1}, {"name": 2, "price": 3, "currency": 4}, "Trail Kettle", 45, "EUR"]
        ).replace("NEXT", "NUXT"),
        f"<script>window.__INITIAL_STATE__ = {json.dumps({'product': IN_STATE})};</script>",
        f"<script>window.state = JSON.parse({json.dumps(json.dumps(IN_STATE))})</script>",
        "<script>track('view', {name: 'Trail Kettle', price: 45.00, currency: 'EUR'});</script>",
        flight(["$", "div", None, {"product": IN_STATE}]),
    ],
)
def test_script_state(script):
    (offer,) = read(page(below=script)).offers
    assert (offer.amount, offer.currency, offer.method) == (45, "EUR", "embedded_state")


@pytest.mark.parametrize("script", [json_ld(KETTLE | {"offers": OFFER}), next_data(IN_STATE)])
def test_an_empty_shell_is_read_from_its_scripts(script):
    assert first(f'<title>Shop</title><div id="root"></div>{script}', url=None) == "45.00 EUR"


def test_only_shopifys_variants_are_taken_for_cents():
    variant = {"id": 1, "price": 450, "available": True}
    for extra, amount in [({"option1": "S"}, "4.50"), ({}, "450.00")]:
        state = next_data({"title": "Trail Kettle", "variants": [variant | extra]})
        assert first(page(below=state)) == f"{amount} None"


def test_state_about_other_products_is_ignored():
    assert first(page(below=next_data({"product": {"name": "Enamel Mug", "price": 9}}))) is None


def test_a_large_whole_number_in_state_may_be_cents_and_needs_the_page_to_say():
    state = next_data({"name": "Trail Kettle", "price": 4500})
    assert first(page(below=state)) is None
    assert first(page("<p>€45.00</p>", below=state)) == "45.00 EUR"
