"""Renders the pages of the demo's invented sites, as they are on a given day."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import StrEnum
from functools import cache
from http import HTTPStatus
from typing import Any

import jinja2
from babel.numbers import format_currency

from pipeline_defs.demo import shops
from pipeline_defs.demo.software import VENDORS


class SampleSite(StrEnum):
    """A site's value is its company's LinkedIn slug."""

    OUTFITTERS = "fernhollow-outfitters"
    ROASTERY = "roesterei-morgenrot"
    SOFTWARE = "lumenquill"
    TOMEWICK = "tomewick"
    INKMARROW = "inkmarrow"
    WIKIWERFT = "wikiwerft"
    ASKBRAMBLE = "askbramble"
    CARNETFIL = "carnetfil"


@dataclass(frozen=True)
class SampleReply:
    text: str
    content_type: str = "text/html"
    status: HTTPStatus = HTTPStatus.OK


@dataclass(frozen=True)
class _Page:
    template: str
    title: str
    subject: Any = None
    is_listed: bool = True


NAMES = {
    SampleSite.OUTFITTERS: "Fernhollow Outfitters",
    SampleSite.ROASTERY: "Rösterei Morgenrot",
} | {SampleSite(slug): vendor.name for slug, vendor in VENDORS.items()}
_TAGLINES = {
    SampleSite.OUTFITTERS: "Packs, tents and stoves for long walks.",
    SampleSite.ROASTERY: "Kaffee aus der Trommel, jede Woche frisch geröstet.",
} | {SampleSite(slug): vendor.tagline for slug, vendor in VENDORS.items()}
_LANGUAGES = {SampleSite.ROASTERY: "de-DE", SampleSite.ASKBRAMBLE: "en"}


def reply(site: SampleSite, origin: str, path: str, day: date) -> SampleReply:
    """What the site at `origin` answers for the path on that day."""
    if path == "/robots.txt":
        rules = f"User-agent: *\nDisallow: /cart\n\nSitemap: {origin}/sitemap.xml\n"
        return SampleReply(rules, "text/plain")
    pages = _pages(site, day)
    listed = {place: page for place, page in pages.items() if page.is_listed}
    if path == "/sitemap.xml":
        return SampleReply(_render("sitemap.xml", origin=origin, pages=listed), "application/xml")
    page = pages.get(path, _Page("text.html", "Page not found", "There is nothing here."))
    text = _render(
        page.template,
        page=page,
        pages=listed,
        url=origin + path,
        slug=site.value,
        company=NAMES[site],
        tagline=_TAGLINES[site],
        language=_LANGUAGES.get(site, "en-US"),
        vendor=VENDORS.get(site),
    )
    return SampleReply(text, status=HTTPStatus.OK if path in pages else HTTPStatus.NOT_FOUND)


def _pages(site: SampleSite, day: date) -> dict[str, _Page]:
    pages = {"/": _Page("home.html", NAMES[site])}
    if site is SampleSite.OUTFITTERS:
        pages["/about"] = _Page("text.html", "About us", "We sew and test everything ourselves.")
        for product in shops.outfitter_products(day):
            pages[f"/products/{product.slug}"] = _Page("outfitters.html", product.name, product)
    elif site is SampleSite.ROASTERY:
        pages["/impressum"] = _Page("text.html", "Impressum", "Diese Rösterei ist erfunden.")
        current = shops.roastery_products(day)
        # A roast that has left the sitemap keeps its page, as in most shops.
        for product in shops.roastery_products(day, months=12):
            page = _Page("roastery.html", product.name, product, is_listed=product in current)
            pages[f"/produkt/{product.slug}"] = page
    else:
        pages["/pricing"] = _Page("plans.html", "Pricing", VENDORS[site].plans(day))
    if site is SampleSite.SOFTWARE:
        for released in shops.release_days(day):
            title = f"Release notes, {released.day} {released:%B %Y}"
            pages[f"/blog/release-{released}"] = _Page("text.html", title, "Search is faster.")
    return pages


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline_defs.demo"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(dollars=_dollars, euros=_euros)
    return templates


def _dollars(amount: Decimal) -> str:
    return format_currency(amount, "USD", locale="en_US")


def _euros(amount: Decimal) -> str:
    return format_currency(amount, "EUR", locale="de_DE")
