"""No page may crash the reader. benchmarks/read_pages.py measures what such pages cost."""

import json
import random

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.visibility import lineage
from pipeline_defs_tests.extraction.pages import BUTTON, first, json_ld, page, product, read

FIELDS = """@type @id name sku url offers price lowPrice highPrice priceCurrency currency id
    availability priceSpecification hasVariant itemOffered variants amount precision"""
BOX = f'<p class="price">$45.00</p>{BUTTON}'
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    10**40,
    1e308,
    1e-300,
    "",
    "NaN",
    "1e999",
    "\x00",
    "\ud800",
    [],
    {},
]


@pytest.mark.parametrize(
    "opening",
    ["<div>", "<ul><li>", "<b><div>", "<dd><li>", "<div></x>", "<div><object></div></object>"],
)
def test_a_deeply_nested_page_is_flattened_and_still_read(opening):
    html = f"<html lang=en-US><body>{opening * 5000}<div><h1>Trail Kettle</h1>{BOX}</div>"
    assert len(list(lineage(parse_page(html).first_heading))) < 500
    assert first(html) == "45.00 USD"


@pytest.mark.parametrize(
    "noise",
    [
        pytest.param('<script type="application/ld+json">' + '{"offers":[' * 5000, id="deep"),
        pytest.param('<script type="application/ld+json">{"price":' + "9" * 9000, id="digits"),
        pytest.param('<script type="application/ld+json">price' + '"\\' * 20_000, id="quotes"),
        pytest.param('<script type="application/ld+json">price' + "/*" * 20_000, id="comments"),
        pytest.param('<script type="application/ld+json">price' + '{"a":"x,' * 5000, id="unclosed"),
        pytest.param("<script>price=" + '={"a":' * 20_000, id="state"),
        pytest.param("<p>" + "1," * 50_000, id="commas"),
        pytest.param("<p>" + "$" * 50_000, id="signs"),
        pytest.param("<p>" + "<b>1</b> " * 10_000, id="numbers"),
        pytest.param("<p>\x00\x00" + "<a" * 20_000, id="tags"),
    ],
)
def test_noise_below_the_price_changes_nothing(noise):
    assert first(page(BOX) + noise) == "45.00 USD"
    assert first(page(BUTTON) + noise) is None


@pytest.mark.parametrize(("opening", "each"), [("<body", " a{}=1"), ("<body", "><body a{}=1")])
def test_an_endless_run_of_attributes_is_cut_short(opening, each):
    document = parse_page(opening + "".join(map(each.format, range(20_000))) + f">{BOX}")
    assert 0 < len(document.body.attributes) <= 200
    assert "$45.00" in document.text


def test_references_that_form_a_loop_end():
    graph = [
        {"@id": "#p", "@type": "Product", "name": "Trail Kettle", "offers": {"@id": "#o"}},
        {"@id": "#o", "price": 45, "offers": {"@id": "#o"}, "itemOffered": {"@id": "#p"}},
    ]
    assert first(page(head=json_ld({"@graph": graph}))) == "45.00 None"


def test_any_value_in_any_field_yields_only_storable_offers():
    seeded = random.Random(3)

    def value(depth):
        if depth == 0 or seeded.random() < 0.4:
            return seeded.choice([*ODD_VALUES, 45, "45.00", "Product", "http://[", "Trail Kettle"])
        if seeded.random() < 0.3:
            return [value(depth - 1) for _ in range(2)]
        return {field: value(depth - 1) for field in seeded.sample(FIELDS.split(), 6)}

    offers = []
    for _ in range(300):
        data = {"@type": "Product", "name": "Trail\x00 Kettle", "offers": value(2)} | {
            field: value(2) for field in seeded.sample(FIELDS.split(), 4)
        }
        state = f"<script>Shopify; var meta = {json.dumps({'product': data})}</script>"
        offers += read(page(head=json_ld(data) + state)).offers
    assert len(offers) > 10
    for offer in offers:
        assert 0 < offer.amount < 10**12
        assert b"\x00" not in f"{offer.name}{offer.sku}{offer.evidence}".encode()


def test_a_page_cut_or_corrupted_anywhere_is_still_read():
    html = page(BOX, head=product("45.00")).encode()
    assert {first(html[:end] + b"\xff\x00") for end in range(0, len(html), 7)} >= {
        None,
        "45.00 USD",
    }
