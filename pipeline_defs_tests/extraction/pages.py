"""Builds the small shop pages that the extraction tests read."""

import json

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page

URL = "https://shop.example/products/trail-kettle"
BUTTON = "<button>Add to cart</button>"


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def product(offers=None, **fields):
    """The page's product in JSON-LD. `offers` may be just a price in dollars."""
    if isinstance(offers, str | int | float):
        offers = {"@type": "Offer", "price": offers, "priceCurrency": "USD"}
    return json_ld({"@type": "Product", "name": "Trail Kettle", "offers": offers} | fields)


def page(box="", head="", below="", lang="en-US", body_class=""):
    return f"""<!doctype html><html lang="{lang}">
    <head><title>Trail Kettle | Camp Shop</title>{head}</head>
    <body class="{body_class}">
    <header><nav><a href="/">Home</a> <a href="/cart">Cart</a></nav></header>
    <main><div class="summary"><h1>Trail Kettle</h1>{box}</div>{below}</main>
    <footer>Camp Shop has sold outdoor gear since 1998.</footer></body></html>"""


def cards(*prices):
    return "".join(
        f'<div class="tile"><a href="/products/mug-{number}"><img src="m.jpg">Mug {number}</a>'
        f'<span class="price">{price}</span>{BUTTON}</div>'
        for number, price in enumerate(prices)
    )


def read(html, url=URL):
    return read_page(parse_page(html, url))


def first(html, url=URL):
    """The first offer's amount and currency, as in "12.50 EUR", or None."""
    offers = read(html, url).offers
    return f"{offers[0].amount:.2f} {offers[0].currency}" if offers else None
