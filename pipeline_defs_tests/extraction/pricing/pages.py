"""Builds the small pricing pages that the reader's tests read."""

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page

BUTTON = "<a href='/join'>Get started</a>"
CARD = "<h3>{}</h3><p>{}</p>" + BUTTON
PLANS = (("Sprout", 9), ("Orchard", 29))


def deck(template, *entries):
    return "<div>" + "".join(f"<div>{template.format(*e)}</div>" for e in entries) + "</div>"


def read(html, url="https://acme.example/pricing"):
    return read_page(parse_page(html, url))


def priced(html):
    """Each offer's name and amount, add-ons aside."""
    offers = read(f"<h1>Pricing</h1>{html}").offers
    return [(offer.name, offer.amount) for offer in offers if offer.kind != "add_on"]
